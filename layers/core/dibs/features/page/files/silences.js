// Silences: what each mutes, who set it and why.

import { action, needsUnit, WHY } from "./actions.js";
import { h } from "./dom.js";
import { linkTo, path, withQuery } from "./place.js";
import { ago, badge, buttons, code, count, empty, exact, facts, loaded, row } from "./widgets.js";

export const silences = {
  title: "Silences",
  route: "GET /v1/silences",

  list(session, { q = "" }) {
    const isWanted = (each) =>
      `${subject(each)} ${each.reason ?? ""}`.toLowerCase().includes(q.toLowerCase());
    const whenNone = q ? "Nothing matches the filter." : "Nothing is silenced.";
    return [buttons(silencePrefix(session)), drawSilences(session, isWanted, whenNone)];
  },

  one: (session, id) => drawSilences(session, (each) => each.id === id, "That silence is over."),
};

/** A line for the list of alerts, whose quiet may be a silence's doing. */
export function silencesInForce(session) {
  const inForce = session.get("/v1/silences", { every: 20 }).data?.items.filter(hasBegun) ?? [];
  const text = `${count(inForce.length, "silence")} in force`;
  const p0 = inForce.some((each) => each.include_p0) && ", covering P0";
  return inForce.length > 0 && h("p", {}, h("a", { href: linkTo("silences") }, text, p0));
}

const hasBegun = ({ starts_at }) => !starts_at || new Date(starts_at) <= Date.now();

/** A key may look like a pattern. */
const patternOf = (key) => key.replace(/[*?[,|]|^\^|\/$/g, "[$&]");

function readable(pattern) {
  const key = pattern.replace(/\[([*?[,|/^])\]/g, "$1");
  return key !== pattern && patternOf(key) === pattern ? `the key ${key}` : pattern;
}

function subject({ prefix, match, exclude, labels, severity }) {
  const anyOf = (patterns) => [patterns].flat().join(" or ");
  const parts = [
    prefix && (/[*?]/.test(prefix) ? prefix : `${prefix}*`),
    match && anyOf([match].flat().map(readable)),
    exclude && `not ${anyOf(exclude)}`,
    ...Object.entries(labels ?? {}).map(([name, values]) => `${name}=${anyOf(values)}`),
    severity && anyOf(severity),
  ];
  return parts.filter(Boolean).join(", ");
}

function drawSilences(session, isWanted, whenNone) {
  return loaded(session.get("/v1/silences"), ({ items }) => {
    const rows = items.filter(isWanted).map((each) => drawSilence(session, each));
    return rows.length ? h("ul", { class: "stack" }, rows) : empty(whenNone);
  });
}

function drawSilence(session, silence) {
  const { id, include_p0, reason, actor, starts_at, until } = silence;
  return row(id,
    h("div", { class: "heading" },
      badge(hasBegun(silence) ? "in force" : "planned"),
      h("h2", {}, h("a", { href: linkTo("silences", id) }, subject(silence))),
      end(session, silence)),
    h("p", {}, reason),
    facts(
      include_p0 ? h("strong", { class: "error" }, "covers P0") : "does not cover P0",
      !hasBegun(silence) && ["starts ", ago(starts_at)],
      ["ends ", ago(until)],
      actor && `set by ${actor}`,
    ),
  );
}

function end(session, silence) {
  return action(session, "DELETE /v1/silences/{id}", "End", {
    title: `End the silence of ${subject(silence)}`,
    says: ["Alerts that only this silence holds back are sent now, if they still fire."],
    fields: [WHY],
    confirm: "End the silence",
    async run(why, send) {
      await send(withQuery(path`/v1/silences/${silence.id}`, why));
      return `The silence of ${subject(silence)} has ended.`;
    },
  });
}

export function silenceAlert(session, alert) {
  const { key, severity } = alert.seen;
  const match = patternOf(key);
  const plan = silencing(() => `${key}, and no other key`, { match }, [], severity === "P0");
  return action(session, "POST /v1/silences", "Silence", {
    title: `Silence ${key}`,
    ...plan,
    subject: alert,
    says: (values, now) => [alert.gist(now), ...plan.says(values)],
  });
}

function silencePrefix(session) {
  const hint = "The start of a key, such as db/, or a pattern, such as */disk.";
  const field = { name: "prefix", label: "Keys", hint, required: true };
  const what = ({ prefix }) => `every key that fits ${subject({ prefix: prefix.trim() }) || "…"}`;
  return action(session, "POST /v1/silences", "New silence", {
    title: "Silence alerts",
    ...silencing(what, {}, [field], false),
  });
}

function silencing(what, matcher, fields, includesP0) {
  const hint = "Such as 30m or 2h.";
  return {
    fields: [
      ...fields,
      { name: "duration", label: "Duration", hint, value: "1h", required: true, check: needsUnit },
      { name: "reason", label: "Reason" },
      { name: "include_p0", label: "Cover P0 too", type: "checkbox", value: includesP0 },
    ],
    says: (values) => [
      `This mutes ${what(values)}, for ${values.duration}. What still fires then is sent.`,
      values.include_p0 ? "Even a P0 will page nobody." : "A P0 is still sent.",
    ],
    preview: {
      path: "/v1/silences",
      // What it matches does not depend on how long it lasts.
      body: ({ prefix, include_p0 }) =>
        prefix === "" ? null : { ...matcher, prefix, include_p0, duration: "1h" },
      says: drawMatches,
    },
    confirm: "Silence",
    async run(values, send) {
      const body = { ...matcher, ...values, reason: values.reason || null };
      const made = await send("/v1/silences", body);
      return { text: `Silenced until ${exact(made.until)}. ${matched(made)}`, isError: !made.matches };
    },
  };
}

function matched({ matches, matches_firing, may_match_more }) {
  const keys = `${may_match_more ? "at least " : ""}${count(matches, "known key")}`;
  if (matches) return `It matches ${keys} (${matches_firing.toLocaleString("en")} firing).`;
  return may_match_more
    ? "It matches none of the first keys, and there are too many to check them all."
    : "It matches no key of the last 30 days.";
}

function drawMatches(answer) {
  const unnamed = answer.matches - answer.matching.length;
  return [
    h("p", { class: !answer.matches && "caution" }, matched(answer)),
    answer.matches > 0 && h("div", { class: "keys" },
      facts(...answer.matching.map(code), unnamed > 0 && `and ${unnamed.toLocaleString("en")} more`)),
  ];
}
