"""Claiming a window of a job, and running an idempotent one while Dibs is down."""

import socket
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from inspect import isasyncgen, isasyncgenfunction, isawaitable, isgenerator, isgeneratorfunction
from typing import Generic, TypedDict, TypeVar, Unpack

from msgspec import structs

from dibs.client import host
from dibs.client.api import THROTTLED, fetch, path_to, sendable
from dibs.client.errors import DibsError, Refused, Unreachable
from dibs.client.holding import Claimant, H, log
from dibs.client.steps import Call, Length, Timer
from dibs.model.claims import Result, Timing
from dibs.model.codec import Invalid, decode, encode, narrowed
from dibs.model.ids import new_id
from dibs.model.jobs import HeldRun, Run, RunRequest, RunStatus
from dibs.model.problems import Code, Problem, problem

T = TypeVar("T")

_RUNS_LATER = (
    "`once` would record a success before this work had run, since it runs only as it is "
    "iterated or awaited. Use `run(…)` around that, or `AsyncClient.once` for a coroutine."
)
_SKIPS = (Code.ALREADY_RAN, Code.RUN_IN_PROGRESS, Code.PAUSED)
# With no claim to keep, this only sets how long a stopped command has to clean up.
_UNCLAIMED_TIMING = Timing(heartbeat=60, dead_after=300)
# `Path.expanduser` raises RuntimeError for a user who has no home.
NO_FOLDER = (OSError, RuntimeError)


class When(TypedDict, total=False):
    """A job's terms, and which window to run. It needs `every` or `cron`."""

    every: Length | None
    cron: str | None
    tz: str | None
    host_tz: str | None
    idempotent: bool
    retries: int
    back_off: bool
    grace: Length | None
    catch_up: Length | None
    severity: str | None
    scheduled_at: datetime | None
    window: datetime | None
    again: bool
    host: str | None
    """Where it runs, for people to read. By default, this host's name."""


@dataclass
class Turn(Generic[H]):
    run: Run | None = None
    """The run, if this caller is the one to do it."""
    hold: H | None = None
    skipped: Problem | None = None
    """Otherwise, why not."""


def run(api: Claimant[H], job: str, **when: Unpack[When]) -> Call[tuple[Turn[H], H | None]]:
    """Claim the current window of a job, and heartbeat until the block ends.

    with client.run("meter", every="2m") as turn:
        if turn.run:
            bill(turn.run.window_start)
    """
    when = pinned(when)
    try:
        return (yield from claim(api, job, **when))
    except Unreachable as outage:
        if outage.status == THROTTLED:
            raise
        if not when.get("idempotent") or when.get("window"):
            advice = (
                "If the request got through, other tries skip the window. Once `dead_after` has "
                f"passed, run it with `--window`; `dibs job show {job}` gives its start."
            )
            raise outage.with_advice(advice) from outage
        turn = _without_claim(api, job, when, outage)
        return turn, turn.hold


def claim(api: Claimant[H], job: str, **when: Unpack[When]) -> Call[tuple[Turn[H], H | None]]:
    """`run`, but only ever on Dibs's word."""
    asked, path = Timer(), path_to("jobs", job, "runs")
    body = {**when, "host": when.get("host") or socket.gethostname() or None}
    try:
        held = yield from fetch(api, HeldRun, "POST", path, body)
    except Refused as refusal:
        if refusal.code not in _SKIPS:
            raise
        return _skip(api, job, when, refusal.problem), None
    hold = api.hold_type(api, f"{path}/{held.id}", held.token, held.timing, asked)
    if when.get("idempotent"):
        hold.outlasts_outages = True
        with suppress(*NO_FOLDER):  # Only a run without a claim depends on the marker.
            host.mark_as_run(api.url, job, held.window_start)
            host.note_unrecorded(api.url, job, held.window_start, "")
    if held.fail_open:
        log.warning("dibs: The table is unreachable. %s is idempotent, so it runs unclaimed.", job)
    return _turn_of(api, narrowed(held, Run), hold), hold


def pinned(when: When) -> When:
    """With its time fixed, so that asking again cannot slide into the next window."""
    return {**when, "scheduled_at": when.get("scheduled_at") or datetime.now(UTC)}


def checked(when: When) -> RunRequest:
    """The request as Dibs reads it."""
    given = {name: sendable(value) for name, value in when.items() if value is not None}
    try:
        return decode(encode(given), RunRequest)
    except Invalid as error:
        raise DibsError(f"{error}.") from None


def may_owe_more(when: When, ended: Run) -> bool:
    """Whether to claim again, for another window."""
    was_stopped = ended.status is RunStatus.CANCELLED
    return bool(when.get("catch_up")) and not (ended.by_hand or ended.fail_open or was_stopped)


def check_runs_when_called(work: Callable[..., object], *, is_lazy: bool = False) -> None:
    if is_lazy or isgeneratorfunction(work) or isasyncgenfunction(work):
        raise TypeError(_RUNS_LATER)


def check_has_run(result: T) -> T:
    """For work that only returns a generator or a coroutine, which its signature does not show."""
    if isgenerator(result) or isasyncgen(result) or isawaitable(result):
        raise TypeError(_RUNS_LATER)
    return result


def _without_claim(api: Claimant[H], job: str, when: When, outage: Unreachable) -> Turn[H]:
    request, now = checked(when), datetime.now(UTC)
    window = request.window_at(request.scheduled_at or now)
    try:
        is_first = host.mark_as_run(api.url, job, window)
    except NO_FOLDER as error:
        raise outage.with_advice(
            f"{job} was not run, since this host cannot record that it has ({error}). "
            "Make ~/.local/state/dibs writable."
        ) from error
    if not is_first:
        detail = f"Dibs is unreachable, and this host has already run this window of {job}."
        return _skip(api, job, when, problem(Code.ALREADY_RAN, detail))
    log.warning("dibs: %s is unreachable. %s is idempotent, so it runs unclaimed.", api.url, job)
    unclaimed = Run(
        id=new_id(now),
        job=job,
        window_start=window,
        status=RunStatus.RUNNING,
        started_at=now,
        fail_open=True,
    )
    return _turn_of(api, unclaimed, api.hold_type(api, "", "", _UNCLAIMED_TIMING, Timer()))


def _skip(api: Claimant[H], job: str, when: When, refusal: Problem) -> Turn[H]:
    if when.get("idempotent") and not when.get("window"):
        request = checked(when)
        window = request.window_at(request.scheduled_at or datetime.now(UTC))
        with suppress(*NO_FOLDER):
            if host.unrecorded(api.url, job, window) == Result.FAILED:
                detail = (
                    f"{refusal.detail} This host's run of the window failed, and was not recorded. "
                    f"Check it with `dibs job show {job}`, and run it again with `--window`."
                )
                refusal = structs.replace(refusal, detail=detail, warn=True)
    return Turn(skipped=refusal)


def _turn_of(api: Claimant[H], started: Run, hold: H) -> Turn[H]:
    turn = Turn(started, hold)

    def end_unreported(result: Result, error: str | None) -> None:
        status, now = RunStatus(result), datetime.now(UTC)
        turn.run = structs.replace(started, status=status, error=error, finished_at=now)
        if hold.outlasts_outages or started.fail_open:
            with suppress(*NO_FOLDER):
                host.note_unrecorded(api.url, started.job, started.window_start, result)

    hold.fence, hold.is_claimed = started.fence, not started.fail_open
    hold.on_finished = lambda answer: setattr(turn, "run", decode(answer, Run))
    hold.on_unreported = end_unreported
    return turn
