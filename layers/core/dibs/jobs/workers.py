"""The jobs of dibs.toml."""

from dibs.jobs import runs
from dibs.jobs.scheduler import Scheduler, StartScheduled
from dibs.jobs.store import JobRow
from dibs.keys.holders import holder_details
from dibs.model.claims import Finish, Result
from dibs.outbox.use import Performer, Use
from dibs.services import Services

_WILL_REPORT = 202


class StartJob(StartScheduled, kw_only=True):
    pass


_SCHEDULER = Scheduler(JobRow, lambda config: config.jobs, StartJob)


def _start(services: Services, effect: StartJob) -> None:
    holding = holder_details(services, f"/v1/jobs/{effect.name}/runs/{effect.run_id}")
    answer = _SCHEDULER.trigger(services, effect, "job.start", lambda run: {"run": run, **holding})
    if answer and answer.status != _WILL_REPORT:
        done = Finish(status=Result.SUCCEEDED)
        runs.finish(services, JobRow.named(effect.name), effect.run_id, done)


USE = Use(
    watchers=[_SCHEDULER.watcher],
    performers=[Performer(StartJob, _start, _SCHEDULER.fail)],
    ticks=[_SCHEDULER.tick],
)
