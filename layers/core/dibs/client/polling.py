"""Waiting between requests, and not inside them. No I/O."""

from collections.abc import Mapping
from typing import Any, TypeVar, cast

from dibs.client.api import THROTTLED, Api, request
from dibs.client.errors import Refused, Unreachable
from dibs.client.steps import Call, Pause, Timer
from dibs.model.fields import POLL_AFTER

T = TypeVar("T")

# A waiter loses nothing by sitting out an outage, and may lose its place if it gives up.
LONGEST_OUTAGE = 600


class Poller:
    """Asks again and again, at the pace that Dibs sets, until `timer` runs out."""

    def __init__(self, api: Api, timer: Timer, *, has_answered: bool = False) -> None:
        self._api, self.timer = api, timer
        self._has_answered = has_answered
        self._next: Timer | None = Timer(0)

    @property
    def may_ask_again(self) -> bool:
        return self._next is not None and self.timer.left > 0

    def ask(
        self, kind: type[T], method: str, path: str, body: Any = None, **options: Any
    ) -> Call[T]:
        if self._next and (pause := min(self._next.left, self.timer.left)):
            yield Pause(pause)
        options["query"] = {**options.get("query", {}), "waited": round(self.timer.elapsed, 1)}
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
        # Half of it at least, so that a slow or throttled Dibs is not asked again at once.
        seconds = pause and max(float(pause) - sent.elapsed, float(pause) / 2)
        self._next = Timer(seconds) if seconds else None
