// Activity: who did what, and how work ended.

import { alerts } from "./alerts.js";
import { apps } from "./apps.js";
import { h } from "./dom.js";
import { checks, jobs } from "./jobs.js";
import { locks } from "./locks.js";
import { linkTo, withQuery } from "./place.js";
import { silences } from "./silences.js";
import { exact, facts, paged, row, toneOf } from "./widgets.js";

const SPANS = { "1h": "Hour", "1d": "Day", "7d": "Week", "30d": "Month", "": "Year" };

/** For each kind of subject that has a view: that view, and the link to an event's subject in it. */
const SUBJECTS = {
  app: [apps, ({ subject, attempt_id }) => linkTo("apps", subject, { deployment: attempt_id })],
  job: [jobs, ({ subject }) => linkTo("jobs", subject)],
  check: [checks, ({ subject }) => linkTo("checks", subject)],
  lock: [locks, ({ subject }) => linkTo("locks", subject)],
  alert: [alerts, ({ subject }) => linkTo("alerts", subject)],
  silence: [silences, ({ attempt_id }) => linkTo("silences", attempt_id)],
};

export const activity = {
  title: "Activity",
  route: "GET /v1/events",

  list(session, params) {
    const { q, since, after } = params;
    // A search may read thousands of events, so it is repeated less often.
    const every = q || after ? 60 : 5;
    const source = session.get(withQuery("/v1/events", { search: q, since, after }), { every });
    return [
      drawSpans(params),
      paged(source, (event) => drawEvent(session, event), "Nothing that this key may see happened in this time."),
    ];
  },

  one: (session, words, params) => activity.list(session, { ...params, q: words }),
};

function drawSpans(params) {
  const chip = ([since, text]) => {
    const href = linkTo("activity", "", { ...params, since, after: "" });
    return h("a", { key: text, href, "aria-current": since === (params.since ?? "") && "true" }, text);
  };
  return h("div", { class: "chips", role: "group", "aria-label": "How far back" },
    h("span", { class: "muted" }, "The last"), Object.entries(SPANS).map(chip));
}

function drawEvent(session, event) {
  const { id, at, actor, key_id, action, kind, subject, detail, reason, host } = event;
  const [view, link] = SUBJECTS[kind] ?? [];
  return row(id,
    h("div", { class: "toolbar" },
      h("p", { class: "event" },
        h("strong", { title: key_id }, actor ?? key_id),
        h("span", { class: `badge ${toneOf(action.split(".")[1])}` }, action),
        view && session.may(view.route) ? h("a", { href: link(event) }, subject) : h("span", {}, subject)),
      facts(h("time", { datetime: at }, exact(at)))),
    (detail || host) && facts(detail, host && `on ${host}`),
    reason && h("p", {}, "Reason: ", reason),
  );
}
