"""Claiming a window of a job."""

import socket
from contextlib import suppress
from datetime import UTC, datetime
from typing import Unpack

from dibs.client import host
from dibs.client.api import THROTTLED, Api, fetch, path_to
from dibs.client.calls import unclaimed
from dibs.client.calls.turns import Turn, When, begin, body_of
from dibs.client.errors import Refused, Unreachable
from dibs.client.holding import Claimant, H, log
from dibs.client.polling import LONGEST_OUTAGE
from dibs.client.steps import Call, Pause, Timer
from dibs.model.codec import narrowed
from dibs.model.jobs import HeldRun, Run, RunPreview
from dibs.model.problems import Code

FIRST_PAUSE = 1.0
_SKIPS = (Code.ALREADY_RAN, Code.RUN_IN_PROGRESS, Code.PAUSED)


def run(api: Claimant[H], job: str, **when: Unpack[When]) -> Call[tuple[Turn[H], H | None]]:
    """Claim the current window of a job, and heartbeat until the block ends.

    with client.run("meter", every="2m") as turn:
        if turn.run:
            bill(turn.run.window_start)
    """
    when = pinned(when)
    try:
        turn = yield from _ask(api, job, when)
    except Unreachable as outage:
        if outage.status == THROTTLED:
            raise
        turn = unclaimed.run(api, job, when, outage)
        return turn, turn.hold
    if turn.skipped:
        yield from unclaimed.refresh_declaration(api, job, when)
    if when.get("wait") and _is_busy(turn):
        yield Pause(FIRST_PAUSE)
        turn = yield from _await_turn(api, job, when)
    return turn, turn.hold


def claim(api: Claimant[H], job: str, **when: Unpack[When]) -> Call[tuple[Turn[H], H | None]]:
    """`run`, but only ever on Dibs's word."""
    turn = yield from (_await_turn if when.get("wait") else _ask)(api, job, when)
    return turn, turn.hold


def preview_run(api: Api, job: str, **when: Unpack[When]) -> Call[RunPreview]:
    """Which window `run` would claim now, and the next few. It claims nothing."""
    return fetch(api, RunPreview, "POST", path_to("jobs", job, "dry-run"), body_of(when))


def pinned(when: When) -> When:
    """With its time fixed, so that asking again cannot slide into the next window."""
    return {**when, "scheduled_at": when.get("scheduled_at") or datetime.now(UTC)}


def longer(pause: float) -> float:
    """The pause that follows this one, for a caller that keeps asking for a window."""
    return min(pause * 1.5, 10)


def _await_turn(api: Claimant[H], job: str, when: When) -> Call[Turn[H]]:
    pause, patience = FIRST_PAUSE, Timer(LONGEST_OUTAGE)
    while True:
        try:
            if not _is_busy(turn := (yield from _ask(api, job, when))):
                return turn
            patience = Timer(LONGEST_OUTAGE)
        except Unreachable:
            if not patience.left:
                raise
        yield Pause(pause)
        pause = longer(pause)


def _is_busy(turn: Turn[H]) -> bool:
    return turn.skipped is not None and turn.skipped.code == Code.RUN_IN_PROGRESS


def _ask(api: Claimant[H], job: str, when: When) -> Call[Turn[H]]:
    asked, path = Timer(), path_to("jobs", job, "runs")
    body = {**body_of(when), "host": when.get("host") or socket.gethostname() or None}
    try:
        held = yield from fetch(api, HeldRun, "POST", path, body)
    except Refused as refusal:
        if refusal.code not in _SKIPS:
            raise
        if when.get("window"):
            return Turn(skipped=refusal.problem)
        return Turn(skipped=unclaimed.with_unrecorded_failure(api, job, refusal.problem))
    hold = api.hold_type(api, f"{path}/{held.id}", held.token, held.timing, asked)
    host.note_declaration(api.url, job, held.terms, held.timeout)
    if held.terms.idempotent if held.terms else when.get("idempotent"):
        hold.outlasts_outages = True
        with suppress(*host.NO_FOLDER):  # Only a run without a claim depends on the marker.
            host.mark_as_run(api.url, job, held.window_start)
            host.note_ending(api.url, job, held.window_start, None)
    if held.warning:
        log.warning("dibs: %s", held.warning)
    if held.fail_open:
        log.warning("dibs: The table is unreachable. %s is idempotent, so it runs unclaimed.", job)
    turn = begin(api, narrowed(held, Run), hold)
    turn.declared, turn.timeout = held.terms, held.timeout
    return turn
