// What can be done to a job.

import { action, WHY } from "./actions.js";
import { linkTo, path, withQuery } from "./place.js";
import { exact } from "./widgets.js";

export const runNow = (session, job) => start(session, job, "Run now", job.current_window);

/** `status` is that of one run of the window, which may be older than the job's `windows`. */
export const rerun = (session, job, window, status) => start(session, job, "Rerun", window, status);

function start(session, job, label, window, status) {
  const known = job.windows.find((each) => each.start === window);
  const hasSucceeded = [status, known?.status].includes("succeeded");
  const which = `the window of ${exact(window)}`;
  const again = { name: "again", type: "checkbox", label: "Run it even if it has succeeded" };
  return job.is_configured && action(session, "POST /v1/jobs/{job}/start", label, {
    title: `Run ${job.job} for ${which}`,
    says: [
      hasSucceeded && "That window has succeeded already. Its work will be done a second time.",
      "Dibs calls the job's URL now. If the run fails, it is not retried.",
      job.paused && "The job stays paused.",
    ],
    fields: hasSucceeded ? [] : [again],
    confirm: hasSucceeded ? "Run it again" : "Run",
    isGrave: hasSucceeded,
    async run(values, send) {
      const body = { window, again: hasSucceeded || Boolean(values.again) };
      await send(path`/v1/jobs/${job.job}/start`, body).catch(explainSuccess);
      return `${job.job} is starting for ${which}.`;
    },
  });
}

/** Dibs knows of successes that the page does not, and its own advice is for the command line. */
function explainSuccess(error) {
  if (error.code !== "already_ran") throw error;
  const message = "That window has succeeded already. To do its work a second time, tick this box.";
  throw Object.assign(new Error(message), { problem: { ...error.problem, field: "again" } });
}

export const pause = (session, job) =>
  !job.paused && action(session, "PUT /v1/jobs/{job}/pause", "Pause", {
    title: `Pause ${job.job}`,
    says: [
      "Every window is skipped until the job is resumed, with no alert.",
      job.running && "The run under way carries on.",
    ],
    fields: [{ name: "reason", label: "Reason", hint: "Optional. It is shown with the job." }],
    confirm: "Pause",
    async run({ reason }, send) {
      await send(path`/v1/jobs/${job.job}/pause`, { reason: reason || null });
      return `${job.job} is paused.`;
    },
  });

export const resume = (session, job) =>
  job.paused && action(session, "DELETE /v1/jobs/{job}/pause", "Resume", {
    title: `Resume ${job.job}`,
    says: ["Runs are expected again from the next window. Nothing is owed for the pause."],
    fields: [WHY],
    confirm: "Resume",
    async run(why, send) {
      await send(withQuery(path`/v1/jobs/${job.job}/pause`, why));
      return `${job.job} is resumed.`;
    },
  });

export const drop = (session, job) =>
  job.owed.length + job.failed.length > 0 &&
  action(session, "DELETE /v1/jobs/{job}/owed", "Drop windows", {
    title: `Drop the owed and failed windows of ${job.job}`,
    says: [
      "Dibs forgets every window that is listed as owed or failed, so none of them is caught up.",
      "Later windows are expected as before.",
    ],
    fields: [WHY],
    confirm: "Drop",
    isGrave: true,
    async run(why, send) {
      await send(withQuery(path`/v1/jobs/${job.job}/owed`, why));
      return `The owed and failed windows of ${job.job} are dropped.`;
    },
  });

/** A job of dibs.toml cannot be deleted, since it would run again. */
export const remove = (session, job) =>
  !job.is_configured && !job.is_declared && action(session, "DELETE /v1/jobs/{job}", "Delete", {
    title: `Delete ${job.job}`,
    says: [
      "Dibs stops expecting its runs, forgets what it owes, and resolves its alerts.",
      "If a host still runs it, it comes back, and is not paused.",
    ],
    fields: [WHY],
    confirm: "Delete",
    isGrave: true,
    async run(why, send) {
      await send(withQuery(path`/v1/jobs/${job.job}`, why));
      location.assign(linkTo("jobs"));
      return `${job.job} is deleted.`;
    },
  });
