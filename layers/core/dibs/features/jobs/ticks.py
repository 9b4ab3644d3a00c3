"""A caller's tick: on which terms it asks for which window, and what would come of that."""

from datetime import datetime, timedelta
from itertools import islice

from msgspec import Struct, structs

from dibs.config.jobs import ConfiguredJob
from dibs.features.jobs.requests import Starter, WindowRequest, request_for
from dibs.features.jobs.reruns import FURTHEST_AHEAD, rerunning
from dibs.features.jobs.rows import JobRow
from dibs.model.codec import Invalid
from dibs.model.durations import Duration
from dibs.model.jobs import RunPreview, RunRequest, Terms
from dibs.model.problems import Problem
from dibs.model.schedules import Schedule
from dibs.model.verify import is_verify_name
from dibs.runtime.http.routing import Request
from dibs.runtime.services import Services

_FURTHEST_BEHIND = timedelta(days=3650)
_PREVIEWED = 5


class Declared(Struct):
    """What dibs.toml says of the job, for its caller. All None if it says nothing."""

    terms: Terms | None = None
    timeout: Duration | None = None
    warning: str | None = None


def read(services: Services, request: Request, body: RunRequest) -> tuple[WindowRequest, Declared]:
    name, now = request.path["job"], services.clock.now()
    scheduled_at = body.window or body.scheduled_at or now
    if name.startswith("dibs.") and not is_verify_name(name):
        raise Invalid("job", "must not start with `dibs.`, which Dibs's own jobs use")
    _check_time(body, scheduled_at, now)
    entry = services.settings.config.jobs.get(name)
    if not (entry or body.has_schedule):
        cause = f"or `cron` is required, since dibs.toml has no [jobs.{name}] to take them from"
        raise Invalid("every", cause)
    starter = Starter.DECLARED if entry else Starter.CALLER
    wanted = request_for(name, entry or body, scheduled_at, now, starter, request.idempotency_key)
    wanted.fingerprint = request.fingerprint(body, without=["host"])
    wanted.attempt = structs.replace(wanted.attempt, host=body.host, **request.grant.signature)
    wanted.backs_off, wanted.has_hosts_zone = body.back_off, bool(body.host_tz and not entry)
    if entry is None:
        return wanted, Declared()
    return wanted, Declared(entry.terms, entry.timeout, _disagreement(name, body, entry))


def preview(services: Services, request: Request, body: RunRequest) -> RunPreview:
    wanted, declared = read(services, request, body)
    row, now = services.table.read(JobRow.named(request.path["job"])), services.clock.now()
    job, terms = row.load(), wanted.terms
    if body.window:
        outcome = rerunning(services, row, wanted, body.window, again=body.again)(job, now)
    else:
        outcome = job.admit(wanted, now) or wanted.attempt
    owed = job.windows.owed_starts(terms, now - terms.catch_up) if terms.catch_up else ()
    following = job.windows.next if terms.catch_up and job.catches_up_on(terms) else None
    windows = list(islice(owed, _PREVIEWED))
    window = following or terms.window_after(max(now, terms.window_at(now)))
    while len(windows) < _PREVIEWED:
        windows.append(window)
        window = terms.window_after(window)
    if isinstance(outcome, Problem):
        return RunPreview(terms, windows, skipped=outcome, warning=declared.warning)
    return RunPreview(terms, windows, window=outcome.window_start, warning=declared.warning)


def _check_time(body: RunRequest, scheduled_at: datetime, now: datetime) -> None:
    if not now - _FURTHEST_BEHIND <= scheduled_at <= now + FURTHEST_AHEAD:
        if body.window:
            raise Invalid("window", "must have begun, and in the last ten years; check the date")
        cause = "must be in the last ten years, and at most 5m ahead; check this host's clock"
        raise Invalid("scheduled_at", cause)


def _disagreement(name: str, given: RunRequest, declared: ConfiguredJob) -> str | None:
    """A term that has its default was not given."""
    differing = [
        f"`{term.name}`"
        for term in structs.fields(Terms)
        if term.name not in Schedule.__struct_fields__
        and getattr(given, term.name) not in (term.default, getattr(declared, term.name))
    ]
    if given.has_schedule and not given.has_windows_of(declared):
        differing.insert(0, f"its schedule ({given.describe()}, not {declared.describe()})")
    if not differing:
        return None
    return (
        f"This tick of {name} differs from dibs.toml in {' and '.join(differing)}, and runs as "
        "dibs.toml says. Take its terms off this line, or change them there."
    )
