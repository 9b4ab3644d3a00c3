"""Sends each event to its subscriber."""

from datetime import timedelta

from dibs.claims.events import DeploymentEvent, EventLogged, RunEvent, ToSubscriber
from dibs.features.publishes.actions import with_source
from dibs.model.effects import DeliveryFailed
from dibs.runtime.outbox.deliver import report_undeliverable
from dibs.runtime.services import Services
from dibs.system import web

# The relay may learn of a new subscriber before this function does. After this, it was removed.
_PUSH_SPREADS_WITHIN = timedelta(minutes=2)


def send_deployment(services: Services, effect: DeploymentEvent) -> None:
    _send(services, effect, {"deployment": with_source(services, effect.deployment)})


def send_run(services: Services, effect: RunEvent) -> None:
    _send(services, effect, {"run": effect.run})


def send_logged(services: Services, effect: EventLogged) -> None:
    _send(services, effect, {"event": effect.logged})


def give_up(services: Services, effect: ToSubscriber, cause: str) -> None:
    report_undeliverable(services, effect, cause, about=f"subscriber/{effect.subscriber}")


def _send(services: Services, effect: ToSubscriber, data: object) -> None:
    if subscriber := services.settings.credentials.subscribers.get(effect.subscriber):
        web.send_webhook(services.clock, subscriber, effect.id, effect.event, data, effect.at)
    elif services.clock.now() < effect.at + _PUSH_SPREADS_WITHIN:
        raise DeliveryFailed("is not in dibs.toml")
