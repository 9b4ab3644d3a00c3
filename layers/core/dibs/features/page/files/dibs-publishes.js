// Publishes an app, follows its deployment, and says how that is going.

import { FUNCTION, MS, OBJECT, SIGNAL, TEXT, WHOLE } from "./dibs-arguments.js";
import { check, checked, kind } from "./dibs-arguments.js";
import { DibsError, post } from "./dibs-connection.js";
import { inSeconds } from "./dibs-time.js";

/** @import * as Api from "./dibs.js" */
/** @import { Connected } from "./dibs-connection.js" */

const UPDATE = kind("what `publish` gave", (value) => typeof value?.state === "string");
const PUBLISH_OPTIONS = { onUpdate: FUNCTION, signal: SIGNAL };
const WORK = {
  slug: TEXT,
  revision: TEXT,
  source: OBJECT,
  sequence: WHOLE,
  force: kind("true or false", (value) => typeof value === "boolean"),
  queue: TEXT,
  timeout: MS,
  requested_by: TEXT,
  reason: TEXT,
};
const UNPACED = {
  code: "unpaced",
  detail: "An answer came without its dibs-poll-after header. Have your proxy pass it on.",
};

/** @param {string} app */
const deploymentsOf = (app) => `/v1/apps/${encodeURIComponent(app)}/deployments`;

/** @type {Connected<Api.Dibs["publish"]>} */
export async function publish(connection, app, work, options) {
  check("publish(app, work)", "app", app, TEXT);
  const { timeout, ...fields } = checked("publish(app, …)", work, WORK);
  const { onUpdate = () => {}, signal } = checked("publish(app, work, …)", options, PUBLISH_OPTIONS);
  const request = post({ ...fields, timeout: inSeconds(timeout) }, signal);
  const { content, problem } = await connection.send(deploymentsOf(app), request);
  const code = problem?.code;
  if (problem && (code === "slug_taken" || code === "outdated" || code === "frozen")) {
    /** @type {Api.Update} */
    const refusal = { state: code, detail: problem.detail, joined: false };
    onUpdate(refusal);
    return refusal;
  }
  if (problem && code !== "publish_in_progress") throw new DibsError(problem);
  const id = problem?.deployment_id ?? content.id;
  /** @type {Api.Update | undefined} */
  let update;
  for await (const deployment of follow(connection, app, id, { signal })) {
    if (deployment.shipped_by) continue; // The deployment that shipped it comes next.
    const isStale = problem?.stale && deployment.status === "succeeded";
    update = {
      state: isStale ? "stale" : deployment.status,
      deployment,
      joined: deployment.id !== content?.id,
      replaced: deployment.id !== id,
    };
    onUpdate(update);
  }
  return /** @type {Api.Update} */ (update);
}

/** @type {Connected<Api.Dibs["follow"]>} */
export async function* follow(connection, app, id, options) {
  check("follow(app, id)", "app", app, TEXT);
  check("follow(app, id)", "id", id, TEXT);
  const { signal } = checked("follow(app, id, …)", options, { signal: SIGNAL });
  const path = `${deploymentsOf(app)}/${encodeURIComponent(id)}`;
  let version = -1;
  for await (const { content, problem } of connection.poll(path, {}, { signal }, Infinity)) {
    if (problem?.code === "throttled") continue;
    if (problem) throw new DibsError(problem);
    if (content.version > version) yield content;
    if (content.shipped_by) return yield* follow(connection, app, content.shipped_by, { signal });
    if (content.finished_at) return;
    version = Math.max(version, content.version);
  }
  throw new DibsError(UNPACED);
}

/** @param {Api.Deployment} deployment */
const nameOf = ({ id, revision }) => (revision ? `revision ${revision}` : `deployment ${id}`);

/** @type {typeof Api.describe} */
export function describe(update) {
  check("describe(update)", "update", update, UPDATE);
  const { state, deployment, detail, replaced } = update;
  switch (state) {
    case "queued":
      return "Queued. Waiting for its turn.";
    case "building":
      if (deployment.cancel_requested) return "Stopping…";
      return deployment.phase ? `Publishing: ${deployment.phase}` : "Publishing…";
    case "succeeded":
      return replaced ? `Published: ${nameOf(deployment)} has this work, or newer.` : "Published.";
    case "stale":
      return `An earlier build shipped ${nameOf(deployment)}. Changes since it began are not in it, so publish again.`;
    case "superseded":
      return deployment.error ?? "Another publish is replacing this one. Waiting to see if it ships.";
    case "cancelled": {
      const by = deployment.stopped_by ? ` by ${deployment.stopped_by}` : "";
      return `The publish was cancelled${by}. ${deployment.error ?? ""}`.trim();
    }
    case "abandoned":
      return `The publish lost its builder. ${deployment.error ?? ""}`.trim();
    case "slug_taken":
      return "Another app has that link name. Choose another.";
    case "outdated":
      return "Not published: a newer version was already accepted.";
    case "frozen":
      return `Not published: ${detail}`;
    default:
      return `The publish failed. ${deployment.error ?? ""}`.trim();
  }
}
