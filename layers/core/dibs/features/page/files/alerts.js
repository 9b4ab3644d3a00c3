// Alerts: what fires, who was told, and what happened to each key.

import { action, WHY } from "./actions.js";
import { h } from "./dom.js";
import { linkTo, withQuery } from "./place.js";
import { silenceAlert, silencesInForce } from "./silences.js";
import {
  ago, badge, buttons, by, code, count, exact, facts, loaded, paged, row, section,
} from "./widgets.js";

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

const standing = (alert) =>
  alert.is_firing ? alert.severity : alert.resolved_at ? "resolved" : "window ended";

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
  return facts(
    code(alert.key),
    !alert.is_firing && `was ${alert.severity}`,
    ["raised ", ago(alert.raised_at)],
    alert.repeats > 0 && count(alert.repeats, "repeat"),
    alert.resolved_at && ["resolved ", ago(alert.resolved_at), by(alert.resolved_by)],
    alert.until && ["window ends ", ago(alert.until)],
    alert.silenced_until && [badge("silenced"), "ends ", ago(alert.silenced_until)],
  );
}

const drawLabels = ({ labels }) =>
  h("div", { class: "card" },
    facts(...Object.entries(labels).map(([name, value]) => code(`${name}=${value}`))));

/** How it stands with each channel. One that is being retried is owed too, and says why. */
function channels({ deliveries, owed }) {
  const untried = owed.filter((name) => !deliveries.some((each) => each.channel === name));
  const lines = [...deliveries, ...untried.map((channel) => ({ channel, status: "owed" }))].map(
    ({ channel, status, detail }) => [badge(status), channel, detail && `: ${detail}`],
  );
  return lines.length ? lines : ["No channel has been told."];
}

function drawHappening({ at, what, severity, channel, detail, actor }) {
  return h("li", { key: `${at} ${what} ${channel} ${detail}`, class: "happening" },
    h("time", { class: "muted", datetime: at }, exact(at)),
    h("span", {}, [what, severity && `as ${severity}`, channel].filter(Boolean).join(" "),
      by(actor), detail && `: ${detail}`),
  );
}

function drawActions(session, alert) {
  const subject = {
    seen: alert,
    read: () => session.request(withQuery("/v1/alert", { key: alert.key })),
    gist: ({ severity, title, resolved_at }) =>
      `${resolved_at ? "It is resolved, and was" : "It is"} a ${severity}: “${title}”.`,
  };
  return !alert.resolved_at && buttons(resolve(session, subject), silenceAlert(session, subject));
}

function resolve(session, subject) {
  const { key } = subject.seen;
  return action(session, "POST /v1/alerts", "Resolve", {
    title: `Resolve ${key}`,
    subject,
    says: (_values, alert) => [
      subject.gist(alert),
      "This resolves it, and tells the channels that heard of it.",
      "If its source raises it again, it fires again.",
    ],
    fields: [WHY],
    confirm: "Resolve",
    async run({ reason }, send) {
      await send("/v1/alerts", { key, status: "resolved", reason: reason || undefined });
      return `${key} is resolved.`;
    },
  });
}

function testChannels(session) {
  return action(session, "POST /v1/channels/test", "Test channels", {
    title: "Send a test alert",
    fields: [{ name: "channel", label: "Channel", hint: "Leave it empty to test them all." }],
    says: ({ channel }) => [
      `This sends a real message to ${channel.trim() || "every channel"}. A pager will page.`,
    ],
    confirm: "Send",
    async run({ channel }, send) {
      const { items } = await send("/v1/channels/test", channel ? { channel } : {});
      const said = items.map((it) => `${it.channel} ${it.ok ? "took it" : "failed"}: ${it.answer}`);
      return {
        text: said.join("\n") || "No channel is configured. Add one to dibs.toml, and push it.",
        isError: !items.length || items.some((each) => !each.ok),
      };
    },
  });
}
