"""A holder's logic: heartbeats, knowing when the claim is lost, and the finish. No I/O."""

import logging
import math
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, Generic, TypeVar

from dibs.client.api import Api, request
from dibs.client.errors import ClaimLost, DibsError, Refused, Unreachable
from dibs.client.polling import Poller
from dibs.client.steps import Answer, Call, Pause, Timer
from dibs.model.claims import Attempt, HeartbeatAnswer, Result, Timing
from dibs.model.problems import Code
from dibs.model.publishes import Doubt

T = TypeVar("T")

log = logging.getLogger("dibs")

_LONGEST_MARGIN = 20
# Pauses stop during system sleep, so a heartbeat's time is checked in steps this short.
_STEP = 1
_FIRST_WATCH = 0.45
_CANCELLED = "This work was cancelled, or ran past its timeout."
_INTERRUPTED = "The work was interrupted in the program that ran it."


class BaseHold:
    """What `Hold` and `AsyncHold` share."""

    def __init__(self, api: Api, path: str, token: str, timing: Timing, asked: Timer) -> None:
        """`asked` counts from before the request that won the claim."""
        self._api, self._path, self._token, self._timing = api, path, token, timing
        self.margin = min(timing.dead_after / 4, _LONGEST_MARGIN)
        """A claim that is unconfirmed this many seconds before its expiry counts as lost."""
        self.fence: int | None = None
        """Rises with each holder. Whatever the work writes to should refuse a lower one."""
        self.url: str | None = None
        """Set this to report where the result can be seen."""
        self.doubt: Doubt | None = None
        """For a build: set this to report that it may have shipped, although it did not succeed."""
        self.is_claimed = True
        """False for a run that failed open, which has no claim to lose."""
        self.outlasts_outages = False
        """True for an idempotent run, which only Dibs's word can stop."""
        self.result_matters = True
        """False for a lock, which frees itself if its release cannot be sent."""
        self.id: str | None = None
        """For a lock: which of its holds this is."""
        self.slot: int | None = None
        """For a lock: from 1 to its limit, and no other holder's."""
        self.stopped_by: str | None = None
        """Who or what stopped the work. It may be known only once the hold is finished."""
        self.on_finished: Callable[[bytes], None] = lambda _answer: None
        self.on_unreported: Callable[[Result, str | None], None] = lambda _result, _error: None
        """Called if Dibs could not be told of the finish."""
        self.watch: Callable[[Poller], Call[None]] | None = None
        """Polls the attempt once, so that a cancel is heard sooner than by a heartbeat."""
        self._confirmed = asked
        self._process = os.getpid()
        self._refused = self._asked_to_stop = self._told_to_stop = self._is_over = False

    @property
    def expires_in(self) -> float:
        """Seconds until another caller can take over, unless a heartbeat is answered first."""
        return self._timing.dead_after - self._confirmed.elapsed if self._lapses else math.inf

    @property
    def lost(self) -> bool:
        # Once lost, always lost: the work may already have been stopped.
        self._refused |= self._lapses and self._is_unconfirmed
        return self._refused

    @property
    def _lapses(self) -> bool:
        return self.is_claimed and not self.outlasts_outages

    @property
    def _is_unconfirmed(self) -> bool:
        return self._confirmed.elapsed > self._timing.dead_after - self.margin

    @property
    def cancelled(self) -> bool:
        """Someone asked for this work to stop. A block that has seen this ends as cancelled."""
        self._told_to_stop = self._asked_to_stop
        return self._told_to_stop

    def check(self) -> None:
        """Raise `ClaimLost` unless the claim is certain and the work is still wanted."""
        if self.lost and self._process != os.getpid():
            raise ClaimLost(
                "The claim could not be confirmed: a forked process does not hear its parent's "
                "heartbeats. Check the hold in the parent."
            )
        if self.lost:
            raise ClaimLost(
                self.explained("The claim was lost, or could not be confirmed in time.")
            )
        if self.cancelled:
            raise ClaimLost(self.explained(_CANCELLED))

    def explained(self, message: str) -> str:
        return " ".join(filter(None, [message, stop_detail(self.stopped_by)]))


def stop_detail(stopped_by: str | None) -> str | None:
    return stopped_by and f"It was stopped by {stopped_by}."


H = TypeVar("H", bound=BaseHold)


class Claimant(Api, Generic[H]):
    """What `Client` and `AsyncClient` share. `H` is the kind of hold that each gives out."""

    hold_type: type[H]


def from_webhook(api_type: Callable[[str, str], Claimant[H]], data: Mapping[str, Any]) -> H:
    api = api_type(data["finish_url"].removesuffix("/finish"), data["token"])
    hold = api.hold_type(api, "", data["token"], Timing(**data["timing"]), Timer())
    hold.fence = (data.get("deployment") or data["run"])["fence"]
    return hold


def confirm(hold: BaseHold) -> Call[None]:
    """Start counting from a heartbeat, for a claim that was granted after a wait."""
    timer = Timer(hold._timing.dead_after - hold.margin)
    while True:  # Tried again here, so that the count starts from the try that was answered.
        try:
            return (yield from _beat(hold, {}, patience=hold.margin / 4))
        except Unreachable:
            if not timer.left:
                raise
            yield Pause(_STEP)


def progress(hold: BaseHold, phase: str | None = None, logs_url: str | None = None) -> Call[None]:
    """Heartbeat now, and tell followers what is happening."""
    with suppress(Unreachable):
        yield from _beat(hold, {"phase": phase, "logs_url": logs_url}, patience=_STEP)
    hold.check()


def finish(hold: BaseHold, result: Result, error: str | None = None) -> Call[None]:
    """Report the result, which frees the claim. Only the first call counts."""
    if hold._is_over or hold._process != os.getpid():  # A forked child's exit ends nothing.
        return
    hold._is_over = True
    left = 0 if hold.lost else hold._timing.dead_after - hold._confirmed.elapsed
    report = {"status": result, "error": error, "url": hold.url, "doubt": hold.doubt}
    try:
        answer = yield from _post(hold, "finish", Attempt, report, left if hold.is_claimed else 0)
    except Unreachable as failure:
        hold.on_unreported(result, error)
        if hold.is_claimed and hold.result_matters:
            advice = "There is no need to run it again. " if result == Result.SUCCEEDED else ""
            raise Unreachable(
                f"The work has {result}, but Dibs could not be told, and will take its holder for "
                f"dead. {advice}{failure}"
            ) from failure
    else:
        hold.stopped_by = answer.content.stopped_by
        hold.on_finished(answer.body)


def finish_block(hold: BaseHold, error: BaseException | None, *, interrupted: bool) -> Call[None]:
    """Report how the block that held the claim has ended."""
    if error is None or (isinstance(error, SystemExit) and not error.code):
        yield from finish(hold, Result.CANCELLED if hold._told_to_stop else Result.SUCCEEDED)
        return
    result = Result.CANCELLED if interrupted or hold._told_to_stop else Result.FAILED
    with suppress(DibsError):  # The block's own error matters more.
        yield from finish(hold, result, _INTERRUPTED if interrupted else _describe(error))
    if isinstance(error, ClaimLost) and error.args == (_CANCELLED,):
        error.args = (hold.explained(_CANCELLED),)  # A heartbeat's answer does not say who.


def _describe(error: BaseException) -> str:
    return ": ".join(filter(None, [type(error).__name__, str(error)]))


def background(hold: BaseHold) -> list[Call[None]]:
    """What runs beside the block, each by itself, so that no poll can hold up a heartbeat."""
    return [_keep_alive(hold), *([_keep_watch(hold, hold.watch)] if hold.watch else [])]


def hear_of(hold: BaseHold, attempt: Attempt) -> None:
    hold.stopped_by = attempt.stopped_by or hold.stopped_by
    hold._asked_to_stop |= attempt.is_stopping
    hold._refused |= attempt.ended and not hold._is_over


def _keep_watch(hold: BaseHold, watch: Callable[[Poller], Call[None]]) -> Call[None]:
    poller = Poller(hold._api, Timer(), has_answered=True)
    yield Pause(_FIRST_WATCH)

    def has_ended() -> bool:
        return hold._is_over or hold._asked_to_stop or hold.lost

    with suppress(DibsError):  # The heartbeats bring the same news, only later.
        while poller.may_ask_again and not has_ended():
            yield from watch(poller)
            yield from poller.pause(unless=has_ended)


def _keep_alive(hold: BaseHold) -> Call[None]:
    """Heartbeat until the hold is finished or lost."""
    interval = hold._timing.heartbeat
    due, has_warned = Timer(interval - hold._confirmed.elapsed), False
    while not (hold._is_over or hold.lost):
        if hold.outlasts_outages and hold.is_claimed and hold._is_unconfirmed and not has_warned:
            log.warning("dibs: The claim is unconfirmed. The job is idempotent, so it runs on.")
            has_warned = True
        if due.left:
            yield Pause(min(due.left, _STEP))
            continue
        try:
            yield from _beat(hold, {})
            due = Timer(interval)
        except DibsError:
            due = Timer(min(interval / 4, 2))


def await_turn(hold: BaseHold, waiting: Call[T]) -> Call[T]:
    """Wait in a queue. A caller that leaves withdraws, or others would wait for it in vain."""
    try:
        return (yield from waiting)
    except GeneratorExit:
        raise
    except BaseException:
        with suppress(DibsError):
            report = {"status": Result.CANCELLED, "error": "The caller left the queue."}
            yield from _post(hold, "finish", Attempt, report, patience=hold.margin / 4)
        raise


def _beat(hold: BaseHold, news: Mapping[str, object], patience: float = 0) -> Call[None]:
    sent = Timer()
    answer = (yield from _post(hold, "heartbeat", HeartbeatAnswer, news, patience)).content
    hold._asked_to_stop |= answer.cancel
    if not answer.cancel and sent.elapsed < hold._confirmed.elapsed:
        hold._confirmed = sent


def _post(
    hold: BaseHold, action: str, kind: type, body: Mapping[str, object], patience: float
) -> Call[Answer]:
    if not hold._token:
        raise Unreachable("Dibs does not know of this run.")
    path = f"{hold._path}/{action}"
    try:
        answer = yield from request(
            hold._api, "POST", path, body, token=hold._token, patience=patience, expects=kind
        )
    except Refused as refusal:
        if refusal.code != Code.CLAIM_LOST:
            raise
        hold._refused = True
        raise ClaimLost(str(refusal)) from None
    return answer
