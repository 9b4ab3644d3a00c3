"""Running an idempotent job while Dibs is down, by what this host remembers."""

from contextlib import suppress
from datetime import UTC, datetime

from msgspec import structs

from dibs.client import host
from dibs.client.api import Api, fetch, path_to
from dibs.client.calls.turns import FAILURES, Turn, When, begin, checked
from dibs.client.errors import DibsError, Unreachable
from dibs.client.holding import Claimant, H, log
from dibs.client.steps import Call, Timer
from dibs.model.claims import Timing
from dibs.model.ids import new_id
from dibs.model.jobs import JobView, Run, RunStatus
from dibs.model.problems import Code, Problem, problem

# With no claim to keep, this only sets how long a stopped command has to clean up.
_UNCLAIMED_TIMING = Timing(heartbeat=60, dead_after=300)


def run(api: Claimant[H], job: str, when: When, outage: Unreachable) -> Turn[H]:
    """Raises the outage, with advice, unless the job is idempotent."""
    declared, now = host.declaration(api.url, job), datetime.now(UTC)
    terms = declared.terms if declared else checked(when)
    if not (terms.idempotent and terms.has_schedule) or when.get("window"):
        raise outage.with_advice(
            "If the request got through, other tries skip the window. Once `dead_after` has "
            f"passed, run it with `--window`; `dibs job show {job}` gives its start."
        ) from outage
    window = terms.window_at(when.get("scheduled_at") or now)
    try:
        is_first = host.mark_as_run(api.url, job, window)
    except host.NO_FOLDER as error:
        raise outage.with_advice(
            f"{job} was not run, since this host cannot record that it has ({error}). "
            "Make ~/.local/state/dibs writable."
        ) from error
    if not is_first:
        return Turn(skipped=_already_ran(api, job, window))
    log.warning("dibs: %s is unreachable. %s is idempotent, so it runs unclaimed.", api.url, job)
    started = Run(
        id=new_id(now),
        job=job,
        window_start=window,
        status=RunStatus.RUNNING,
        started_at=now,
        fail_open=True,
    )
    turn = begin(api, started, api.hold_type(api, "", "", _UNCLAIMED_TIMING, Timer()))
    if declared:
        turn.declared, turn.timeout = declared.terms, declared.timeout
    return turn


def refresh_declaration(api: Api, job: str, when: When) -> Call[None]:
    """A refusal has no terms in it, and a host that always loses must still learn of a change."""
    if (when.get("every") or when.get("cron")) and not host.declaration(api.url, job):
        return
    with suppress(DibsError):
        view = yield from fetch(api, JobView, "GET", path_to("jobs", job), patience=0)
        terms = view.terms if view.is_declared or view.is_configured else None
        host.note_declaration(api.url, job, terms, view.timeout)


def with_unrecorded_failure(api: Api, job: str, refusal: Problem) -> Problem:
    ending = host.ending(api.url, job, refusal.window_start) if refusal.window_start else None
    if ending != host.Ending(RunStatus.FAILED, is_recorded=False):
        return refusal
    detail = (
        f"{refusal.detail} This host's run of the window failed, and was not recorded. "
        f"Check it with `dibs job show {job}`, and run it again with `--window`."
    )
    return structs.replace(refusal, detail=detail, warn=True)


def _already_ran(api: Api, job: str, window: datetime) -> Problem:
    ending = host.ending(api.url, job, window)
    status = ending.status if ending else None
    detail = f"Dibs is unreachable, and this host has already run this window of {job}."
    if status in FAILURES:
        detail += " That run did not succeed."
    refusal = problem(Code.ALREADY_RAN, detail, window_start=window, window_status=status)
    return with_unrecorded_failure(api, job, refusal)
