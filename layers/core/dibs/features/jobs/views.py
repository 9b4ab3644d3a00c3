"""Jobs and checks as the API shows them. Those of dibs.toml are shown before their first run."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial

from dibs.claims import listing, replies
from dibs.config.jobs import ConfiguredJob, Scheduled
from dibs.features.jobs.rows import JobRow
from dibs.features.jobs.rules import Job
from dibs.features.jobs.scheduler import following
from dibs.model.fields import PageQuery
from dibs.model.jobs import JobView, RunStatus, Window
from dibs.model.listing import ListQuery
from dibs.model.problems import UnreadableRow
from dibs.runtime.http.routing import Reply
from dibs.runtime.keys.grants import Grant
from dibs.runtime.keys.names import with_actor
from dibs.runtime.services import Services

Configured = Mapping[str, Scheduled]


def view_of(services: Services, job: Job, configured: Configured) -> JobView | None:
    now, named = services.clock.now(), partial(with_actor, services.table)
    entry, windows = configured.get(job.name), job.windows
    if entry:
        following(services, entry)(job, now)
    if not (job.terms and windows.next):
        return None
    windows.forget_old(job.terms, now)
    has_stopped = bool(windows.recent) and windows.recent[-1].status is RunStatus.MISSED
    running = job.running or (job.pinged if job.ping_deadline else None)
    starts = (
        run.started_at or (run.finished_at if run.pinged else None)
        for run in filter(None, [running, job.latest, *job.ended])
    )
    return JobView(
        job.name,
        job.terms,
        running and named(running),
        named(job.ended[0]) if job.ended else None,
        windows.next,
        [Window(each.start, each.status, each.seconds, each.reason) for each in windows.recent],
        is_configured=bool(entry and entry.url),
        is_declared=bool(entry and not entry.url),
        timeout=entry.timeout if isinstance(entry, ConfiguredJob) else None,
        is_overdue=job.is_overdue(now) or (has_stopped and not job.paused),
        paused=job.paused and named(job.paused),
        owed=windows.owed,
        current_window=job.terms.window_at(now),
        last_ran_at=max(filter(None, starts), default=None),
        failed=windows.failed,
    )


def one(services: Services, row: JobRow, configured: Configured) -> Reply:
    if view := view_of(services, services.table.read(row).load(), configured):
        return Reply(200, view)
    raise replies.unknown(row)


def page(
    services: Services, kind: type[JobRow], configured: Configured, query: ListQuery, grant: Grant
) -> Reply:
    def views_of(names: list[str]) -> dict[str, JobView]:
        views = []
        for row in services.table.read_many([*map(kind.named, names)], or_blank=True):
            with suppress(UnreadableRow):
                # Read alone, one that is unreadable cannot pass for a job that has yet to run.
                job = (row if row.stored else services.table.read(row)).load()
                views.append(view_of(services, job, configured))
        return {view.job: view for view in views if view}

    return listing.page(services.table, kind, query, views_of, grant, also=configured)


def runs(services: Services, row: JobRow, configured: Configured, query: PageQuery) -> Reply:
    return replies.attempts(services, row, query, is_known=row.name in configured)
