// The small pieces that every view is made of.

import { h } from "./dom.js";
import { here, linkTo } from "./place.js";
import { isRefusal } from "./session.js";

const TONES = {
  good: ["succeeded", "delivered", "resolved", "live"],
  busy: ["building", "running", "held", "acknowledged"],
  bad: ["failed", "abandoned", "dead", "broken", "firing", "escalated", "overdue", "needs rerun", "P0", "P1"],
  warn: ["missed", "owed", "retrying", "frozen", "paused", "lapsed", "P2"],
};

export const toneOf = (word) => Object.keys(TONES).find((t) => TONES[t].includes(word)) ?? "idle";

export const badge = (word) => h("span", { class: `badge ${toneOf(word)}` }, word);

export const code = (text) => h("code", {}, text);

/** For a fact that may have a name, as in "paused by Ops". */
export const by = (name) => name && ` by ${name}`;

/** A link that came from a user, which may only lead to the web. */
export function outside(url, text = url) {
  const props = { href: url, target: "_blank", rel: "noopener noreferrer" };
  return /^https?:\/\//i.test(url ?? "") && h("a", props, text);
}

/** A line of facts, without the empty ones. */
export const facts = (...items) =>
  h("p", { class: "facts" }, items.map((item) => item && h("span", {}, item)));

export const buttons = (...items) => items.some(Boolean) && h("div", { class: "buttons" }, items);

export const beside = (content, ...actions) =>
  h("div", { class: "beside" }, h("div", { class: "stack" }, content), buttons(...actions));

export const section = (title, ...children) =>
  h("section", { key: title, class: "stack", "aria-label": title }, h("h3", {}, title), children);

/** A card in a list. Its `key` must name its subject, so that focus stays with that subject. */
export const row = (key, ...children) => h("li", { key, class: "card" }, children);

export const empty = (text) => h("p", { class: "card empty" }, text);

/** `draw(data)`, or else why there is none. The shell says when data is stale. */
export function loaded({ data, error }, draw) {
  if (data !== undefined) return draw(data);
  return empty(error ? (isRefusal(error) ? error.message : "This could not be loaded.") : "Loading…");
}

/** One page of a list. The link holds the page, so an open tab costs the same at any length. */
export function paged(source, draw, whenEmpty, parameter = "after") {
  const { view, name, params } = here();
  const to = (after, text) => h("a", { href: linkTo(view, name, { ...params, [parameter]: after }) }, text);
  return loaded(source, ({ items, next }) => [
    items.length
      ? h("ul", { class: "stack" }, items.map(draw))
      : empty(next ? "Nothing so far. There is more to look through." : params.q ? "Nothing matches the filter." : whenEmpty),
    facts(params[parameter] && to("", "First page"), next && to(next, "Next page")),
  ]);
}

export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export const exact = (time) =>
  new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "long" });

export function ago(time) {
  const seconds = (new Date(time) - Date.now()) / 1000;
  const near = seconds > 2 ? "in under a minute" : "just now";
  const far = seconds > 0 ? `in ${length(seconds)}` : `${length(-seconds)} ago`;
  return h("time", { datetime: time, title: exact(time) }, Math.abs(seconds) < 60 ? near : far);
}

export function length(seconds) {
  if (seconds < 90) return `${seconds < 10 ? +seconds.toFixed(1) : Math.round(seconds)} s`;
  if (seconds < 5400) return `${Math.round(seconds / 60)} min`;
  return seconds < 172_800 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86_400)} d`;
}
