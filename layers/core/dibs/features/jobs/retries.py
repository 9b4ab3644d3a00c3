"""When a window whose run failed may be tried again. Pure."""

from datetime import datetime, timedelta

from msgspec import Struct

from dibs.model.jobs import Run, RunStatus
from dibs.model.schedules import Schedule

_LONGEST_BACKOFF = timedelta(minutes=5)
# The next tick may be a minute away, and a minute late.
_COMES_WITHIN = timedelta(seconds=150)


class Retry(Struct, omit_defaults=True):
    after: Run
    """The run that failed. It counts as a setback only if the next try does not come."""
    is_late: bool = False

    @property
    def late_at(self) -> datetime | None:
        due = self.after.retry_at
        return due + _COMES_WITHIN if due and not self.is_late else None


def backoff(run: Run, schedule: Schedule) -> timedelta:
    """A dead run has been waited for already, and a short window has no room for long waits."""
    length = schedule.window_after(run.window_start) - run.window_start
    seconds = 0 if run.status is RunStatus.DEAD else 2 ** min(run.attempt, 9)
    return min(timedelta(seconds=seconds), length / 8, _LONGEST_BACKOFF)
