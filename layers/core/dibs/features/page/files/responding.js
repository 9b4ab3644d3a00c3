// What a person can do about an alert, and about the channels.

import { action, WHY } from "./actions.js";
import { withQuery } from "./place.js";
import { silenceAlert } from "./silences.js";
import { ago, buttons } from "./widgets.js";

export function drawActions(session, alert) {
  const read = () => session.request(withQuery("/v1/alert", { key: alert.key }));
  const subject = { seen: alert, read };
  return !alert.resolved_at && buttons(
    acknowledge(session, subject),
    resolve(session, subject),
    silenceAlert(session, { ...subject, gist }),
  );
}

const gist = ({ severity, title, resolved_at }) =>
  `${resolved_at ? "It is resolved, and was" : "It is"} a ${severity}: “${title}”.`;

/** The occurrence that will be acted on. */
function describe(alert) {
  const { acknowledged: ack, raised_at } = alert;
  return [
    [gist(alert), " It last fired ", ago(raised_at), "."],
    ack && `${ack.actor ?? "Someone"} has it${ack.note ? `: “${ack.note}”` : "."}`,
  ];
}

function acknowledge(session, subject) {
  const { key } = subject.seen;
  return action(session, "POST /v1/alerts/ack", "Acknowledge", {
    title: `Acknowledge ${key}`,
    subject,
    says: (_values, alert) => [
      ...describe(alert),
      "This says that you have it. Its reminders stop, and it is escalated to no further channel.",
      "That lasts until it stops firing, becomes more severe, or is raised as a P0.",
    ],
    fields: [{ name: "note", label: "Note", hint: "Optional. The chats that were told will see it." }],
    confirm: "Acknowledge",
    async run({ note }, send, { occurrence }) {
      await send("/v1/alerts/ack", { key, occurrence, note: note || undefined });
      return `You have ${key}.`;
    },
  });
}

function resolve(session, subject) {
  const { key } = subject.seen;
  return action(session, "POST /v1/alerts", "Resolve", {
    title: `Resolve ${key}`,
    subject,
    says: (_values, alert) => [
      ...describe(alert),
      "This resolves it, and tells the channels that heard of it.",
      "If its source raises it again, it fires again.",
    ],
    fields: [WHY],
    confirm: "Resolve",
    async run({ reason }, send, { occurrence }) {
      await send("/v1/alerts", { key, occurrence, status: "resolved", reason: reason || undefined });
      return `${key} is resolved.`;
    },
  });
}

export function testChannels(session) {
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
