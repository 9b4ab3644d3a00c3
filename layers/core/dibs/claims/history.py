"""Ended attempts. The last stays on its claim's row, and each older one has a row of its own."""

from datetime import datetime
from itertools import islice
from typing import Any

from pynamodb.attributes import UnicodeAttribute

from dibs.claims import format2
from dibs.claims.rows import ClaimRow, S
from dibs.claims.state import A, tag_of
from dibs.model.claims import Attempt
from dibs.model.codec import decode, encode
from dibs.model.fields import Page, PageQuery
from dibs.model.ids import nonce_of
from dibs.store.rows import Item, Row, reading
from dibs.store.table import Table


class HistoryRow(Row):
    """It never changes, so writing it twice is harmless."""

    kind = "history"
    current_format = 2

    attempt = UnicodeAttribute(null=True)
    fingerprint = UnicodeAttribute(null=True)

    @classmethod
    def upgrade(cls, item: Item) -> Item:
        return format2.upgrade_history(item)

    def load(self, kind: type[A]) -> A:
        with reading(f"{self.pk} with the sort key {self.sk}"):
            return decode(self.attempt, kind)


def archive(table: Table, row: ClaimRow[S], state: S, ended_before: int, now: datetime) -> None:
    """Keep on the row only what this write ends, or else the last to end: writes cost by size.

    An attempt is archived before it leaves its row, so a lookup never gets 404.
    """
    kept = max(1, len(state.ended) - ended_before)
    ttl = row.history_kept_for and now + row.history_kept_for
    for old in state.ended[kept:]:
        archived = HistoryRow.named(row.pk, old.id, attempt=encode(old).decode(), ttl=ttl)
        archived.fingerprint = state.recent.get(old.id) or None
        table.put(archived)
    del state.ended[kept:]
    on_row = {each.id for each in (*state.holders, *state.queue, *state.ended)}
    state.recent = {each: mark for each, mark in state.recent.items() if each in on_row}


def earlier_request(
    table: Table, row: ClaimRow[S], state: S, wanted: Attempt
) -> tuple[str, str] | None:
    """The id and fingerprint of a recent attempt that had this request's nonce."""
    if earlier_id := state.earlier_id(wanted):
        return earlier_id, state.recent[earlier_id]
    if tag_of(wanted.id) not in state.tags:
        return None
    most = 2 * state.remembered  # Ids are in the order of clocks, which differ a little.
    for each in islice(table.parts(HistoryRow, row.pk, backwards=True, page_size=most), most):
        if nonce_of(each.sk) == nonce_of(wanted.id):
            return each.sk, each.fingerprint or ""
    return None


def find(table: Table, row: ClaimRow[S], state: S, attempt_id: str) -> Any:
    """The attempt from the state or from the history, or None."""
    if attempt := state.find(attempt_id):
        return attempt
    archived = table.read(HistoryRow.named(row.pk, attempt_id))
    return archived.load(row.attempt_type) if archived.stored else None


def page(table: Table, row: ClaimRow[S], query: PageQuery) -> Page[Any]:
    """The attempts of a row that has been read, newest first."""
    state, after, limit = row.load(), query.after, query.limit
    on_row = (*state.holders, *state.queue, *state.ended)
    older = Row.sk < after if after else None
    archived = table.parts(HistoryRow, row.pk, older, backwards=True, page_size=limit + 1)
    found = {each.id: each for each in on_row if after is None or each.id < after}
    found |= {each.sk: each.load(row.attempt_type) for each in islice(archived, limit + 1)}
    ids = sorted(found, reverse=True)
    return Page([found[i] for i in ids[:limit]], ids[limit - 1] if len(ids) > limit else None)
