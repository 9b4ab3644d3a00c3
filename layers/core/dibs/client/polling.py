"""Waiting between requests, and not inside them. No I/O."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar, cast

from dibs.client.api import THROTTLED, Api, request
from dibs.client.errors import Refused, Unreachable
from dibs.client.steps import Call, Pause, Timer
from dibs.client.watching import Watch
from dibs.model.fields import POLL_AFTER, WATCH

T = TypeVar("T")

# A waiter loses nothing by sitting out an outage, and may lose its place if it gives up.
LONGEST_OUTAGE = 600
# Pauses stop during system sleep, so the time is checked in steps this short.
_STEP = 1
# However fast hints come, reads are this many seconds apart.
_SHORTEST_GAP = 0.1


class Poller:
    """Asks again and again, on a hint or at the pace that Dibs sets, until `timer` runs out."""

    def __init__(self, api: Api, timer: Timer, *, has_answered: bool = False) -> None:
        self._api, self.timer = api, timer
        self._has_answered = has_answered
        self._next: Timer | None = Timer(0)
        self._path, self._watch, self._gap = "", Watch(), Timer(0)

    @property
    def may_ask_again(self) -> bool:
        return self._next is not None and self.timer.left > 0

    def ask_within(self, seconds: float) -> None:
        if self._next and seconds < self._next.left:
            self._next = Timer(seconds)

    def pause(self, unless: Callable[[], bool] = lambda: False) -> Call[None]:
        """Wait until it is time to ask."""
        while self._next and (left := min(self._next.left, self.timer.left)) and not unless():
            if (yield from self._watch.pause(min(max(left, 0.001), _STEP), self.timer.left)):
                self._next = Timer(0)
                if gap := self._gap.left:
                    yield Pause(gap)

    def ask(
        self, kind: type[T], method: str, path: str, body: Any = None, **options: Any
    ) -> Call[T]:
        if path != self._path:
            self._path, self._watch = path, Watch()
        yield from self.pause()
        options["query"] = {
            **options.get("query", {}),
            "waited": round(self.timer.elapsed, 1),
            "watching": "true" if self._watch.is_open else None,
        }
        while True:
            # Until Dibs has answered once, silence may only mean that DIBS_URL is wrong.
            left = min(self.timer.left + self._api.patience, LONGEST_OUTAGE)
            patience = left if self._has_answered else None
            sent = Timer()
            try:
                answer = yield from request(
                    self._api, method, path, body, patience=patience, expects=kind, **options
                )
            except Unreachable as failure:
                if failure.status != THROTTLED or not self.timer.left:
                    raise
                self._has_answered = True
            except Refused as refusal:
                self._pace(refusal.headers, sent)
                raise
            else:
                self._pace(answer.headers, sent)
                return cast(T, answer.content)

    def _pace(self, headers: Mapping[str, str], sent: Timer) -> None:
        self._has_answered, pause = True, headers.get(POLL_AFTER)
        self._watch.url, self._gap = headers.get(WATCH), Timer(_SHORTEST_GAP - sent.elapsed)
        # Half of it at least, so that a slow or throttled Dibs is not asked again at once.
        seconds = pause and max(float(pause) - sent.elapsed, float(pause) / 2)
        self._next = Timer(seconds) if seconds else None
