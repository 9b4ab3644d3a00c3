"""What happens to a key with no caller waiting."""

from datetime import timedelta

from dibs.features.alerts.actions import Intake
from dibs.features.alerts.delivery.format2 import LateResolve
from dibs.features.alerts.effects import Record, notifications
from dibs.features.alerts.events import Event, resolve_of
from dibs.features.alerts.rows import AlertRow
from dibs.model.alerts import Alert, State
from dibs.model.durations import Duration
from dibs.model.effects import OwnAlert
from dibs.runtime.services import Services

_RETOLD_AFTER = timedelta(days=7)


def record_events(services: Services, effect: Record) -> None:
    intake = Intake(services, is_live=False)
    take = intake.record if effect.failed_open else intake.take
    services.clock.concurrently(take, effect.events)


def late_resolve(services: Services, effect: LateResolve) -> None:
    Intake(services, is_live=False).record(resolve_of(effect.key, effect.id, effect.at))


def own_alert(services: Services, effect: OwnAlert) -> None:
    event = resolve_of(effect.key, effect.id, effect.at)
    if effect.title:
        alert = Alert(
            key=effect.key, title=effect.title, severity=effect.severity, body=effect.body
        )
        event = Event(
            id=effect.id, state=State.FIRING, alert=alert, at=effect.at, source_resolves=True
        )
        event.window = Duration(seconds=1) if effect.is_paced else effect.window or event.window
    if not (effect.restates and _has_told(services, effect.key, effect.restates)):
        Intake(services, is_live=False).take(event)


def _has_told(services: Services, name: str, id_prefix: str) -> bool:
    """Old news is told again each week, which keeps it firing, unless a person has resolved it."""
    key = services.table.read(AlertRow.named(name)).load()
    # What 0.2.0 raised names no cause, and an upgrade must not page anyone for it again.
    if not key.event or ("@" in key.event.id and not key.event.id.startswith(id_prefix)):
        return False
    return bool(key.resolve) or services.clock.now() < key.event.at + _RETOLD_AFTER


def sweep_key(services: Services, row: AlertRow) -> None:
    """Queue the key's events again, in case the stream lost them. Channels drop the copies."""
    newest, now = row.newest, services.clock.now()
    assert newest
    events = [row.event, row.ack, row.resolve] if newest.id != row.queued_id else []
    for event in filter(None, events):
        # One from 0.1.0 names no channels, and those of today may be new.
        is_unrouted = event.is_firing and event.channels is None and row.resolve
        if event.id != row.queued_id and not is_unrouted:
            for effect in notifications(event, services.settings.config):
                services.outbox.send(effect)

    def note(row: AlertRow) -> None:
        row.store(row.load())  # This trims the timeline.
        row.queued_id = newest.id
        row.has_expired = (row.until and row.until <= now) or None
        row.due_at = row.next_due()  # A repeat moves `until` without a rewrite.

    services.table.change(row, note)
