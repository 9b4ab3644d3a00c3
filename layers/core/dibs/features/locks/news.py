"""Keeps a hold's long `phase` and `logs_url` off its lock's row, which 100 holders share."""

from datetime import datetime, timedelta

from msgspec import structs
from pynamodb.attributes import UnicodeAttribute

from dibs.model.claims import Heartbeat
from dibs.model.locks import LockHold
from dibs.store.rows import Row
from dibs.store.table import Table

_LARGEST_ON_ROW = 64
# It stands on the lock's row, and in the history, for a text that is on a `NewsRow`.
_MOVED = "\0"
# From the last report, so it must cover the rest of the hold as well as its time in the history.
_KEPT_FOR = timedelta(days=365)


class NewsRow(Row):
    """Named for its lock and its hold."""

    kind = "news"
    phase = UnicodeAttribute(null=True)
    logs_url = UnicodeAttribute(null=True)


def for_lock_row(beat: Heartbeat) -> Heartbeat:
    return structs.replace(beat, **dict.fromkeys(_long_parts(beat), _MOVED))


def keep(table: Table, lock: str, hold_id: str, beat: Heartbeat, now: datetime) -> None:
    """Store what `for_lock_row` leaves out."""
    if actions := [getattr(NewsRow, name).set(text) for name, text in _long_parts(beat).items()]:
        table.update(NewsRow.named(lock, hold_id), [*actions, Row.ttl.set(now + _KEPT_FOR)], None)


def restored(table: Table, holds: list[LockHold]) -> list[LockHold]:
    wanted = [NewsRow.named(each.lock, each.id) for each in holds if _moved_parts(each)]
    rows = {row.sk: row for row in table.read_many(wanted)}
    return [
        structs.replace(each, **{name: getattr(rows[each.id], name) for name in _moved_parts(each)})
        for each in holds
    ]


def _long_parts(beat: Heartbeat) -> dict[str, str]:
    parts = structs.asdict(beat).items()
    return {name: text for name, text in parts if text and len(text.encode()) > _LARGEST_ON_ROW}


def _moved_parts(hold: LockHold) -> list[str]:
    return [name for name in Heartbeat.__struct_fields__ if getattr(hold, name) == _MOVED]
