"""Writes events to the log."""

from collections.abc import Iterable
from datetime import datetime

from dibs.features.events.rows import EventRow
from dibs.model.effects import LogEvent
from dibs.model.events import EVENTS_KEPT_FOR, LoggedEvent
from dibs.runtime.keys.names import with_actor
from dibs.runtime.services import Services
from dibs.store.rows import Row


class _FromSettings(set[str]):
    """The ids of the settings' events that this process has seen to."""


def log_event(services: Services, effect: LogEvent) -> None:
    _store(services, with_actor(services.table, effect.event))
    log_settings(services, services.settings.keyring.events)


def tick(services: Services, _scheduled_at: datetime) -> None:
    log_settings(services, services.settings.config.pushes)


def log_settings(services: Services, events: Iterable[LoggedEvent]) -> None:
    """A push or a rotation stores its event in the parameter that it changes, in the same write.

    The sweep may not read the keyring, so those that may, copy its events when they next run.
    """
    seen, oldest = services.per_process(_FromSettings), services.clock.now() - EVENTS_KEPT_FOR
    for event in events:
        if event.id not in seen and oldest < event.at:
            _store(services, event)
            seen.add(event.id)


def _store(services: Services, event: LoggedEvent) -> None:
    services.table.put(EventRow.of(event), Row.pk.does_not_exist())
