"""What subscribers are told. Pure."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from dibs.claims import format2
from dibs.claims.state import Claim
from dibs.config.schema import Config
from dibs.config.subscribers import EventType
from dibs.model.codec import narrowed
from dibs.model.effects import Effect
from dibs.model.events import LoggedEvent
from dibs.model.ids import digest
from dibs.model.jobs import Run
from dibs.model.publishes import Deployment
from dibs.model.verify import is_verify_name


class ToSubscriber(Effect, kw_only=True):
    subscriber: str
    event: EventType
    at: datetime

    @property
    def subject(self) -> str:
        raise NotImplementedError

    @property
    def group(self) -> str:
        return f"subscriber {self.subscriber} {self.subject}"

    def describe(self) -> str:
        return f"send {self.event} of the {self.subject} to the subscriber {self.subscriber}"


class DeploymentEvent(ToSubscriber, kw_only=True, tag="DeploymentEvent"):
    deployment: Deployment
    format: int = 2

    @classmethod
    def upgrade(cls, message: format2.Json) -> format2.Json:
        return format2.upgrade_message(message)

    @property
    def subject(self) -> str:
        return f"app {self.deployment.app}"


class RunEvent(ToSubscriber, kw_only=True, tag="RunEvent"):
    run: Run

    @property
    def subject(self) -> str:
        return f"job {self.run.job}"


class EventLogged(ToSubscriber, kw_only=True, tag="EventLogged"):
    logged: LoggedEvent

    @property
    def subject(self) -> str:
        return "event log"


def deployment_events(old: Claim[Any], new: Claim[Any], config: Config) -> Iterator[Effect]:
    """One write may end many deployments and start the next, which is told last."""
    for build in (*new.ended_since(old), *new.holders):
        before = old.find(build.id)
        times = {
            EventType.DEPLOYMENT_STARTED: None if before and before.fence else build.started_at,
            EventType.DEPLOYMENT_FINISHED: build.finished_at,
        }
        for event, at in times.items():
            for envelope in _envelopes(config, event, new.name, build.id, at) if at else ():
                yield DeploymentEvent(**envelope, deployment=narrowed(build.as_heard(), Deployment))


def run_events(old: Claim[Run], new: Claim[Run], config: Config) -> Iterator[Effect]:
    for run in new.ended_since(old):
        assert run.finished_at
        for envelope in _envelopes(
            config, EventType.RUN_FINISHED, new.name, run.id, run.finished_at
        ):
            yield RunEvent(**envelope, run=run)


def log_events(logged: LoggedEvent, config: Config) -> Iterator[Effect]:
    for envelope in _envelopes(config, EventType.EVENT_LOGGED, "", logged.id, logged.at):
        yield EventLogged(**envelope, logged=logged)


def _envelopes(
    config: Config, event: EventType, claim: str, attempt_id: str, at: datetime
) -> Iterator[dict[str, Any]]:
    """The fields of a `ToSubscriber`, for each subscriber that takes the event."""
    for name, subscriber in config.subscribers.items():
        if subscriber.takes(event) and not is_verify_name(claim):
            effect_id = f"event-{digest(name, event, claim, attempt_id)}"
            yield {"id": effect_id, "subscriber": name, "event": event, "at": at}
