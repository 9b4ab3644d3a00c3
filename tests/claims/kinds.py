"""Random requests and rules for each kind of claim."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta

from dibs.features.jobs.requests import Starter, request_for
from dibs.features.jobs.rows import JobRow
from dibs.features.locks.rows import LockRow
from dibs.features.locks.rules import HoldRequest
from dibs.features.publishes.rows import AppRow
from dibs.features.publishes.rules import BuildRequest
from dibs.features.publishes.work import Build
from dibs.model.codec import convert
from dibs.model.durations import Duration
from dibs.model.ids import new_id
from dibs.model.jobs import Terms
from dibs.model.locks import HoldStatus, LockHold
from dibs.model.publishes import Builder, Freeze, Queue, Status


@dataclass(frozen=True)
class Kind:
    row: type
    request: Callable
    rules: list[Callable]
    """What else can happen to it. Each takes the state, an attempt's id and the time."""
    copies: tuple[str, ...]
    """The attributes that its fast path tests."""
    optional_copies: tuple[str, ...] = ()
    """Where one of these is missing, the rules decide."""
    ceilings: tuple[str, ...] = ()
    """Where one of these is too high, the rules decide. None may be too low."""


def _idempotency_key(dice):
    return dice.choice([None, None, None, None, "first", "second"])


def _build_request(name, now, dice):
    build = Build(
        id=new_id(now, _idempotency_key(dice)),
        app=name,
        slug=dice.choice([None, None, "one", "one", "two"]),
        revision=dice.choice(["x", "y", "z", None]),
        force=dice.random() < 0.2,
        queue=dice.choice([Queue.LATEST, Queue.LATEST, Queue.LATEST, Queue.ALL]),
        timeout=dice.choice([None, None, Duration.parse("30s"), Duration.parse("6m")]),
        rollback_to=dice.choice([*[None] * 9, "earlier"]),
        sequence=dice.choice([None, dice.randrange(5)]),
        built_by=dice.choice(list(Builder)),
        status=Status.QUEUED,
        created_at=now,
    )
    return BuildRequest(attempt=build, at=now)


def _window_request(name, now, dice):
    terms = {"every": dice.choice([*["5m"] * 5, "2m"]), "retries": dice.choice([0, 0, 0, 1])}
    scheduled_at = now - timedelta(seconds=dice.choice([0, 0, 0, 120, 240]))
    starter, key = dice.choice(list(Starter)), _idempotency_key(dice)
    return request_for(name, convert(terms, Terms), scheduled_at, now, starter, key)


def _hold_request(name, now, dice):
    hold_id = new_id(now, _idempotency_key(dice))
    hold = LockHold(id=hold_id, lock=name, status=HoldStatus.WAITING, created_at=now)
    limit, wait = dice.choice([1, 2, 2, 2, 3]), dice.random() < 0.5
    return HoldRequest(attempt=hold, at=now, limit=limit, wait=wait)


def _note_trouble(state, attempt_id, _now):
    state.note_trouble(attempt_id, "The orchestrator answered 500")


def _freeze(app, _id, now):
    app.freeze = Freeze("Sale", now + timedelta(minutes=1), None)


KINDS = {
    "app": Kind(
        AppRow,
        _build_request,
        [
            _note_trouble,
            lambda app, attempt_id, now: app.cancel(attempt_id, now),
            lambda app, _id, now: app.unpublish(new_id(now), now),
            _freeze,
        ],
        copies=("vacant_at", "is_frozen"),
        optional_copies=("sole_slug",),
        ceilings=("sequence",),
    ),
    "job": Kind(
        JobRow,
        _window_request,
        [
            _note_trouble,
            lambda job, _id, now: job.watch(now),
            lambda job, _id, now: job.retire(now),
        ],
        copies=("vacant_at", "next_window"),
    ),
    "lock": Kind(
        LockRow,
        _hold_request,
        [
            lambda lock, hold_id, now: lock.poll(hold_id, now, lambda *_: 2),
            lambda lock, hold_id, now: lock.break_hold(hold_id, now),
        ],
        copies=("limit",),
    ),
}
