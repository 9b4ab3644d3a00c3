// Jobs and checks. A check is shown as a job is, with its delivery times and no actions.

import { h } from "./dom.js";
import { linkTo, path, withQuery } from "./place.js";
import { drop, pause, remove, rerun, resume, runNow } from "./running.js";
import {
  ago, badge, beside, buttons, by, code, count, exact, facts, length, loaded, outside, paged, row,
  section,
} from "./widgets.js";
import { isMiss, plot, reasonOf, strip } from "./windows.js";

export const jobs = viewOf({
  name: "jobs",
  noun: "job",
  title: "Jobs",
  urgent: "failing, overdue or paused",
  whenEmpty: "No job has run yet. Try: dibs run JOB --every 5m -- COMMAND",
  figure: strip,
  took: "took",
  actions: (session, job) =>
    [runNow, pause, resume, drop, remove].map((each) => each(session, job)),
  rerun,
});

export const checks = viewOf({
  name: "checks",
  noun: "check",
  title: "Checks",
  urgent: "failing or overdue",
  whenEmpty: "There is no check. Add a [checks.NAME] section to dibs.toml.",
  figure: plot,
  took: "mail took",
  actions: () => [],
  rerun: () => null,
});

function viewOf(kind) {
  return {
    title: kind.title,
    route: `GET /v1/${kind.name}`,
    list: (session, params) => drawList(session, kind, params),
    one: (session, name, { after }) =>
      loaded(session.get(path`/v1/${kind.name}/${name}`), (job) =>
        drawOne(session, kind, job, after)),
  };
}

function drawList(session, kind, { q, after }) {
  const query = { order: "attention", search: q, after };
  const source = session.get(withQuery(`/v1/${kind.name}`, query));
  const { total, needing_attention: urgent } = source.data ?? {};
  const drawCard = (job) =>
    row(job.job,
      h("h2", {}, h("a", { href: linkTo(kind.name, job.job) }, job.job)),
      drawNow(kind, job),
      job.last && drawError(job.last));
  return [
    facts(total > 0 && count(total, kind.noun), urgent > 0 && `${urgent} ${kind.urgent}`),
    paged(source, drawCard, kind.whenEmpty),
  ];
}

function drawOne(session, kind, job, after) {
  const query = withQuery(path`/v1/${kind.name}/${job.job}/runs`, { limit: 20, after });
  const misses = job.windows.filter(isMiss).reverse();
  const drawMiss = (each) =>
    h("li", { key: each.start },
      beside(facts([badge(each.status), exact(each.start)], reasonOf(each)),
        kind.rerun(session, job, each.start)));
  const drawSpan = ({ start, end }, action) =>
    h("li", { key: start }, beside(`From ${exact(start)}, up to but not at ${exact(end)}`, action));
  const drawFailed = (span) => drawSpan(span, kind.rerun(session, job, span.start));
  return [
    h("h2", {}, job.job),
    buttons(...kind.actions(session, job)),
    h("div", { class: "card" }, drawNow(kind, job), drawTerms(job)),
    job.failed.length > 0 && section("Failed",
      h("p", { class: "muted" }, "These windows failed for good, and are not caught up. ",
        job.is_configured
          ? "Rerun starts the first window of a stretch."
          : ["Rerun each on its host, with ", code("dibs run --window START"), "."]),
      h("ul", { class: "card" }, job.failed.map(drawFailed))),
    job.owed.length > 0 && section("Owed",
      h("p", { class: "muted" }, "These windows had no run. They are caught up oldest first."),
      h("ul", { class: "card" }, job.owed.map((span) => drawSpan(span)))),
    misses.length > 0 && section("Recent windows that did not succeed",
      h("ul", { class: "card scrolls", tabindex: 0 }, misses.map(drawMiss))),
    section("History",
      paged(session.get(query, { every: 10 }), (run) => drawRun(session, kind, job, run),
        "It has not run yet.")),
  ];
}

function drawNow(kind, job) {
  const { running, paused, last_ran_at: ranAt } = job;
  const isCalm = !running && !job.is_overdue;
  const states = [
    paused && "paused",
    job.is_overdue && "overdue",
    job.last && (isMiss(job.last) || isCalm) && job.last.status,
    running && "running",
    job.owed.length > 0 && "owed",
    job.failed.length > 0 && "needs rerun",
  ];
  return [
    facts(
      states.some(Boolean) && states.map((each) => each && badge(each)),
      schedule(job.terms),
      ranAt ? [running ? "started " : "last ran ", ago(ranAt)] : "has not run yet",
      !paused && drawNext(job),
      running?.host && `on ${running.host}`,
      running?.phase,
      outside(running?.logs_url, "Logs")),
    paused && facts(
      ["paused ", ago(paused.since), by(paused.actor)],
      paused.reason),
    job.windows.length > 0 && kind.figure(job.windows),
  ];
}

const drawNext = ({ next_window: next }) =>
  [new Date(next) > Date.now() ? "next " : "was due ", ago(next)];

function schedule({ every, cron, tz }) {
  if (every) return code(`every ${every}`);
  const expressions = [cron].flat().map((each, index) => [index > 0 && " and ", code(each)]);
  return [expressions, ` ${tz ?? "UTC"}`];
}

function drawTerms(job) {
  const { terms } = job;
  return facts(
    job.is_configured ? "Dibs starts it" : "Its own hosts start it",
    job.is_declared && "declared in dibs.toml",
    terms.severity && `alerts as ${terms.severity}`,
    terms.grace && `grace ${terms.grace}`,
    job.timeout && `timeout ${job.timeout}`,
    terms.retries > 0 && `up to ${terms.retries + 1} tries`,
    terms.catch_up && `catches up ${terms.catch_up}`,
    terms.idempotent && "idempotent");
}

function drawRun(session, kind, job, run) {
  const summary = facts(
    [badge(run.status), `window of ${exact(run.window_start)}`],
    run.started_at && ["started ", ago(run.started_at)],
    run.seconds != null && `${kind.took} ${length(run.seconds)}`,
    run.attempt > 1 && `try ${run.attempt}`,
    run.by_hand && "by hand",
    run.pinged && "reported by a ping",
    run.actor && `by ${run.actor}`,
    run.host && `on ${run.host}`,
    run.stopped_by && `asked to stop by ${run.stopped_by}`,
    run.reason && reasonOf(run),
    run.status === "running" && run.phase,
    outside(run.logs_url, "Logs"));
  const again = kind.rerun(session, job, run.window_start, run.status);
  return row(run.id, beside(summary, run.status !== "running" && again), drawError(run));
}

function drawError({ error, status, attempt, window_start: start }) {
  const whose = `Error of ${attempt > 1 ? `try ${attempt}` : "the run"} for ${exact(start)}`;
  return error && h("figure", {},
    status !== "missed" && h("figcaption", {}, whose),
    h("pre", {}, error));
}
