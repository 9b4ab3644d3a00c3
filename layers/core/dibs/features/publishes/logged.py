"""What a change to an app adds to the event log. Pure."""

from collections.abc import Iterator
from typing import Any

from dibs.features.publishes.rules import App
from dibs.features.publishes.work import Build
from dibs.model.events import Actor, Kind, LoggedEvent


def events_between(old: App, new: App) -> Iterator[LoggedEvent]:
    for build in (*new.ended_since(old), *new.holders, *new.queue):
        if (build.rollback_to or build.force) and not old.find(build.id):
            action = "deployment.rollback" if build.rollback_to else "deployment.force"
            yield Actor(build.actor, build.key_id, build.reason).event(
                action, Kind.APP, new.name, build.created_at, _about(build), **_ids(build)
            )
        if build.finished_at:
            stop = build.stopped_by and f"stopped by {build.stopped_by}"
            detail = "; ".join(filter(None, [_about(build), stop, build.error]))
            yield Actor(build.actor, build.key_id).event(
                f"deployment.{build.status}",
                Kind.APP,
                new.name,
                build.finished_at,
                detail,
                is_ending=True,
                **_ids(build),
            )


def _about(build: Build) -> str:
    return (
        f"{build.label}, requested by {build.requested_by}" if build.requested_by else build.label
    )


def _ids(build: Build) -> dict[str, Any]:
    return {"cause": build.id, "attempt_id": build.id}
