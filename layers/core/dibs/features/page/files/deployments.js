// How a deployment is named and drawn.

import { h } from "./dom.js";
import { linkTo } from "./place.js";
import { ago, badge, code, facts, length, outside } from "./widgets.js";

export const hasFailed = (deployment) => ["failed", "abandoned"].includes(deployment?.status);

export const isByCommand = (deployment) => deployment?.built_by === "caller";

/** A commit's hash is cut short. */
export function nameOf({ revision, fence, id }) {
  const short = revision?.replace(/^([0-9a-f]{10})[0-9a-f]{30,}$/, "$1");
  return short ?? (fence ? `build ${fence}` : id);
}

/** For a dialog, where two builds of one revision must be told apart. */
export const inFull = ({ revision, id }) =>
  revision ? [code(revision), " (deployment ", code(id), ")"] : ["deployment ", code(id)];

const linkToDeployment = (app, id, text) =>
  h("a", { href: linkTo("apps", app, { deployment: id }) }, text);

/** What it is, how it stands and who asked for it, and then its own error. */
export function summary(deployment, app) {
  const { id, status, error, started_at, finished_at, requested_by, actor, stopped_by } = deployment;
  const isLive = id === app.live?.id;
  const name = linkToDeployment(app.app, id, code(nameOf(deployment)));
  return [
    facts(
      [badge(isLive ? "live" : status), name],
      deployment.rollback_to && "rollback",
      !finished_at && (deployment.cancel_requested ? "stopping" : deployment.phase),
      [!finished_at && (started_at ? "started " : "asked for "),
        ago(finished_at ?? started_at ?? deployment.created_at)],
      (actor || requested_by) && `by ${[actor, requested_by].filter(Boolean).join(" for ")}`,
      stopped_by && `${status === "cancelled" ? "stopped" : "asked to stop"} by ${stopped_by}`,
      outside(deployment.url, isLive ? deployment.url : "Link"),
      outside(deployment.logs_url, "Logs"),
    ),
    error && h("pre", { tabindex: 0 }, error),
  ];
}

export function details(deployment) {
  const { app, source, started_at, finished_at } = deployment;
  const other = (id) => id && linkToDeployment(app, id, code(id));
  const seconds = (new Date(finished_at) - new Date(started_at)) / 1000;
  const known = Object.entries({
    Deployment: code(deployment.id),
    Revision: deployment.revision ? code(deployment.revision) : "none",
    Source: source ? h("pre", { tabindex: 0 }, JSON.stringify(source, null, 2)) : "none",
    Slug: deployment.slug,
    Sequence: deployment.sequence,
    "Built by": isByCommand(deployment) ? "a command" : "the orchestrator",
    Took: started_at && finished_at && length(seconds),
    Key: deployment.key_id && [deployment.actor, " ", code(deployment.key_id)],
    Reason: deployment.reason,
    "Rollback to": other(deployment.rollback_to),
    "Replaced by": other(deployment.superseded_by),
    "Shipped by": other(deployment.shipped_by),
  }).filter(([, value]) => value != null);
  return h("dl", { class: "details" },
    known.map(([term, value]) => [h("dt", {}, term), h("dd", {}, value)]));
}
