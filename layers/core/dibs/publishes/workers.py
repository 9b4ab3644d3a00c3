"""What happens with no caller waiting: builds are handed over, and silent holders are ended."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from dibs.adapters import web
from dibs.adapters.orchestrators import orchestration
from dibs.config.schema import Config
from dibs.model.effects import DeliveryFailed, Effect
from dibs.model.publishes import Deployment
from dibs.outbox.use import Performer, Use, Watcher
from dibs.publishes import store
from dibs.publishes.effects import StartBuild, StopBuild, TakeDown, effects_between, start_of
from dibs.publishes.rules import App
from dibs.publishes.store import AppRow
from dibs.services import Services
from dibs.telemetry import record

_HANDOVER = timedelta(seconds=web.DEADLINE + 2)


def _effects(old: AppRow, new: AppRow, _config: Config) -> Iterator[Effect]:
    return effects_between(old.load(), new.load())


def _start(services: Services, effect: StartBuild) -> None:
    deployment = _prepare_handover(services, effect)
    if deployment is None:
        return
    row, unconfirmed = AppRow.named(effect.app), AppRow.awaits_handover(deployment.id)
    try:
        first_beat = orchestration(services).start(effect.id, deployment)
    except DeliveryFailed as failure:
        services.table.update(row, AppRow.reporting(trouble=_blame(str(failure))), unconfirmed)
        raise
    now = services.clock.now()  # Silence counts from here.
    until = now + services.settings.config.claims.dead_after
    services.table.update(row, AppRow.renewing(first_beat, now, until), unconfirmed)


def _prepare_handover(services: Services, effect: StartBuild) -> Deployment | None:
    """The deployment, if it should still be started, with a claim that outlasts the attempt."""
    start_within = services.settings.config.claims.start_within

    def decide(app: App, row: AppRow, now: datetime) -> Deployment | None:
        waiting = _awaiting_handover(app, effect)
        if waiting is None or waiting.started_at is None:
            return None
        if waiting.cancel_requested or now > waiting.started_at + start_within:
            app.expire(now)
            return None
        row.expires_at = max(row.expires_at, now + _HANDOVER)
        return waiting

    return store.change(services, store.read(services, effect.app), decide)


def _fail_start(services: Services, effect: StartBuild, cause: str) -> None:
    def decide(app: App, _row: AppRow, now: datetime) -> None:
        if _awaiting_handover(app, effect):
            app.fail_to_start(_blame(cause), now)

    store.change(services, store.read(services, effect.app), decide)


def _awaiting_handover(app: App, effect: StartBuild) -> Deployment | None:
    building = app.building
    waiting = building and building.id == effect.deployment_id and not building.heartbeat_at
    return building if waiting else None


def _blame(cause: str) -> str:
    return f"The orchestrator {cause}"


def _stop(services: Services, effect: StopBuild) -> None:
    try:
        orchestration(services).stop(effect.id, effect.deployment)
    except DeliveryFailed:
        # An orchestrator that never took the start is no reason to hold up the app's next one.
        if effect.deployment.heartbeat_at:
            raise


def _take_down(services: Services, effect: TakeDown) -> None:
    republished = store.read(services, effect.app).load().live
    if not republished and services.settings.credentials.orchestrator:
        orchestration(services).take_down(effect.id, effect.app, effect.slug, effect.at)


def _sweep(services: Services, row: AppRow) -> None:
    def decide(app: App, row: AppRow, now: datetime) -> Deployment | None:
        holder = app.building
        if holder and row.is_vacant(now):
            app.expire(now)
        return holder

    holder = store.change(services, row, decide)
    if holder and holder.ended:
        record(f"deployment.{holder.status}", app=holder.app, deployment_id=holder.id)
    elif holder and holder.heartbeat_at is None:
        services.outbox.send(start_of(holder))


USE = Use(
    watchers=[Watcher(AppRow, _effects, _sweep)],
    performers=[
        # A start ends by its own deadline, `start_within`.
        Performer(StartBuild, _start, _fail_start, patience=timedelta.max),
        # The app's next start waits behind a stop, and heartbeats carry the same news.
        Performer(StopBuild, _stop, patience=timedelta(minutes=1)),
        Performer(TakeDown, _take_down),
    ],
)
