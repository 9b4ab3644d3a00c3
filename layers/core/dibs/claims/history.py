"""Ended attempts. The last stays on its claim's row, and each older one has its own."""

from collections.abc import Iterable
from datetime import datetime
from itertools import islice
from typing import Generic, Protocol, TypeVar

from pynamodb.attributes import UnicodeAttribute

from dibs.claims.rows import Row
from dibs.claims.table import Table
from dibs.model.codec import decode, encode
from dibs.model.fields import Page, PageQuery


class _Identified(Protocol):
    id: str


A = TypeVar("A", bound=_Identified)


class HistoryRow(Row):
    """It never changes, so writing it twice is harmless."""

    kind = "history"
    attempt = UnicodeAttribute(null=True)


class History(Generic[A]):
    def __init__(self, table: Table, claim: Row, kind: type[A]) -> None:
        self._table, self._name, self._kind = table, claim.pk, kind

    def trim(self, ended: list[A], ended_before: int, keep_until: datetime | None = None) -> None:
        """Keep on the row only what this write ends, or else the last to end: writes cost by size.

        The rest is archived before it leaves the row, so that an id is always in one of the two.
        """
        kept = max(1, len(ended) - ended_before)
        for old in ended[kept:]:
            text = encode(old).decode()
            self._table.put(HistoryRow.named(self._name, old.id, attempt=text, ttl=keep_until))
        del ended[kept:]

    def find(self, attempt_id: str) -> A | None:
        row = self._table.read(HistoryRow.named(self._name, attempt_id))
        return decode(row.attempt, self._kind) if row.stored else None

    def page(self, on_row: Iterable[A | None], query: PageQuery) -> Page[A]:
        """Newest first."""
        after, limit = query.after, query.limit
        older = Row.sk < after if after else None
        rows = self._table.parts(HistoryRow, self._name, older, backwards=True, page_size=limit + 1)
        found = {each.id: each for each in on_row if each and (after is None or each.id < after)}
        found |= {row.sk: decode(row.attempt, self._kind) for row in islice(rows, limit + 1)}
        ids = sorted(found, reverse=True)
        return Page([found[i] for i in ids[:limit]], ids[limit - 1] if len(ids) > limit else None)
