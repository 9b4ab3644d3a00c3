"""Starts what dibs.toml schedules, and watches every job for silence and missed windows."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from itertools import compress
from typing import cast
from urllib.parse import urlsplit

from dibs.claims import engine
from dibs.config.jobs import Scheduled
from dibs.config.schema import Config
from dibs.features.jobs import actions, pings
from dibs.features.jobs.effects import StartScheduled
from dibs.features.jobs.requests import Starter, request_for
from dibs.features.jobs.rows import JobRow
from dibs.features.jobs.rules import Job
from dibs.model.claims import Finish, Heartbeat, Result
from dibs.model.effects import DeliveryFailed
from dibs.model.jobs import Run
from dibs.model.problems import StoreUnreachable
from dibs.runtime.services import Services
from dibs.system import web
from dibs.system.telemetry import log_fault

# A job may answer when it is done, so it gets most of the time that `deliver` has.
_ANSWER_DEADLINE = 25
_PUSH_IS_SEEN_WITHIN = timedelta(minutes=3)


def send_start(
    services: Services, target: Scheduled, effect: StartScheduled, event: str, data: object
) -> web.Answer:
    clock, receiver = services.clock, cast(web.Receiver, target)
    return web.send_webhook(clock, receiver, effect.id, event, data, clock.now(), _ANSWER_DEADLINE)


def following(services: Services, configured: Scheduled) -> engine.Rule[Job, None]:
    """Take up new or changed terms. A nightly job that is pushed at noon waits for the night."""
    starter = Starter.TICK if configured.url else Starter.DECLARED
    pushes = services.settings.config.pushes if starter is Starter.DECLARED else []

    def rule(job: Job, now: datetime) -> None:
        if (job.terms, job.starter) != (configured.terms, starter):
            pushed_at = max(pushes[-1].at, now - _PUSH_IS_SEEN_WITHIN) if pushes else now
            job.watch(now)
            job.adopt(configured.terms, starter, configured.window_after(min(pushed_at, now)))

    return rule


def raise_for_failed(jobs: list[str]) -> None:
    if jobs:
        raise StoreUnreachable(f"The table failed the tick of {', '.join(jobs)}")


def _start_if_due(
    services: Services, row: JobRow, terms: Scheduled, scheduled_at: datetime
) -> None:
    job, now, window = row.load(), services.clock.now(), terms.window_at(scheduled_at)
    last, owed = job.running or job.latest, job.oldest_to_run(terms, now)
    is_timely = scheduled_at < window + terms.missed_after
    is_retry = (last and last.window_start == window) or (job.retry and terms.catch_up)
    ask = partial(request_for, row.name, terms, scheduled_at, now, Starter.TICK)
    is_due = terms.url and (is_timely or is_retry or (owed and owed <= window))
    if is_due and not job.admit(ask(), now):  # The rules are tried on this copy first.
        actions.claim(services, row, ask())
    else:
        engine.change(services, row, following(services, terms))


@dataclass(frozen=True)
class Scheduler:
    """Serves one section of dibs.toml."""

    row: type[JobRow]
    section: Callable[[Config], Mapping[str, Scheduled]]

    def tick(self, services: Services, scheduled_at: datetime) -> None:
        raise_for_failed(self.start_due(services, scheduled_at))

    def start_due(
        self, services: Services, scheduled_at: datetime, only: str | None = None
    ) -> list[str]:
        """Claim each window that is due. It returns the jobs that the table failed, twice."""
        configured = self.section(services.settings.config)
        names = [name for name in configured if only in (None, name)]

        def has_failed(row: JobRow) -> bool:
            try:
                _start_if_due(services, row, configured[row.name], scheduled_at)
            except StoreUnreachable:
                log_fault("tick failed", job=row.name)
                return True
            return False

        for _ in range(2):
            with suppress(StoreUnreachable):
                # One read spares a refused write for every job that has had its window.
                rows = services.table.read_many([*map(self.row.named, names)], or_blank=True)
                names = list(compress(names, services.clock.concurrently(has_failed, rows)))
        return names

    def trigger(
        self,
        services: Services,
        effect: StartScheduled,
        event: str,
        describe: Callable[[Run], object],
        held_until: datetime | None = None,
        on_failure: Callable[[DeliveryFailed], None] = lambda _failure: None,
    ) -> web.Answer | None:
        """Send a run's webhook, and never twice unless that is safe. None if it has no answer."""
        row, now = self.row.named(effect.name), services.clock.now()
        target = self.section(services.settings.credentials).get(effect.name)
        if not (target and target.url):
            raise DeliveryFailed("is no longer in dibs.toml")
        until = max(now + services.settings.config.claims.dead_after, held_until or now)

        def hand_over(job: Job, _now: datetime) -> Run | None:
            run = job.holder(effect.run_id)
            if run is None or run.heartbeat_at == now:  # The second is this write, resent.
                return run
            if not target.idempotent and (run.heartbeat_at or job.has_lapsed(run, now)):
                return None
            job.renew(run, Heartbeat(), now, until)
            return run

        # The handover is written first, so that after a crash or in a second copy it is found.
        run = engine.apply(services, row, hand_over)
        if run is None:
            return None
        try:
            return send_start(services, target, effect, event, describe(run))
        except DeliveryFailed as failure:
            host = urlsplit(str(target.url)).hostname  # The rest may be secret.
            failure.cause = f"at {host} {failure}"
            on_failure(failure)
            self._recover(services, effect, run, failure, is_idempotent=target.idempotent)
            return None

    def fail(self, services: Services, effect: StartScheduled, cause: str) -> None:
        def note(run: Run) -> None:
            run.reason = f"its URL {cause}"

        report = Finish(status=Result.FAILED, error=f"Its URL {cause}. Check it, and dibs.toml.")
        engine.finish(services, self.row.named(effect.name), effect.run_id, report, note)

    def _recover(
        self,
        services: Services,
        effect: StartScheduled,
        run: Run,
        failure: DeliveryFailed,
        *,
        is_idempotent: bool,
    ) -> None:
        assert run.started_at
        if failure.unanswered:
            return  # It may be running. It will report, or else go silent.
        give_up_at = run.started_at + services.settings.config.claims.start_within
        if (failure.untouched or is_idempotent) and services.clock.now() < give_up_at:

            def take_back(job: Job, _now: datetime) -> None:
                if (holder := job.holder(run.id)) and holder.heartbeat_at == run.heartbeat_at:
                    holder.heartbeat_at, holder.phase = None, f"Its URL {failure}"

            engine.apply(services, self.row.named(effect.name), take_back)
            raise failure
        self.fail(services, effect, str(failure))

    def sweep(self, services: Services, row: JobRow) -> None:
        configured = self.section(services.settings.config).get(row.name)

        def watch_schedule(job: Job, now: datetime) -> None:
            if configured:
                following(services, configured)(job, now)
            elif job.starter.is_configured and job.terms:
                job.retire(now)
            pings.watch(job, now)
            job.watch(now)

        for run in engine.expire(services, row, watch_schedule).unconfirmed:
            services.outbox.send(row.start_effect.of(run))
