"""How a job is stored. Its row outlives a delete, so that no window can run again."""

from collections.abc import Iterable
from functools import cache
from typing import ClassVar, Self

from pynamodb.attributes import UnicodeAttribute

from dibs.claims.events import run_events
from dibs.claims.rows import ClaimRow, FastPath
from dibs.config.schema import Config
from dibs.features.jobs.conditions import alerts_between
from dibs.features.jobs.effects import StartJob, StartScheduled, starts_between
from dibs.features.jobs.format1 import replay
from dibs.features.jobs.format2 import upgrade_job
from dibs.features.jobs.logged import events_between
from dibs.features.jobs.requests import WindowRequest
from dibs.features.jobs.rules import Job
from dibs.model.effects import Effect, to_log
from dibs.model.events import Kind
from dibs.model.ids import digest
from dibs.model.jobs import HISTORY_KEPT_FOR, Run
from dibs.model.schedules import Schedule
from dibs.store.expressions import Arguments, parameter
from dibs.store.rows import Instant, Item


class JobRow(ClaimRow[Job]):
    kind = "job"
    state_type, request_type, attempt_type = Job, WindowRequest, Run
    attempt_noun, attempts_path = "run", "/v1/jobs/{}/runs"
    history_kept_for = HISTORY_KEPT_FOR
    start_effect: ClassVar[type[StartScheduled]] = StartJob

    next_window = Instant(null=True)
    schedule = UnicodeAttribute(null=True)

    @classmethod
    def fast_path(cls, request: WindowRequest) -> tuple[FastPath, Arguments]:
        windows = {"window": request.window, "next_window": request.next_window}
        offered = _fast_path(bool(request.terms.catch_up))
        return offered, {**windows, "schedule": _mark_of(request.terms)}

    def copy_for_fast_path(self, state: Job) -> None:
        # After a change of schedule, the next window may be one that has had its run.
        runs, following = filter(None, [state.running, state.latest]), state.windows.next
        is_clear = following and all(each.window_start < following for each in runs)
        is_behind = state.paused or state.windows.owed or state.retry or state.ping_deadline
        self.next_window = following if is_clear and not is_behind else None
        self.schedule = _mark_of(state.terms) if state.terms else None

    def effects(self, old: Self, config: Config) -> Iterable[Effect]:
        before, after = old.load(), self.load()
        yield from alerts_between(before, after, self.kind)
        yield from starts_between(before, after, self.start_effect)
        yield from to_log(events_between(before, after, Kind(self.kind)))
        if self.kind == JobRow.kind:  # A check's run would pass for that of a job with its name.
            yield from run_events(before, after, config)

    @classmethod
    def upgrade(cls, item: Item) -> Item:
        return upgrade_job(super().upgrade(item))

    @classmethod
    def from_format1(cls, item: Item) -> Item:
        return cls.replayed(item, replay)


@cache
def _fast_path(catches_up: bool) -> FastPath:
    """Take the job's first window, or the very next one of the same schedule."""
    window, following = parameter("window", Instant()), parameter("next_window", Instant())
    schedule = parameter("schedule", JobRow.schedule)
    is_next = (JobRow.next_window == window) & (JobRow.schedule == schedule)
    # With `catch_up`, the window of a run that died may have a retry coming first.
    is_vacant = JobRow.has_fewer_holders_than(1) if catches_up else JobRow.is_vacant()
    copies = [JobRow.next_window.set(following), JobRow.schedule.set(schedule)]
    return FastPath(is_vacant & (JobRow.pk.does_not_exist() | is_next), copies)


def _mark_of(schedule: Schedule) -> str:
    return digest(schedule.describe())[:8]
