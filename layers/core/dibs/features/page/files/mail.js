// Mail: a lease's messages and, under `dibs dev`, all that its SMTP server received.

import { action, needsUnit } from "./actions.js";
import { h } from "./dom.js";
import { drawMessage } from "./message.js";
import { linkTo, path, withQuery } from "./place.js";
import {
  ago, badge, beside, code, count, empty, facts, loaded, paged, row, section,
} from "./widgets.js";

const ALL_MAIL = "GET /v1/dev/messages";
const NO_LEASE = "all";
const LEASE_ID = /^[\w-]{20,}$/;

export const mail = {
  title: "Mail",
  route: "GET /v1/leases/{id}/messages",

  list(session, { q, after }) {
    const source = session.may(ALL_MAIL) &&
      session.get(withQuery("/v1/dev/messages", { search: q, after }));
    const total = source?.data?.total;
    const advice = "To read a lease's mail, paste its id into the filter.";
    return [
      beside(facts(total > 0 && count(total, "message"), advice), takeLease(session)),
      LEASE_ID.test(q ?? "")
        ? h("a", { class: "card", href: linkTo("mail", q) }, `Open the lease ${q}`)
        : !source && q && empty("That is not a lease's id. Paste the whole id."),
      source && paged(source, drawRow(NO_LEASE), "dibs dev has received no mail yet."),
    ];
  },

  one(session, name, params) {
    if (name === NO_LEASE && session.may(ALL_MAIL)) return drawUnleased(session, params);
    if (params.message) return drawLeased(session, name, params);
    return loaded(session.get(path`/v1/leases/${name}`, { every: 10 }), (lease) =>
      drawLease(session, lease, params));
  },
};

const messagesOf = (id, after) => withQuery(path`/v1/leases/${id}/messages`, { after });

const drawRow = (name, after) => (message) =>
  row(message.id,
    h("h2", {}, h("a", { href: linkTo("mail", name, { message: message.id, after }) },
      message.subject || "(no subject)")),
    facts(`from ${message.from}`, `to ${message.recipient}`, ago(message.received_at)));

function drawLease(session, lease, { after }) {
  const isOpen = new Date(lease.expires_at) > Date.now();
  const source = session.get(messagesOf(lease.id, after), { every: isOpen ? 0 : 60 });
  return [
    h("h2", {}, lease.address),
    beside(
      facts([badge(isOpen ? "held" : "ended"), isOpen ? "ends " : "", ago(lease.expires_at)],
        `inbox ${lease.inbox}`, ["label ", code(lease.label)]),
      isOpen && release(session, lease)),
    !lease.address.includes(lease.label) &&
      h("p", {}, "This address is shared, so only mail that holds the label is shown."),
    section("Messages", paged(source, drawRow(lease.id, after), "No mail has come for this lease.")),
  ];
}

function drawLeased(session, id, params) {
  const source = session.get(messagesOf(id, params.after), { every: Infinity });
  return [
    h("a", { href: linkTo("mail", id, { after: params.after }) }, "All mail of this lease"),
    loaded(source, ({ items }) => {
      const message = items.find((each) => each.id === params.message);
      if (!message) return empty("That message was not found. Choose one from the lease's mail.");
      return drawMessage(session, path`/v1/leases/${id}/messages/${message.id}`, message);
    }),
  ];
}

function drawUnleased(session, params) {
  const at = path`/v1/dev/messages/${params.message}`;
  return [
    h("a", { href: linkTo("mail") }, "All mail"),
    loaded(session.get(at, { every: Infinity }), (message) => drawMessage(session, at, message)),
  ];
}

const takeLease = (session) =>
  action(session, "POST /v1/inboxes/{inbox}/leases", "New lease", {
    title: "Lease an address",
    says: ["If the inbox has only one address, nobody else can lease it until this lease ends."],
    fields: [
      { name: "inbox", label: "Inbox", value: session.me.data.inboxes?.[0] ?? "default", required: true },
      { name: "duration", label: "Duration", value: "10m", hint: "At most 1d.", required: true,
        check: needsUnit },
    ],
    confirm: "Lease",
    async run({ inbox, duration }, send) {
      const lease = await send(path`/v1/inboxes/${inbox}/leases`, { duration });
      location.assign(linkTo("mail", lease.id));
      return `${lease.address} is leased.`;
    },
  });

const release = (session, lease) =>
  action(session, "DELETE /v1/leases/{id}", "Release", {
    title: `Release ${lease.address}`,
    says: ["The lease ends now, and sees no later mail. What it had stays readable for a day."],
    confirm: "Release",
    isGrave: true,
    async run(_values, send) {
      await send(path`/v1/leases/${lease.id}`);
      return `${lease.address} is released.`;
    },
  });
