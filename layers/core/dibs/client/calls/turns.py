"""What a caller asks for when it claims a window of a job, and what it gets."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Generic, TypedDict

from msgspec import structs

from dibs.client import host
from dibs.client.api import Api, sendable
from dibs.client.errors import DibsError
from dibs.client.holding import H
from dibs.client.steps import Length
from dibs.model.claims import Result
from dibs.model.codec import Invalid, decode, encode
from dibs.model.durations import Duration
from dibs.model.jobs import Run, RunRequest, RunStatus, Terms
from dibs.model.problems import Code, Problem

FAILURES = (RunStatus.FAILED, RunStatus.DEAD, RunStatus.CANCELLED)


class When(TypedDict, total=False):
    """A job's terms, and which window to run. A job that dibs.toml declares needs no terms."""

    every: Length | None
    cron: str | list[str] | None
    tz: str | None
    host_tz: str | None
    idempotent: bool | None
    retries: int | None
    back_off: bool
    grace: Length | None
    catch_up: Length | None
    severity: str | None
    scheduled_at: datetime | None
    window: datetime | None
    again: bool
    host: str | None
    """Where it runs, for people to read. By default, this host's name."""
    wait: bool
    """If a run is under way elsewhere, wait until the window has a result, or needs this caller."""


@dataclass
class Turn(Generic[H]):
    run: Run | None = None
    """The run, if this caller is the one to do it."""
    hold: H | None = None
    skipped: Problem | None = None
    """Otherwise, why not."""
    declared: Terms | None = None
    """With a run: the terms in dibs.toml, which rule over those that the caller gave."""
    timeout: Duration | None = None
    """With a run: the timeout in dibs.toml."""


def body_of(when: When) -> dict[str, object]:
    return {name: value for name, value in when.items() if value is not None and name != "wait"}


def checked(when: When) -> RunRequest:
    """The request as Dibs reads it."""
    try:
        return decode(encode(sendable(body_of(when))), RunRequest)
    except Invalid as error:
        raise DibsError(f"{error}.") from None


def may_owe_more(when: When, turn: Turn[H]) -> bool:
    """Whether to claim again, for another window."""
    catch_up, run = turn.declared.catch_up if turn.declared else when.get("catch_up"), turn.run
    if not (catch_up and run):
        return False
    return not (run.by_hand or run.fail_open or run.status is RunStatus.CANCELLED)


def failure_in(job: str, when: When, refusal: Problem) -> str | None:
    """What to tell a caller that must not take this skip for a success."""
    if refusal.code != Code.ALREADY_RAN or refusal.window_status == RunStatus.SUCCEEDED:
        return None
    if refusal.window_status in FAILURES:
        return refusal.detail
    if when.get("window") or not when.get("wait"):
        return None
    result = "had no run" if refusal.window_status else "is not known to have succeeded"
    cause = f" {refusal.detail}" if refusal.warn else ""
    return (
        f"This window of {job} {result}.{cause} "
        f"Check it with `dibs job runs {job}`, and run it with `--window` if it is still wanted."
    )


def begin(api: Api, started: Run, hold: H) -> Turn[H]:
    """The turn, whose `run` comes to show how the hold ended."""
    turn = Turn(started, hold)

    def end(ended: Run, *, is_recorded: bool) -> None:
        turn.run = ended
        if hold.outlasts_outages or started.fail_open:
            ending = host.Ending(ended.status, is_recorded)
            with suppress(*host.NO_FOLDER):
                host.note_ending(api.url, started.job, started.window_start, ending)

    def end_unreported(result: Result, error: str | None) -> None:
        status, now = RunStatus(result), datetime.now(UTC)
        ended = structs.replace(started, status=status, error=error, finished_at=now)
        end(ended, is_recorded=False)

    hold.fence, hold.is_claimed = started.fence, not started.fail_open
    hold.on_finished = lambda answer: end(decode(answer, Run), is_recorded=True)
    hold.on_unreported = end_unreported
    return turn
