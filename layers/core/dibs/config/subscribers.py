"""The `[subscribers.*]` sections."""

from typing import Annotated

from msgspec import Meta

from dibs.config.section import Webhook
from dibs.model.fields import Choice

# One write can end a hundred deployments, and the relay must queue each for every subscriber.
MOST_SUBSCRIBERS = 10


class EventType(Choice):
    DEPLOYMENT_STARTED = "deployment.started"
    DEPLOYMENT_FINISHED = "deployment.finished"
    RUN_FINISHED = "run.finished"
    EVENT_LOGGED = "event.logged"


class Subscriber(Webhook, kw_only=True):
    events: Annotated[list[EventType], Meta(min_length=1)] | None = None
    """If it names none: all but `event.logged`, which tells of keys and alerts too."""

    def takes(self, event: EventType) -> bool:
        return event in self.events if self.events else event is not EventType.EVENT_LOGGED
