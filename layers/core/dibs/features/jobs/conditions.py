"""What is wrong with a job. It is stated whenever it is reviewed, and alerts do the telling."""

from collections.abc import Iterator

from msgspec import Struct

from dibs.features.jobs.state import JobState
from dibs.features.jobs.wording import OVERRUN, rerun_command, was_only_claimed, when
from dibs.model.durations import Duration
from dibs.model.effects import OwnAlert
from dibs.model.jobs import Run, RunStatus, Terms

# A job that has stopped misses every window from then on, and one alert a day says it all.
_WINDOWS = {RunStatus.MISSED: Duration(days=1)}


class Condition(Struct):
    title: str
    """Completes the sentence "The job backup …"."""
    lines: list[str]
    cause: str
    """The same for as long as there is nothing new to say."""


def conditions(job: JobState) -> dict[RunStatus, Condition]:
    found = {
        kind: Condition(_title(job, kind, run), _about(job, run), run.id)
        for kind, run in job.setbacks.items()
    }
    if job.terms and (until := job.windows.failed_until):
        last = found[RunStatus.FAILED].lines if RunStatus.FAILED in found else []
        lines = [*_failed_windows(job, job.terms), *last]
        found[RunStatus.FAILED] = Condition("failed", lines, f"{job.name}-{until.timestamp()}")
    return found


def alerts_between(old: JobState, new: JobState, noun: str) -> Iterator[OwnAlert]:
    """`noun` is what kind of job this is, as in "the check signup"."""
    before, after, at = conditions(old), conditions(new), new.reviewed_at
    for kind in before | after:
        run, earlier = new.setbacks.get(kind), old.setbacks.get(kind)
        has_new_cause = run is not None and (earlier is None or run.id != earlier.id)
        is_news = has_new_cause or (kind in before) != (kind in after)
        if at is None or not (is_news or at != old.reviewed_at):
            continue
        key, condition = f"dibs/{noun}/{new.name}/{kind}", after.get(kind)
        if not (condition and new.terms):
            yield OwnAlert(id=f"{kind}-calm-{noun}-{new.name}-{at.timestamp()}", key=key, at=at)
            continue
        prefix = f"{kind}-{noun}-{condition.cause}@"
        yield OwnAlert(
            id=f"{prefix}{at.timestamp()}{'' if is_news else '-again'}",
            key=key,
            at=at,
            severity=new.terms.severity,
            title=f"The {noun} {new.name} {condition.title}",
            body="\n".join(condition.lines),
            window=_WINDOWS.get(kind),
            restates=None if is_news else prefix,
        )


def _title(job: JobState, kind: RunStatus, run: Run) -> str:
    if kind is RunStatus.MISSED:
        return "overran, and so missed a window" if run.reason == OVERRUN else "did not run"
    if kind is RunStatus.FAILED:
        return "failed"
    if was_only_claimed(run, job.starter):
        return "was claimed, and then never heard from"
    return "went silent while it ran"


def _about(job: JobState, run: Run) -> list[str]:
    lines = [run.error, run.logs_url]
    if run.retry_at:
        lines.append("It had tries left, but its window was not tried again in time.")
    if run.status is not RunStatus.MISSED:
        lines.append(f"Window {when(run.window_start)}")
    elif job.windows.owed:
        lines.append(
            "This alert stays open while a window is owed: until the job has caught up, or you "
            f"give them up with `dibs job drop {job.name}`."
        )
    return [*filter(None, lines), f"Run {run.id}"]


def _failed_windows(job: JobState, terms: Terms) -> Iterator[str]:
    yield "These windows have failed. This alert stays open until each has succeeded:"
    if end := job.windows.unlisted_before:
        yield f"Some before {when(end)}, which the job's runs show"
    for span in job.windows.failed:
        ends = sorted({span.start, max(span.start, terms.window_before(span.end))})
        yield " to ".join(map(when, ends))
    if job.windows.failed:
        command = rerun_command(job.name, terms, job.starter, job.windows.failed[0].start)
        yield f"Run each again, as with: {command}"
    yield f"Or give them up with: dibs job drop {job.name}"
