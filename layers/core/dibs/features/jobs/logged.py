"""What a change to a job or a check adds to the event log. Pure."""

from collections.abc import Iterator
from datetime import datetime

from dibs.features.jobs.rules import Job
from dibs.features.jobs.wording import when
from dibs.model.events import DIBS, Actor, Kind, LoggedEvent
from dibs.model.jobs import Run, RunStatus


def events_between(old: Job, new: Job, kind: Kind) -> Iterator[LoggedEvent]:
    def event(action: str, run: Run, at: datetime, *more: str | None) -> LoggedEvent:
        actor = Actor(run.actor, run.key_id) if run.key_id else DIBS
        detail = "; ".join(filter(None, [f"window {when(run.window_start)}", *more]))
        return actor.event(
            action, kind, new.name, at, detail, cause=run.id, attempt_id=run.id, host=run.host
        )

    for run in new.holders:
        if old.find(run.id) or not run.started_at:
            continue
        if run.by_hand:
            yield event("job.rerun", run, run.started_at)
        elif old.terms and new.terms and not old.terms.has_windows_of(new.terms):
            change = f"from {old.terms.describe()} to {new.terms.describe()}"
            yield event("job.schedule", run, run.started_at, change)
    for run in new.ended_since(old):
        if run.finished_at and run.status is not RunStatus.SUCCEEDED:
            stop = run.stopped_by and f"stopped by {run.stopped_by}"
            yield event(f"run.{run.status}", run, run.finished_at, stop, run.error)
