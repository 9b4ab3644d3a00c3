"""The life of a claim: acquire, renew, finish, expire. A feature's state supplies the rules."""

from collections.abc import Callable
from datetime import datetime
from typing import Any, Generic, TypeVar

from msgspec import Struct

from dibs.claims import fast_paths, history, watching
from dibs.claims.rows import ClaimRow, S
from dibs.claims.state import A, ClaimRequest
from dibs.model.claims import Finish, Heartbeat, HeartbeatAnswer
from dibs.model.codec import decode, encode
from dibs.model.events import Actor, Kind
from dibs.model.problems import KEY_REUSED, Problem
from dibs.runtime.keys.grants import Grant
from dibs.runtime.services import Services
from dibs.system.telemetry import record

T = TypeVar("T")
Rule = Callable[[S, datetime], T]
"""Changes a state, with no I/O. It runs again whenever another writer gets there first."""
Prepare = Callable[[Any, S], None]
"""Writes what must be stored before a new state is. It gets the old row, and the new state."""
_DIBS = Grant()


class Admitted(Struct, Generic[A], frozen=True):
    attempt: A
    is_repeat: bool = False
    """An earlier request had the same Idempotency-Key, and `attempt` is that one's."""

    @property
    def outcome(self) -> str:
        return "repeated" if self.is_repeat else "started" if self.attempt.fence else "queued"


def acquire(
    services: Services,
    row: ClaimRow[S],
    request: ClaimRequest[A],
    prepare: Prepare[S] | None = None,
) -> Admitted[A] | Problem:
    wanted = request.attempt
    written = fast_paths.grant(services.table, row, request, services.settings.config.claims)
    if written.won:
        granted = written.row.load()
        if written.row.is_watched(request.at):
            replaced = [each.id for each in granted.ended if each.finished_at == request.at]
            watching.hint(services, row, replaced)
        return Admitted(granted.holders[-1])

    def admit(state: S, now: datetime) -> tuple[S, str | Problem]:
        # The earlier attempt may be this very one, if the reply to its write was lost.
        if earlier := history.earlier_request(services.table, row, state, wanted):
            earlier_id, fingerprint = earlier
            return state, earlier_id if fingerprint in ("", request.fingerprint) else KEY_REUSED
        untouched = decode(encode(request), row.request_type)  # Rules change what they are given.
        return state, state.admit(untouched, now) or wanted.id

    state, outcome = change(services, written.row, admit, prepare)
    if isinstance(outcome, Problem):
        return outcome
    attempt = history.find(services.table, row, state, outcome)
    return Admitted(attempt, is_repeat=outcome != wanted.id)


def renew(
    services: Services,
    row: ClaimRow[S],
    attempt_id: str,
    beat: Heartbeat,
    token: Grant = _DIBS,
) -> HeartbeatAnswer | None:
    """None if the attempt does not hold the claim."""
    now = services.clock.now()
    # The holder counts on the `dead_after` that it was told, even if that was lowered since.
    until = now + max(token.dead_after, services.settings.config.claims.dead_after)
    if token.is_revoked:
        row = services.table.read(row)
    else:
        written = fast_paths.renew(services.table, row, attempt_id, beat, now, until)
        if written.won:
            return HeartbeatAnswer(cancel=False)
        row = written.row

    def rule(state: S, _now: datetime) -> HeartbeatAnswer | None:
        holder = state.holder(attempt_id)
        if holder is None or (holder.is_stopping and state.has_lapsed(holder, now)):
            return None
        if not holder.is_stopping:
            state.renew(holder, beat, now, until)
        return HeartbeatAnswer(cancel=holder.is_stopping)

    answer = change(services, row, rule)
    if answer is None:
        count(row, attempt_id, "claim_lost")
    return answer


def finish(
    services: Services,
    row: ClaimRow[S],
    attempt_id: str,
    report: Finish,
    annotate: Callable[[Any], None] | None = None,
) -> Any:
    """The attempt, or None if it does not hold the claim and did not end this way either."""

    def rule(state: S, now: datetime) -> None:
        if annotate and (holder := state.holder(attempt_id)):
            annotate(holder)
        state.finish(attempt_id, report, now)

    attempt = change_attempt(services, row, attempt_id, rule)
    stands = attempt is not None and attempt.agrees_with(report)
    count(row, attempt_id, attempt.status if stands else "claim_lost")
    return attempt if stands else None


def expire(services: Services, row: ClaimRow[S], also: Rule[S, None] | None = None) -> S:
    """The sweep's visit: end the holders whose claims have lapsed."""

    def rule(state: S, now: datetime) -> tuple[S, list[Any]]:
        lapsed = state.expire_lapsed(now)
        if also:
            also(state, now)
        return state, lapsed

    state, lapsed = change(services, row, rule)
    for each in lapsed:
        count(row, each.id, each.status)
    return state


def change_attempt(
    services: Services, row: ClaimRow[S], attempt_id: str, rule: Rule[S, None]
) -> Any:
    """Apply `rule`, and return the attempt as it then stands, or None."""

    def changed(state: S, now: datetime) -> S:
        rule(state, now)
        return state

    return history.find(services.table, row, apply(services, row, changed), attempt_id)


def act(
    services: Services,
    row: ClaimRow[S],
    actor: Actor,
    action: str,
    rule: Rule[S, str | None],
    attempt_id: str | None = None,
) -> S:
    """Apply an operator's rule. If that changes anything, the same write holds its event.

    The rule returns the event's detail.
    """
    event = None

    def logged(state: S, now: datetime) -> S:
        nonlocal event
        before, detail = encode(state), rule(state, now)
        event = actor.event(action, Kind(row.kind), row.name, now, detail, attempt_id=attempt_id)
        event = event if encode(state) != before else None
        return state

    return change(
        services, services.table.read(row), logged, lambda row, _: setattr(row, "action", event)
    )


def apply(services: Services, row: ClaimRow[S], rule: Rule[S, T]) -> T:
    """Read the row, and `change` it."""
    return change(services, services.table.read(row), rule)


def change(
    services: Services, row: ClaimRow[S], rule: Rule[S, T], prepare: Prepare[S] | None = None
) -> T:
    """Apply `rule` to the state of a row that has been read, and store what it changed."""

    is_revoked = services.settings.is_revoked
    to_hint: set[str] = set()  # From every round, since a refused write may be a resend.

    def set_first_expiries(state: S, now: datetime) -> None:
        for holder in state.holders:
            first = services.settings.config.claims.first_expiry(holder, now)
            state.expiries.setdefault(holder.id, first)

    def step(row: ClaimRow[S]) -> T:
        now, state = services.clock.now(), row.load()
        before, ended_before = encode(state), len(state.ended)
        facts = state.watched_facts() if row.is_watched(now) else {}
        for each in (*state.queue, *state.holders):
            is_ending = each.ended or (each.is_stopping and state.has_begun(each))
            if not is_ending and is_revoked(each.revocable_by):
                state.stop_revoked(each, now)
        state.pass_time(now)  # This too can grant the claim, and the rule needs its expiry.
        set_first_expiries(state, now)
        outcome = rule(state, now)
        if encode(state) != before:
            set_first_expiries(state, now)
            if facts:
                new_facts = state.watched_facts()
                to_hint.update(each for each in facts if facts[each] != new_facts.get(each))
            if prepare:
                prepare(row, state)
            history.archive(services.table, row, state, ended_before, now)
            row.store(state)
        return outcome

    outcome = services.table.change(row, step)
    watching.hint(services, row, to_hint)
    return outcome


def count(row: ClaimRow[Any], attempt_id: str | None, outcome: str) -> None:
    facts: dict[str, Any] = {row.kind: row.name, f"{row.attempt_noun}_id": attempt_id}
    record(f"{row.attempt_noun}.{outcome}", **facts)
