"""What a job says about its runs and windows, in errors, refusals and alerts. Pure."""

import shlex
from datetime import datetime

from dibs.features.jobs.requests import Starter
from dibs.model.jobs import Run, Span, Terms
from dibs.model.times import TO_THE_SECOND

OVERRUN = "overrun"
"""The `reason` of a miss that an earlier run was in the way of."""


def when(moment: datetime) -> str:
    return f"{moment:{TO_THE_SECOND}}"


def on_host(run: Run) -> str:
    return f" on {run.host}" if run.host else ""


def why_missed(span: Span, overrun: Run | None) -> str:
    windows = f"the windows from {when(span.start)} up to {when(span.end)}."
    if overrun:
        run = f"The run for {when(overrun.window_start)}{on_host(overrun)}"
        return f"{run} had not ended, so none could start for {windows}"
    return f"No run came for {windows}"


def was_only_claimed(run: Run, starter: Starter) -> bool:
    """The answer to its claim may have been lost, and then its command never began."""
    is_unheard = run.heartbeat_at and run.started_at and run.heartbeat_at <= run.started_at
    return bool(is_unheard) and starter is not Starter.TICK and not run.pinged


def why_silent(run: Run, starter: Starter) -> str:
    if run.heartbeat_at is None:
        return f"The run did not start. {run.phase or 'It was never sent'}."
    if was_only_claimed(run, starter):
        claimed = f"It was claimed at {when(run.heartbeat_at)}, and never heard from again"
        return f"{claimed}, so it may not have started."
    return f"It was last heard from at {when(run.heartbeat_at)}."


def rerun_command(job: str, terms: Terms, starter: Starter, window: datetime) -> str:
    which = ["--window", when(window)]
    if starter is Starter.TICK:
        return shlex.join(["dibs", "job", "run", job, *which])
    schedule = [] if starter is Starter.DECLARED else _schedule_options(terms)
    return shlex.join(["dibs", "run", job, *schedule, *which, "--", "COMMAND"])


def _schedule_options(terms: Terms) -> list[str]:
    if terms.every:
        return ["--every", str(terms.every)]
    return [*(word for each in terms.crons for word in ("--cron", each)), "--tz", terms.tz or "UTC"]
