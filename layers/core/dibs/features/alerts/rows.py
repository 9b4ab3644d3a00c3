"""How a key is stored."""

from collections.abc import Iterator
from datetime import datetime
from functools import cache
from typing import Any, Self

from pynamodb.attributes import BooleanAttribute, UnicodeAttribute, UnicodeSetAttribute
from pynamodb.expressions.operand import Path, Value

from dibs.config.schema import Config
from dibs.features.alerts.effects import notifications, rechecks
from dibs.features.alerts.events import Event
from dibs.features.alerts.logged import events_between
from dibs.features.alerts.rules import (
    KEPT_FOR,
    TIMELINE_LENGTH,
    Key,
    Moment,
    mark_of,
    repeat_mark_of,
)
from dibs.model.alerts import RESEND_AFTER, Happening
from dibs.model.codec import decode, encode
from dibs.model.effects import Effect, to_log
from dibs.model.verify import is_verify_key
from dibs.store.expressions import Statement, parameter
from dibs.store.rows import Count, Instant, Item, Json, Row, Strings, reading
from dibs.store.table import Table, Written

_AS_THEY_ARE = tuple(n for n in Key.__struct_fields__ if n not in ("timeline", "repeat_marks"))
_REPLACED = (*_AS_THEY_ARE, "event_id", "severity", "ended_at", "ttl")


class AlertRow(Row):
    """The fields of `Key`, each an attribute, so that a write can set them without a read."""

    kind = "alert"
    current_format = 2

    event = Json(Event, null=True)
    resolve = Json(Event, null=True)
    ack = Json(Event, null=True)
    began = Json(Moment, null=True)
    changed_at = Instant(null=True)
    until = Instant(null=True)
    has_expired = BooleanAttribute(null=True)
    window_ends = Instant(null=True)
    starts_at = Instant(null=True)
    suppressed = Count(default=0)
    repeats = Count(default=0)
    accepted_repeats = Count(default=0)
    repeated_at = Instant(null=True)
    timeline = Strings(null=True)
    repeat_marks = Strings(null=True)
    """Only `count_repeat` changes it."""

    # Copies, for conditions and for the `firing` index.
    event_id = UnicodeAttribute(null=True)
    severity = UnicodeAttribute(null=True)
    marks = UnicodeSetAttribute(null=True)
    ended_at = Instant(null=True)

    queued_id = UnicodeAttribute(null=True)
    """The newest event that the sweep has seen to be delivered or queued."""

    @classmethod
    def upgrade(cls, item: Item) -> Item:
        if "owed" in item:  # Some channels were missed, so the next repeat must be sent.
            item = item | {"window_ends": item["changed_at"]}
        if "event_id" in item and "due_at" not in item:  # The sweep has seen to it already.
            item = item | {"queued_id": item["event_id"]}
        return item

    @property
    def listed(self) -> bool:
        return self.event is not None and not is_verify_key(self.name)

    @property
    def newest(self) -> Event | None:
        return self.resolve or max(
            filter(None, [self.ack, self.event]), key=lambda e: e.at, default=None
        )

    def load(self) -> Key:
        with reading(self.pk):
            timeline = [decode(each, Moment) for each in self.timeline or ()]
        fields = {name: getattr(self, name) for name in _AS_THEY_ARE}
        return Key(timeline=timeline, repeat_marks=self.repeat_marks or [], **fields)

    def store(self, key: Key) -> None:
        for name in _AS_THEY_ARE:
            setattr(self, name, getattr(key, name))
        kept = key.timeline[-TIMELINE_LENGTH:]
        self.timeline = [encode(each).decode() for each in kept]
        self.marks = {each.mark for each in kept} or None
        if key.event:
            self.event_id, self.severity = key.event.id, key.event.alert.severity.value
        ends = (
            [key.starts_at, key.resolve and key.resolve.ends_at] if key.is_ended_by_source else []
        )
        self.ended_at = max((each for each in ends if isinstance(each, datetime)), default=None)
        lasts_until = (key.window_until, key.changed_at, key.repeated_at)
        self.ttl = key.changed_at and max(filter(None, lasts_until)) + KEPT_FOR

    def effects(self, old: Self, config: Config) -> Iterator[Effect]:
        pairs = ((old.event, self.event), (old.ack, self.ack), (old.resolve, self.resolve))
        news = [
            after for before, after in pairs if after and not (before and before.id == after.id)
        ]
        for event in news:
            yield from notifications(event, config)
        rules = config.inhibit.values() if news and old.event else ()
        if any(rule.source.takes(old.event.alert) for rule in rules):
            yield from rechecks(news[-1].id, config)
        yield from to_log(events_between(old.load(), self.load(), self.name))

    def next_due(self) -> datetime | None:
        newest = self.newest
        if newest and newest.id != self.queued_id:
            return newest.at + RESEND_AFTER
        return None if self.has_expired else self.until


def raise_anew(table: Table, event: Event, now: datetime) -> Written[AlertRow]:
    """Fast path: open a key that does not fire, in one write. If refused, the rules decide."""
    key, expected = Key(), AlertRow.named(event.alert.key)
    key.open(event, Happening.RAISED)
    expected.store(key)
    stored = {n: v for n in _REPLACED if (v := getattr(expected, n)) is not None}
    arguments = stored | {
        "timeline": expected.timeline,
        "marks": expected.marks,
        "closed_by": min(now, event.at),
        "at": event.at,
        "source_start": event.starts_at,
        "mark": mark_of(event),
        "repeat_mark": repeat_mark_of(event),
    }
    return table.fast_write(expected, _raising(bool(event.starts_at), *stored), arguments)


@cache
def _raising(has_start: bool, *stored: str) -> Statement:
    closed_by, at, began = (parameter(n, Instant()) for n in ("closed_by", "at", "source_start"))
    mark, repeat_mark = (parameter(n, UnicodeAttribute()) for n in ("mark", "repeat_mark"))
    when = (
        (AlertRow.until.does_not_exist() | (AlertRow.until <= closed_by))
        & (AlertRow.changed_at.does_not_exist() | (AlertRow.changed_at <= at))
        & ~Path("marks").contains(mark)
        & ~AlertRow.repeat_marks.contains(repeat_mark)
        & Path(f"timeline[{2 * TIMELINE_LENGTH}]").does_not_exist()  # The sweep keeps it shorter.
    )
    if has_start:
        when &= AlertRow.ended_at.does_not_exist() | (AlertRow.ended_at < began)
    replaced = ((name, getattr(AlertRow, name)) for name in _REPLACED)
    actions = [
        *(each.set(parameter(n, each)) if n in stored else each.remove() for n, each in replaced),
        AlertRow.timeline.set((AlertRow.timeline | []).append(parameter("timeline", Strings()))),
        AlertRow.marks.add(parameter("marks", AlertRow.marks)),
    ]
    return Statement(actions, when)


def count_repeat(table: Table, row: AlertRow, event: Event) -> None:
    """In place, since a storm of repeats would keep each other's rewrites from landing."""
    if row.format != row.current_format:
        row = table.rewrite(row.copy(), row).row
    mark, known = repeat_mark_of(event), row.repeat_marks or []
    marks: Any = (AlertRow.repeat_marks | []).append(Value([mark], AlertRow.repeat_marks))
    if len(known) >= 2 * TIMELINE_LENGTH:  # Seldom, since it may drop a simultaneous repeat's mark.
        marks = [*known, mark][-TIMELINE_LENGTH:]
    actions = [
        AlertRow.suppressed.add(1),
        AlertRow.repeats.add(1),
        AlertRow.repeated_at.set(max(event.at, row.repeated_at or event.at)),
        AlertRow.repeat_marks.set(marks),
    ]
    if event.lapse_after:
        heard_at = max(event.at, row.repeated_at or event.at)
        ttl = max(heard_at + KEPT_FOR, row.ttl)
        actions += [AlertRow.until.set(heard_at + event.lapse_after), AlertRow.ttl.set(ttl)]
    if event.starts_at and not (row.starts_at and event.starts_at <= row.starts_at):
        actions.append(AlertRow.starts_at.set(event.starts_at))
    same_window = (AlertRow.event_id == row.event_id) & AlertRow.until.exists()
    is_uncounted = ~AlertRow.repeat_marks.contains(Value(mark))
    newer = table.update(row, actions, same_window & is_uncounted).row
    if newer.event_id != row.event_id and newer.until and newer.repeats:  # It has been escalated.
        count_repeat(table, newer, event)
