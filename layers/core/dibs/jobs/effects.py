"""The alerts that follow from a change to a job. Pure."""

from collections.abc import Iterator

from dibs.jobs.rules import Job, Starter, alert_kind
from dibs.model.effects import OwnAlert
from dibs.model.jobs import Run, RunStatus

_TITLES = {
    RunStatus.FAILED: "failed",
    RunStatus.DEAD: "went silent while it ran",
    RunStatus.MISSED: "did not run",
}


def alerts_between(old: Job, new: Job, noun: str) -> Iterator[OwnAlert]:
    """`noun` is what kind of job this is, as in "the check signup"."""
    known = {run.id for run in old.ended}
    for run in reversed(new.ended):
        kind = alert_kind(run.status)
        # A job that has stopped misses every window from then on, and one alert says it all.
        told_already = kind is RunStatus.MISSED and kind in old.alerting
        if run.id not in known and run.finished_at and kind in new.alerting and not told_already:
            yield OwnAlert(
                id=f"{kind}-{run.id}",
                key=f"dibs/{noun}/{new.name}/{kind}",
                at=run.finished_at,
                title=f"The {noun} {new.name} {_TITLES[kind]}",
                body="\n".join(filter(None, [run.error, run.logs_url, f"Run {run.id}"])),
            )
    for kind in old.alerting:
        if kind not in new.alerting and (at := new.calm_since):
            key = f"dibs/{noun}/{new.name}/{kind}"
            yield OwnAlert(id=f"calm-{key}-{at.timestamp()}", key=key, at=at)


def run_to_start(old: Job, new: Job) -> Run | None:
    """The run that has just been claimed by a tick, and is waiting for Dibs to start it."""
    is_new = new.running and not old.find(new.running.id)
    return new.running if is_new and new.starter is Starter.TICK else None
