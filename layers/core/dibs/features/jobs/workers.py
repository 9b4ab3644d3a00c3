"""The jobs of dibs.toml."""

from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial

from dibs.claims import engine
from dibs.claims.tokens import holder_details
from dibs.features.jobs.effects import CatchUp, StartJob, StartScheduled, StartUnclaimed
from dibs.features.jobs.rows import JobRow
from dibs.features.jobs.scheduler import Scheduler, raise_for_failed, send_start
from dibs.model.claims import Finish, Result
from dibs.model.ids import id_at
from dibs.model.jobs import Run, RunStatus
from dibs.model.problems import StoreUnreachable
from dibs.runtime.services import Services
from dibs.system.telemetry import record

_WILL_REPORT = 202
# This spans two ticks. The queue drops the second tick's copy of the start.
_START_OF_WINDOW = timedelta(minutes=2)


SCHEDULER = Scheduler(JobRow, lambda config: config.jobs)


def tick(services: Services, scheduled_at: datetime) -> None:
    failed = SCHEDULER.start_due(services, scheduled_at)
    for name, job in services.settings.config.jobs.items():
        fails_open = name in failed and job.idempotent and job.url
        window = job.window_at(scheduled_at) if fails_open else None
        if window and scheduled_at < window + _START_OF_WINDOW:
            run_id = id_at(window, f"unclaimed {name}")
            effect = StartUnclaimed(id=f"run-{run_id}", name=name, run_id=run_id, window=window)
            services.outbox.send(effect)
    raise_for_failed(failed)


def catch_up(services: Services, effect: CatchUp) -> None:
    """If the table fails this, the next tick does the same."""
    SCHEDULER.start_due(services, services.clock.now(), only=effect.name)


def start(services: Services, effect: StartJob) -> None:
    holding = holder_details(services, _path(effect))
    answer = SCHEDULER.trigger(services, effect, "job.start", lambda run: {"run": run, **holding})
    if answer and answer.status != _WILL_REPORT:
        done = Finish(status=Result.SUCCEEDED)
        engine.finish(services, JobRow.named(effect.name), effect.run_id, done)


def start_unclaimed(services: Services, effect: StartUnclaimed) -> None:
    """The table is asked once more, since it may be back, or have taken the write after all."""
    with suppress(StoreUnreachable):
        claim = partial(SCHEDULER.start_due, services, effect.window, only=effect.name)
        if not services.with_table_deadline(claim):
            return
    if (job := services.settings.credentials.jobs.get(effect.name)) and job.url:
        record("run.fail_open", job=effect.name, run_id=effect.run_id)
        run = Run(
            id=effect.run_id,
            job=effect.name,
            window_start=effect.window,
            status=RunStatus.RUNNING,
            fail_open=True,
        )
        data = {"run": run, **holder_details(services, _path(effect), effect.window)}
        send_start(services, job, effect, "job.start", data)


def _path(effect: StartScheduled) -> str:
    return JobRow.named(effect.name).path_of(effect.run_id)
