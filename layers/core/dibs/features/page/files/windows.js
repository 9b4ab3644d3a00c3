// A job's last windows as a strip, and a check's as a plot of delivery times.

import { h } from "./dom.js";
import { exact, length, toneOf } from "./widgets.js";

const SLOTS = 30;
const REASONS = {
  missed: "no run came",
  dead: "its run went silent",
  overrun: "an earlier run had not ended",
  no_mail: "no mail came",
  wrong_subject: "mail came with another subject",
  wrong_sender: "mail came from another sender",
  after_lease: "mail came too late",
  wrong_label: "mail came without its label",
  wrong_recipient: "mail came for another address",
  before_lease: "the only mail was older",
  inbox_unreachable: "the inbox could not be read",
};

export const isMiss = ({ status }) => !["succeeded", "running"].includes(status);

export const reasonOf = ({ reason, status }) => REASONS[reason ?? status] ?? reason;

export function strip(windows) {
  const blanks = Array.from({ length: SLOTS - windows.length }, () => h("span"));
  const cells = windows.map((each) =>
    h("span", { key: each.start, class: toneOf(each.status), title: caption(each) }));
  return h("figure", {},
    h("div", { class: "strip", "aria-hidden": "true" }, blanks, cells),
    h("figcaption", {}, `Recent windows: ${tally(windows)}`));
}

export function plot(windows) {
  const times = windows.filter(isDelivery).map((each) => each.seconds).sort((a, b) => a - b);
  const slowest = times.at(-1);
  const bars = windows.map((each, index) => {
    const height = isDelivery(each) ? Math.max(3, (100 * each.seconds) / (slowest || 1)) : 100;
    const x = (100 * (SLOTS - windows.length + index + 0.1)) / SLOTS;
    const box = { x: `${x}%`, y: `${100 - height}%`, width: `${80 / SLOTS}%`, height: `${height}%` };
    return h("rect", { key: each.start, ...box, rx: 2, class: toneOf(each.status) },
      h("title", {}, caption(each)));
  });
  const summary = times.length
    ? `Delivery time: median ${length(median(times))}, slowest ${length(slowest)}`
    : "No mail was delivered";
  return h("figure", {},
    h("svg", { class: "plot", "aria-hidden": "true" }, bars),
    h("figcaption", {}, `${summary}. Recent windows: ${tally(windows)}`));
}

const isDelivery = ({ status, seconds }) => status === "succeeded" && seconds != null;

function median(sorted) {
  const middle = (sorted.length - 1) / 2;
  return (sorted[Math.floor(middle)] + sorted[Math.ceil(middle)]) / 2;
}

function caption(window) {
  const took = window.seconds == null ? "" : `, ${length(window.seconds)}`;
  return `${exact(window.start)}: ${reasonOf(window) ?? window.status}${took}`;
}

function tally(windows) {
  const groups = [...Map.groupBy(windows, (each) => each.status)];
  return groups.map(([status, group]) => `${group.length} ${status}`).join(", ");
}
