// The actions that start a build: publish, new publish and roll back.

import { action, WHY } from "./actions.js";
import { hasFailed, inFull, isByCommand, nameOf } from "./deployments.js";
import { DibsError } from "./dibs.js";
import { h } from "./dom.js";
import { path } from "./place.js";
import { code } from "./widgets.js";

const PUBLISH = "POST /v1/apps/{app}/deployments";
const NAME = /^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$/;

/** The scope `build` opens the same routes, but only to a caller that builds. */
const mayAskOrchestrator = (session) =>
  session.me.data.scopes.some((each) => ["publish", "operate", "admin"].includes(each));

const refusal = (detail, field) => new DibsError({ status: 409, detail, field });

const toRun = (command) =>
  h("p", { class: "muted" }, "A command builds this. Run ", code(`${command} -- COMMAND`));

/** The app as it is now, which may have changed since a dialog was opened. */
export const current = (session, app) => session.get(path`/v1/apps/${app.app}`).data ?? app;

/** The subject of an action that replaces what is live. */
export const liveOf = (session, app) => ({
  seen: app,
  read: async () => (await find(session, app.app)) ?? {},
  gist: ({ live }) => live?.id,
});

const find = (session, name) =>
  session.request(path`/v1/apps/${name}`).catch((error) => {
    if (error.code !== "not_found") throw error;
  });

export const whatIsLive = ({ live }) =>
  live ? ["Live now: ", inFull(live), "."] : "Nothing is live now.";

export function publish(session, app) {
  const pending = app.queued ?? app.building;
  const newest = pending ?? (hasFailed(app.last) ? app.last : (app.live ?? app.last));
  if (!newest) return null;
  if (isByCommand(newest)) return toRun(`dibs publish ${app.app}`);
  return mayAskOrchestrator(session) && action(session, PUBLISH, "Publish", {
    title: `Publish ${app.app}`,
    subject: liveOf(session, app),
    fields: workFields({ ...newest, slug: pending?.slug ?? app.slug }),
    says(values) {
      const now = current(session, app);
      return [
        whatIsBuilt(values),
        whatIsLive(now),
        now.freeze && `It will be refused while ${app.app} is frozen: ${now.freeze.reason}`,
        now.building && ["It joins or waits for the build of ", inFull(now.building), "."],
        whatIsReplaced(now),
      ];
    },
    confirm: "Publish",
    run: (values, send) => start(send(path`/v1/apps/${app.app}/deployments`, workOf(values))),
  });
}

export function newPublish(session) {
  const check = (name) =>
    !NAME.test(name) && "Use up to 100 letters, digits, '.', '_' or '-', the first a letter or digit.";
  return mayAskOrchestrator(session) && action(session, PUBLISH, "New publish", {
    title: "Publish a new app",
    fields: [{ name: "app", label: "App", required: true, check }, ...workFields({})],
    says: (values) => [whatIsBuilt(values)],
    confirm: "Publish",
    async run({ app, ...values }, send) {
      const existing = await find(session, app);
      if (existing) throw refusal(`${app} exists. Open it to see what a publish would replace.`, "app");
      return start(send(path`/v1/apps/${app}/deployments`, workOf(values)));
    },
  });
}

/** A build has ended since the live one, so it did not succeed, and part of it may have shipped. */
const mayBeMixed = ({ fence, live, building }) => (building ? fence - 1 : fence) > (live?.fence ?? 0);

function whatMayBeLive({ last }) {
  const name = last?.started_at ? nameOf(last) : "a later build";
  return `Part of ${name} may be live too: it did not succeed.`;
}

/** The app and its history are read apart, so a deployment may be newer than the app knows. */
function isEarlier({ id, fence }, app) {
  if (id === app.live?.id) return mayBeMixed(app);
  return fence < ((app.live ?? app.building)?.fence ?? Infinity);
}

export function rollBack(session, app, target) {
  const { id, revision, source } = target;
  if (target.status !== "succeeded" || !isEarlier(target, app)) return null;
  if (isByCommand(target)) return toRun(`dibs redeploy ${app.app} ${id}`);
  return mayAskOrchestrator(session) && action(session, `${PUBLISH}/{id}/redeploy`, "Roll back", {
    title: `Roll ${app.app} back to ${nameOf(target)}`,
    subject: liveOf(session, app),
    says() {
      const now = current(session, app);
      return [
        ["This repeats deployment ", code(id), "."],
        whatIsBuilt({ revision, source: source && JSON.stringify(source), slug: now.slug }),
        whatIsLive(now),
        mayBeMixed(now) && whatMayBeLive(now),
        now.building && ["It waits for the build of ", inFull(now.building), ", which may go live first."],
        whatIsReplaced(now),
        now.freeze && "A rollback passes the freeze.",
      ];
    },
    fields: [WHY],
    confirm: "Roll back",
    isGrave: true,
    run: ({ reason }, send) =>
      start(send(path`/v1/apps/${app.app}/deployments/${id}/redeploy`, { reason: reason || undefined })),
  });
}

const workFields = ({ revision, source, slug }) => [
  { name: "revision", label: "Revision", value: revision },
  { name: "source", label: "Source", value: source && JSON.stringify(source), check: checkSource },
  { name: "slug", label: "Slug", value: slug, hint: "The name in the app's link." },
];

function checkSource(text) {
  const advice = 'Write a JSON object, such as {"branch": "main"}, or leave it empty.';
  try {
    return text && JSON.parse(text)?.constructor !== Object && advice;
  } catch {
    return advice;
  }
}

const workOf = ({ revision, source, slug }) => ({
  revision: revision || null,
  source: source ? JSON.parse(source) : null,
  slug: slug || null,
});

function whatIsBuilt({ revision, source, slug }) {
  const named = (noun, text) => (text?.trim() ? [`${noun} `, code(text)] : `no ${noun}`);
  return [
    "The orchestrator is asked to build ", named("revision", revision), " with ",
    named("source", source), slug?.trim() ? [", under the slug ", code(slug)] : ", and no new slug", ".",
    !revision?.trim() && " With no revision, it builds whatever it finds now.",
  ];
}

function whatIsReplaced({ queued, queue_length }) {
  if (queue_length > 1) return ["It replaces queued work, except rollbacks and ", code("queue: all"), "."];
  const isReplaceable = queued?.queue === "latest" && !queued.rollback_to;
  return isReplaceable && ["Unless it is the same work, it replaces the queued ", inFull(queued), "."];
}

/** Says what became of the request. How the build ends is for the view to show. */
async function start(request) {
  try {
    const deployment = await request;
    const { app, status } = deployment;
    const outcome = { building: "Started", queued: "Queued" }[status] ?? `Already ${status}`;
    return `${outcome}: ${nameOf(deployment)} of ${app}.`;
  } catch (error) {
    if (error.code !== "publish_in_progress") throw error;
    const joined = `Nothing new was started: this joined deployment ${error.problem.deployment_id}`;
    if (!error.problem.stale) return `${joined}, which does the same work.`;
    throw refusal(`${joined}. Changes since it began are not in it, so publish again when it ends.`);
  }
}
