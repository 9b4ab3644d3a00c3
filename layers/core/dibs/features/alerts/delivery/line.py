"""Whose turn it is, of all the keys for which a channel is owed something."""

import heapq
from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from typing import NamedTuple

from dibs.features.alerts.delivery import places
from dibs.features.alerts.delivery.pacing import Pace, tier_of
from dibs.features.alerts.delivery.places import SET_ASIDE, WAITING, rank_for, start_of
from dibs.features.alerts.delivery.rows import DeliveryRow
from dibs.model.alerts import Severity
from dibs.store.table import Table

LARGEST_DIGEST = 500
_AT_ONCE = 8
_END = start_of(SET_ASIDE + 1)


class Entry(NamedTuple):
    place: int
    key: str


class Turn(NamedTuple):
    entries: list[Entry]
    is_digest: bool = False
    comes_at: datetime | None = None
    """If it is nobody's turn yet: when it will be."""


class Line:
    """The index may lag, so rows that the sender has just seen count as it saw them."""

    def __init__(self, table: Table, channel: str) -> None:
        self._table, self._partition = table, DeliveryRow.named(channel).pk
        self.seen: dict[str, int | None] = {}

    def first(self, count: int, lowest: int = 0, end: int = _END) -> list[Entry]:
        return list(islice(self._entries(lowest, end, count, backwards=False), count))

    def waiting(self, count: int, lowest: int = 0) -> list[Entry]:
        return self.first(count, lowest, start_of(WAITING + 1))

    def has_failures(self) -> bool:
        ranks = [*(rank_for(each, has_failed=True) for each in Severity), SET_ASIDE]
        return any(self.first(1, start_of(rank), start_of(rank + 1)) for rank in ranks)

    def next_turn(self, pace: Pace, now: datetime, *, digests: bool) -> Turn:
        if pace.has_second_try and (entries := self._second_try(pace)):
            return Turn(entries)
        # A chat takes one message at a time, and so does a channel that has been failing.
        at_once = 1 if digests or pace.failures else _AT_ONCE
        most = pace.largest_digest or LARGEST_DIGEST if digests else at_once
        rank, times = WAITING + 1, []
        while rank <= SET_ASIDE and (entries := self.first(most, start_of(rank))):
            if (severity := places.severity_of(entries[0].place)) is None:
                starts = {
                    e: max(places.time_of(e.place), pace.paused_until or now) for e in entries
                }
                if due := [each for each, at in starts.items() if at <= now]:
                    return Turn(due[:at_once])
                times.append(starts[entries[0]])
                break
            is_digest = digests and severity is not Severity.P0
            last = (
                max(e for e in Severity if tier_of(e) is tier_of(severity)) if digests else severity
            )
            rank = rank_for(last) + 2
            if (opens_at := pace.opens_at(tier_of(severity), now)) <= now:
                peers = [each for each in entries if each.place < start_of(rank)]
                return Turn(peers if is_digest else peers[:at_once], is_digest)
            times.append(opens_at)
        return Turn([], comes_at=min(times, default=None))

    def _second_try(self, pace: Pace) -> list[Entry]:
        """A message that may show the channel to work. The severities take turns."""

        def one_of_each(*, has_failed: bool) -> Iterator[Entry]:
            for rank in (rank_for(each, has_failed=has_failed) for each in Severity):
                entries = self._entries(start_of(rank), start_of(rank + 1), 1, not has_failed)
                yield from islice(entries, 1)

        others = list(one_of_each(has_failed=False)) or [
            each
            for each in one_of_each(has_failed=True)
            if pace.tried_at and places.time_of(each.place) < pace.tried_at
        ]
        return [others[pace.failures % len(others)]] if others else []

    def _entries(self, lowest: int, end: int, page_size: int, backwards: bool) -> Iterator[Entry]:
        where = DeliveryRow.place.between(lowest, end - 1)
        items = self._table.index_entries(
            "firing", self._partition, where, page_size=page_size + 1, backwards=backwards
        )
        indexed = (Entry(int(each["until"]["N"]), each["sk"]["S"]) for each in items)
        seen = (
            Entry(p, key) for key, p in self.seen.items() if p is not None and lowest <= p < end
        )
        unseen = (each for each in indexed if each.key not in self.seen)
        return heapq.merge(unseen, sorted(seen, reverse=backwards), reverse=backwards)
