"""The work that follows from a change to a job. Pure."""

from collections.abc import Iterator
from datetime import datetime
from typing import Self

from dibs.features.jobs.requests import Starter
from dibs.features.jobs.rules import Job
from dibs.model.effects import Effect
from dibs.model.jobs import Run


class StartScheduled(Effect, kw_only=True):
    name: str
    run_id: str

    @classmethod
    def of(cls, run: Run) -> Self:
        return cls(id=f"run-{run.id}", name=run.job, run_id=run.id)

    @property
    def group(self) -> str:
        return f"{self.tag()} {self.name}"

    def describe(self) -> str:
        return f"start {self.name}"


class StartJob(StartScheduled, kw_only=True, tag="StartJob"):
    pass


class StartUnclaimed(StartScheduled, kw_only=True, tag="StartUnclaimed"):
    """An idempotent job's window, which could not be claimed because the table was down."""

    window: datetime


class CatchUp(Effect, kw_only=True, tag="CatchUp"):
    """Starts the next window that is owed. One a tick would never catch up with a minutely job."""

    name: str

    @property
    def group(self) -> str:
        return f"{self.tag()} {self.name}"

    def describe(self) -> str:
        return f"catch up on {self.name}"


def starts_between(old: Job, new: Job, start: type[StartScheduled]) -> Iterator[Effect]:
    yield from (start.of(run) for run in new.unconfirmed if not old.find(run.id))
    last = new.find(old.running.id) if old.running and not new.running else None
    if last and last.finished_at and new.terms and new.starter is Starter.TICK and not new.retry:
        following = new.oldest_to_run(new.terms, last.finished_at)
        if following and following <= last.finished_at:
            yield CatchUp(id=f"catch-up-{last.id}", name=new.name)
