"""A job's account of its windows: which comes next, which are owed, and which have failed. Pure."""

from collections.abc import Iterator
from datetime import datetime

from msgspec import Struct

from dibs.model.durations import Duration
from dibs.model.jobs import Span, Window
from dibs.model.schedules import Schedule

SHOWN_WINDOWS = 30
_MOST_FAILED_SPANS = 20


class StoredWindow(Window, array_like=True):
    pass


class Windows(Struct, kw_only=True, omit_defaults=True):
    """Spans are times, and so mean the same whatever becomes of the job's terms."""

    next: datetime | None = None
    """The first that has neither run nor been missed."""
    recent: list[StoredWindow] = []
    owed: list[Span] = []
    failed: list[Span] = []
    unlisted_before: datetime | None = None
    """The end of the last failed span for which there was no room."""
    kept_for: Duration | None = None
    """The last `catch_up` that was set. Older windows are neither owed nor failed."""
    paused_before: datetime | None = None
    """The first window after a pause."""

    @property
    def failed_until(self) -> datetime | None:
        return self.failed[-1].end if self.failed else self.unlisted_before

    def forget_old(self, schedule: Schedule, now: datetime) -> None:
        if self.kept_for:
            self.owed = _from(self.owed, schedule, now - self.kept_for)
            self.failed = _from(self.failed, schedule, now - self.kept_for)
            if self.unlisted_before and self.unlisted_before <= now - self.kept_for:
                self.unlisted_before = None

    def owed_starts(self, schedule: Schedule, oldest: datetime) -> Iterator[datetime]:
        """Only of windows that are owed whole, so that no time is run twice on two schedules."""
        for span in self.owed:
            window = schedule.window_from(max(span.start, oldest))
            while (following := schedule.window_after(window)) <= span.end:
                yield window
                window = following

    def owe(self, missed: Span) -> None:
        self.owed = _with(self.owed, missed)

    def take(self, window: Span) -> None:
        self.owed = _without(self.owed, window)

    def fail(self, window: Span) -> None:
        self.failed = _with(self.failed, window)
        if len(self.failed) > _MOST_FAILED_SPANS:
            self.unlisted_before = max(filter(None, [self.failed.pop(0).end, self.unlisted_before]))

    def succeed(self, window: Span) -> None:
        self.failed = _without(self.failed, window)

    def drop(self) -> None:
        self.owed, self.failed, self.unlisted_before = [], [], None

    def find(self, start: datetime) -> StoredWindow | None:
        return next((each for each in self.recent if each.start == start), None)

    def note(self, window: StoredWindow) -> None:
        others = (each for each in self.recent if each.start != window.start)
        self.recent = sorted([*others, window], key=lambda each: each.start)[-SHOWN_WINDOWS:]

    def rename(self, old: datetime, new: datetime) -> None:
        if found := self.find(old):
            self.recent.remove(found)
            self.note(StoredWindow(new, found.status, found.seconds, found.reason))


def _from(spans: list[Span], schedule: Schedule, oldest: datetime) -> list[Span]:
    cut = (Span(schedule.window_from(oldest), e.end) if e.start < oldest else e for e in spans)
    return [each for each in cut if each.start < each.end]


def _with(spans: list[Span], added: Span) -> list[Span]:
    merged: list[Span] = []
    for each in sorted([*spans, added], key=lambda span: span.start):
        if merged and each.start <= merged[-1].end:
            merged[-1] = Span(merged[-1].start, max(merged[-1].end, each.end))
        else:
            merged.append(each)
    return merged


def _without(spans: list[Span], window: Span) -> list[Span]:
    around = (
        part
        for each in spans
        for part in (
            Span(each.start, min(each.end, window.start)),
            Span(max(each.start, window.end), each.end),
        )
    )
    return [each for each in around if each.start < each.end]
