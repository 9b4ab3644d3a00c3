// Alerts: what fires, who was told, and what happened to each key.

import { h } from "./dom.js";
import { linkTo, withQuery } from "./place.js";
import { drawActions, testChannels } from "./responding.js";
import { silencesInForce } from "./silences.js";
import { ago, badge, by, code, count, exact, facts, loaded, paged, row, section } from "./widgets.js";

const SEVERITIES = ["P0", "P1", "P2", "P3"];

export const alerts = {
  title: "Alerts",
  route: "GET /v1/alerts",

  list(session, params) {
    const { q, severity, after } = params;
    const source = session.get(withQuery("/v1/alerts", { search: q, severity, after, limit: 50 }));
    const firing = (!source.error && source.data?.firing) || firingBySeverity(session);
    const whenEmpty = `No ${severity ? `${severity} ` : ""}alerts in the last 30 days.`;
    return [
      unheardAlarms(session),
      h("div", { class: "toolbar" }, drawSeverities(firing, params), testChannels(session)),
      silencesInForce(session),
      paged(source, (alert) => drawRow(session, alert), whenEmpty),
    ];
  },

  one(session, key) {
    return loaded(session.get(withQuery("/v1/alert", { key })), (alert) => [
      h("div", { class: "heading" }, badge(standing(alert)), h("h2", {}, alert.title)),
      drawFacts(alert),
      drawActions(session, alert),
      alert.body && section("Body", h("pre", { class: "card whole" }, alert.body)),
      Object.keys(alert.labels).length > 0 && section("Labels", drawLabels(alert)),
      section("Channels", h("div", { class: "card" }, channels(alert).map((each) => facts(each)))),
      section("Timeline", h("ul", { class: "card" }, alert.timeline.map(drawHappening))),
    ]);
  },

  countFiring: (session) => sum(firingBySeverity(session)),
};

function firingBySeverity(session) {
  return session.get("/v1/alerts?firing=true&limit=1", { every: 5, whileHidden: true }).data?.firing;
}

function unheardAlarms(session) {
  const topic = session.may("GET /v1/topic") && session.get("/v1/topic", { every: 300 }).data;
  return topic?.is_heard === false &&
    h("p", { class: "message bad" }, `Nobody hears the stack's alarms. ${topic.advice}`);
}

const sum = (firing = {}) => Object.values(firing).reduce((a, b) => a + b, 0);

function standing({ is_firing, severity, resolved_at, lapses_at }) {
  if (is_firing) return severity;
  return resolved_at ? "resolved" : lapses_at ? "lapsed" : "window ended";
}

function drawSeverities(firing, params) {
  const chosen = params.severity?.split(",") ?? [];
  const chip = (text, severities, isOn, number) => {
    const href = linkTo("alerts", "", { ...params, severity: severities.join(), after: "" });
    return h("a", { key: text, href, "aria-current": isOn && "true" },
      text, " ", firing && h("span", { class: "muted" }, number.toLocaleString("en")));
  };
  const toggled = (one) => SEVERITIES.filter((each) => chosen.includes(each) !== (each === one));
  return h("div", { class: "chips", role: "group", "aria-label": "Severity, and how many fire" },
    chip("All", [], !params.severity, sum(firing)),
    SEVERITIES.map((each) => chip(each, toggled(each), chosen.includes(each), firing?.[each])),
    firing && h("span", { class: "muted" }, "firing"),
  );
}

function drawRow(session, alert) {
  const title = h("a", { href: linkTo("alerts", alert.key) }, alert.title);
  return row(alert.key,
    h("div", { class: "heading" }, badge(standing(alert)), h("h2", {}, title)),
    drawFacts(alert),
    h("div", { class: "toolbar" }, facts(...channels(alert)), drawActions(session, alert)),
  );
}

function drawFacts(alert) {
  const { acknowledged: ack, heard_at, lapses_at } = alert;
  return [
    facts(
      code(alert.key),
      !alert.is_firing && `was ${alert.severity}`,
      ["began ", ago(alert.began_at ?? alert.raised_at)],
      alert.repeats > 0 && count(alert.repeats, "repeat"),
      (alert.repeats > 0 || lapses_at) && ["last heard ", ago(heard_at)],
      alert.resolved_at && ["resolved ", ago(alert.resolved_at), by(alert.resolved_by)],
      alert.until && ["window ends ", ago(alert.until)],
      alert.silenced_until && [badge("silenced"), "ends ", ago(alert.silenced_until)],
    ),
    standing(alert) === "lapsed" && h("p", { class: "caution" },
      "It lapsed ", ago(lapses_at), ". Its source went quiet without resolving it, so the problem may remain."),
    ack && facts(
      [badge("acknowledged"), `${ack.actor ?? "Someone"} has it`, ack.note && `: ${ack.note}`],
      ago(ack.at),
    ),
  ];
}

const drawLabels = ({ labels }) =>
  h("div", { class: "card" },
    facts(...Object.entries(labels).map(([name, value]) => code(`${name}=${value}`))));

/** How it stands with each channel. One that is held or being retried is owed too, and says why. */
function channels({ deliveries, owed, held = [] }) {
  const lines = new Map([
    ...owed.map((channel) => [channel, [badge("owed"), channel]]),
    ...deliveries.map(({ channel, status, detail }) =>
      [channel, [badge(status), channel, detail && `: ${detail}`]]),
    ...held.map((hold) => [hold.channel, [badge(hold.reason), hold.channel, whyHeld(hold)]]),
  ]);
  return lines.size ? [...lines.values()] : ["No channel has been told."];
}

function whyHeld({ reason, until, source }) {
  return {
    inhibited: [": held while ", h("a", { href: linkTo("alerts", source) }, source), " fires"],
    delayed: [": to be told ", ago(until), ", unless someone takes it"],
    flapping: [": to be told of the resolve ", ago(until)],
  }[reason];
}

function drawHappening({ at, what, severity, channel, detail, actor }) {
  return h("li", { class: "happening" },
    h("time", { class: "muted", datetime: at }, exact(at)),
    h("span", {}, [what, severity && `as ${severity}`, channel].filter(Boolean).join(" "),
      by(actor), detail && `: ${detail}`),
  );
}
