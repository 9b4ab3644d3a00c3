// Locks: who holds each, who waits, and who held it before.

import { action, WHY } from "./actions.js";
import { h } from "./dom.js";
import { linkTo, path, withQuery } from "./place.js";
import { ago, badge, buttons, code, count, empty, facts, loaded, paged, row, section } from "./widgets.js";

export const locks = {
  title: "Locks",
  route: "GET /v1/locks",

  list(session, { q, after }) {
    const source = session.get(withQuery("/v1/locks", { search: q, after }));
    return paged(source, drawLock, "No lock is held.");
  },

  one(session, name, { after }) {
    const drawHolds = (holds, whenNone) =>
      holds.length ? h("ul", { class: "stack" }, holds.map((each) => drawHold(session, each))) : empty(whenNone);
    const history = session.get(withQuery(path`/v1/locks/${name}/holds`, { limit: 20, after }), { every: 10 });
    return [
      h("h2", {}, name),
      loaded(session.get(path`/v1/locks/${name}`), ({ holders, waiters, limit }) => [
        section(`Held by ${holders.length} of ${limit}`, drawHolds(holders, "It is free.")),
        section("Waiting", drawHolds(waiters, "Nobody waits.")),
      ]),
      section("History", paged(history, (each) => row(each.id, describe(each)), "It has never been held.")),
    ];
  },
};

function drawLock({ lock, limit, holders, waiters }) {
  return row(lock,
    h("h2", {}, h("a", { href: linkTo("locks", lock) }, lock)),
    facts(`held by ${holders.length} of ${limit}`, waiters.length > 0 && count(waiters.length, "waiter")),
    holders.slice(0, 3).map(describe),
  );
}

const drawHold = (session, hold) =>
  row(hold.id, describe(hold), buttons(hold.status === "held" && breakHold(session, hold)));

function describe(hold) {
  return facts(
    [badge(hold.status), code(hold.owner ?? hold.id)],
    hold.actor && `by ${hold.actor}`,
    hold.cancel_requested && `asked to stop by ${hold.stopped_by}`,
    hold.fence && `fence ${hold.fence}`,
    hold.finished_at ? ["ended ", ago(hold.finished_at)] : ["since ", ago(hold.started_at ?? hold.created_at)],
    hold.error ?? hold.phase,
  );
}

function breakHold(session, { lock, id, owner }) {
  return action(session, "DELETE /v1/locks/{lock}/holds/{id}", "Break", {
    title: `Break the hold of ${owner ?? id} on ${lock}`,
    says: [
      ["This ends the hold ", code(id), ", and lets the next in line in."],
      "Its holder may not have heard by then, so for a moment both may be at work.",
    ],
    fields: [WHY],
    confirm: "Break the hold",
    isGrave: true,
    async run(why, send) {
      await send(withQuery(path`/v1/locks/${lock}/holds/${id}`, why));
      return `The hold of ${owner ?? id} on ${lock} has ended.`;
    },
  });
}
