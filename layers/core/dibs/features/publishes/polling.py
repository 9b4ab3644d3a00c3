"""Holds the claim on CodeBuild's behalf. Its events only bring the next poll forward."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from dibs.claims import engine
from dibs.features.publishes.effects import ToOrchestrator
from dibs.features.publishes.orchestrators import codebuild
from dibs.features.publishes.polled import BuildRow
from dibs.features.publishes.rows import AppRow
from dibs.features.publishes.rules import App
from dibs.features.publishes.work import Build
from dibs.model.claims import Finish, Result
from dibs.model.effects import DeliveryFailed
from dibs.model.publishes import Doubt, Status
from dibs.runtime.services import Services


class PollBuild(ToOrchestrator, kw_only=True, tag="PollBuild"):
    deployment_id: str

    def describe(self) -> str:
        return f"ask CodeBuild about a build of {self.app}"


def take_event(services: Services, event: Mapping[str, Any]) -> bool:
    """Whether the event is about a build that Dibs is waiting for."""
    deployment_id = codebuild.deployment_in(event)
    row = services.table.read(BuildRow.named(deployment_id)) if deployment_id else None
    if row and row.due_at:
        poll_soon(services, row, event["id"])
    return bool(row and row.due_at)


def poll_soon(services: Services, row: BuildRow, occasion: str = "") -> None:
    poll_id = f"poll-{row.name}-{occasion or services.clock.now().timestamp()}"
    services.outbox.send(PollBuild(id=poll_id, app=row.app, deployment_id=row.name))


def poll(services: Services, effect: PollBuild) -> None:
    row = services.table.read(BuildRow.named(effect.deployment_id))
    if not row.due_at:
        return
    try:
        build = codebuild.find(services, row)
    except DeliveryFailed as failure:
        _count_failure(services, row, failure)
        raise
    services.table.change(row, BuildRow.note_answer)
    if _follow(services, row, build) if build else _end_without_build(services, row):
        services.table.change(row, BuildRow.stop_polling)


def _follow(services: Services, row: BuildRow, build: Any) -> bool:
    """Whether the build has ended."""
    app = AppRow.named(row.app)
    # First, so that even a build that has ended leaves the link to its logs.
    answer = engine.renew(services, app, row.name, codebuild.progress(build))
    if report := codebuild.result(row.name, build):

        def annotate(holder: Build) -> None:
            # It may have failed by itself long before its timeout, while Dibs was not asking.
            holder.timed_out &= report.status is Result.CANCELLED

        engine.finish(services, app, row.name, report, annotate)
    elif answer is None or answer.cancel:
        codebuild.stop(services, row.name, build)
    return report is not None


def _end_without_build(services: Services, row: BuildRow) -> bool:
    """False while its start is still being tried."""
    if row.build_id:
        error = "CodeBuild no longer has the build. Publish again."
        gone = Finish(status=Result.FAILED, error=error)
        engine.finish(services, AppRow.named(row.app), row.name, gone)
        return True
    claims = services.settings.config.claims

    def rule(app: App, now: datetime) -> bool:
        if (holder := app.holder(row.name)) and not claims.may_start(holder, now):
            app.expire(holder, now)
        return app.holder(row.name) is None

    return engine.apply(services, AppRow.named(row.app), rule)


def _count_failure(services: Services, row: BuildRow, failure: DeliveryFailed) -> None:
    """Give the claim up after `dead_after` of them. Polls go on, to stop the build if they can."""
    dead_after = services.settings.config.claims.dead_after

    def give_up(app: App, now: datetime) -> None:
        holder = app.holder(row.name)
        if holder and holder.is_stopping:
            app.expire(holder, now)
        elif holder:
            holder.error = (
                f"For {dead_after}, Dibs could not ask CodeBuild about the build: it {failure}. "
                "Check the build in CodeBuild."
            )
            holder.doubt = Doubt.WENT_SILENT
            app.end(holder, Status.ABANDONED, now)

    if services.table.change(row, lambda row: row.note_failure(services.clock.now())) >= dead_after:
        engine.apply(services, AppRow.named(row.app), give_up)
