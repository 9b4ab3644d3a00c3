// The actions that hold builds back: cancel, freeze, unfreeze and unpublish.

import { action, needsUnit, WHY } from "./actions.js";
import { inFull, nameOf } from "./deployments.js";
import { path, withQuery } from "./place.js";
import { current, liveOf, whatIsLive } from "./publishing.js";
import { code, count, exact } from "./widgets.js";

export function cancel(session, app, deployment) {
  const { id, started_at, finished_at, cancel_requested } = deployment;
  if (finished_at || cancel_requested) return null;
  const name = `${nameOf(deployment)} of ${app.app}`;
  return action(session, "POST /v1/apps/{app}/deployments/{id}/cancel", "Cancel", {
    title: `Cancel ${name}`,
    says() {
      const now = current(session, app);
      return [
        started_at || now.building?.id === id
          ? ["This asks the build of ", inFull(deployment), " to stop. It may still go live first."]
          : ["This takes ", inFull(deployment), " out of the queue."],
        "If it replaced an earlier publish, that one is queued again.",
        whatIsLive(now),
      ];
    },
    fields: [WHY],
    confirm: "Cancel it",
    isGrave: true,
    async run(why, send) {
      const { status } = await send(withQuery(path`/v1/apps/${app.app}/deployments/${id}/cancel`, why));
      if (status === "cancelled") return `Cancelled: ${name}.`;
      if (status === "building") return `Asked to stop: ${name}. It may still go live.`;
      return `Too late to cancel: ${name} had already ended (${status}).`;
    },
  });
}

export function freeze(session, app) {
  return !app.freeze && action(session, "PUT /v1/apps/{app}/freeze", "Freeze", {
    title: `Freeze ${app.app}`,
    fields: [
      { name: "reason", label: "Reason", required: true, hint: "Whoever is refused sees it." },
      { name: "duration", label: "For", hint: "Such as 2h. If empty, until it is unfrozen.",
        check: needsUnit },
    ],
    says: () => [
      "Publishes are refused, and queued ones wait. A running build goes on, and a rollback passes.",
      whatIsLive(current(session, app)),
    ],
    confirm: "Freeze",
    async run({ reason, duration }, send) {
      const body = { reason, duration: duration || null };
      const { until } = await send(path`/v1/apps/${app.app}/freeze`, body);
      return `${app.app} is frozen until ${until ? exact(until) : "it is unfrozen"}.`;
    },
  });
}

export function unfreeze(session, app) {
  return app.freeze && action(session, "DELETE /v1/apps/{app}/freeze", "Unfreeze", {
    title: `Unfreeze ${app.app}`,
    says() {
      const now = current(session, app);
      return [
        `This ends the freeze: ${app.freeze.reason}`,
        now.queued
          ? [`It lets ${count(now.queue_length, "queued deployment")} build, starting with `,
            inFull(now.queued), "."]
          : "Nothing is queued.",
        whatIsLive(now),
      ];
    },
    fields: [WHY],
    confirm: "Unfreeze",
    async run(why, send) {
      await send(withQuery(path`/v1/apps/${app.app}/freeze`, why));
      return `${app.app} is no longer frozen.`;
    },
  });
}

export function unpublish(session, app) {
  return action(session, "DELETE /v1/apps/{app}", "Unpublish", {
    title: `Unpublish ${app.app}`,
    subject: liveOf(session, app),
    says() {
      const now = current(session, app);
      return [
        `Dibs marks ${app.app} as not live, and tells the orchestrator, if any, to take it down.`,
        whatIsLive(now),
        now.building && ["The build of ", inFull(now.building), " is asked to stop."],
        now.queued && `It cancels ${count(now.queue_length, "queued deployment")}.`,
        now.slug && ["Any app may then take the slug ", code(now.slug), "."],
        "Its history stays.",
      ];
    },
    fields: [WHY],
    confirm: "Unpublish",
    isGrave: true,
    async run(why, send) {
      await send(withQuery(path`/v1/apps/${app.app}`, why));
      return `${app.app} is unpublished.`;
    },
  });
}
