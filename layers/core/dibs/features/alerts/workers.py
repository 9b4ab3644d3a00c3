"""What happens to alerts with no caller waiting, up to the point where a channel is owed them."""

from contextlib import suppress
from datetime import datetime, timedelta

from dibs.features.alerts import channels, stages
from dibs.features.alerts.actions import Intake
from dibs.features.alerts.backlog import ChannelRow, OwedRow
from dibs.features.alerts.destinations import destination_of
from dibs.features.alerts.effects import (
    DeferResolve,
    KeepReceipt,
    LateResolve,
    Notify,
    Record,
    Send,
    SendLater,
)
from dibs.features.alerts.events import Event, resolve_of
from dibs.features.alerts.notices import notice_for
from dibs.features.alerts.receipts import Receipt
from dibs.features.alerts.routing import all_names
from dibs.features.alerts.rows import AlertRow, ReceiptsRow
from dibs.features.alerts.sender import find_channel
from dibs.features.alerts.stages import Owed
from dibs.model.alerts import Alert, DeliveryStatus, Severity, State
from dibs.model.durations import Duration
from dibs.model.effects import DeliveryFailed, NotYet, OwnAlert
from dibs.model.problems import StoreUnreachable, UnreadableRow
from dibs.runtime.services import Services
from dibs.system.clock import CLOCK_SKEW

# After the table has failed one alert, the next few seconds' do not each wait for it.
_TABLE_DOWN_FOR = timedelta(seconds=5)


class _Outage:
    seen_at: datetime | None = None


def notify(services: Services, effect: Notify, *, may_be_told: bool = False) -> None:
    """Add the event to what its channel is owed or, if the table is down, send it as it is."""
    outage, event, now = services.per_process(_Outage), effect.event, services.clock.now()
    if not (outage.seen_at and now < outage.seen_at + _TABLE_DOWN_FOR):
        row = OwedRow.of(effect.channel, Owed(event=event, may_be_told=may_be_told), now)
        try:
            services.with_table_deadline(lambda: services.table.put(row))
        except StoreUnreachable:
            outage.seen_at = services.clock.now()
        else:
            return _wake_sender(services, effect.channel, effect.id, event)
    if not event.is_firing:  # Only the table knows whether the channel was told of the alert.
        deferred = DeferResolve(id=f"defer-{effect.id}", event=event, channel=effect.channel)
        return services.outbox.send(deferred)
    if (channel := find_channel(services, effect.channel)) is None:
        raise DeliveryFailed("is no longer in dibs.toml")
    notice = notice_for(effect.channel, Owed(event=event), Receipt(), services.url)
    try:
        channels.send(services, channel, notice)
    except DeliveryFailed as failure:
        failure.permanent = False  # It stays in the queue until the table can take it.
        raise
    return services.outbox.send(
        KeepReceipt(
            id=f"receipt-{effect.id}-{now}",
            event=event,
            channel=effect.channel,
            status=DeliveryStatus.DELIVERED,
            began_at=now,
        )
    )


def notify_again(services: Services, effect: Notify) -> None:
    """An earlier try may have found the table down, and sent it."""
    notify(services, effect, may_be_told=effect.event.is_firing)


def owe_resolve(services: Services, effect: DeferResolve) -> None:
    _owe(services, effect.channel, Owed(event=effect.event), effect.id)


def keep_receipt(services: Services, effect: KeepReceipt) -> None:
    event, name, now = effect.event, effect.channel, services.clock.now()
    if effect.status not in (DeliveryStatus.DELIVERED, DeliveryStatus.RESOLVED):
        return _owe(services, name, Owed(event=event), effect.id)  # 0.1.0 had not sent it.
    channel = find_channel(services, name)

    def note(row: ReceiptsRow) -> Receipt:
        receipt = row.of(name)
        if event.is_firing or receipt.is_ended_by(event):
            was_flapping = receipt.is_flapping
            receipt.note_sent(name, event, effect.began_at, None)
            receipt.is_flapping &= was_flapping  # The message did not say that it flaps.
        if channel:
            receipt.destination = destination_of(channel, services.topic_arn)
        row.keep(name, receipt, now)
        return receipt

    with suppress(UnreadableRow):  # Or it would hold up the channel's sender.
        receipt = services.table.change(ReceiptsRow.named(event.alert.key), note)
        key = services.table.read(AlertRow.named(event.alert.key)).load()
        owed = stages.difference(key, receipt)
        resolved = receipt.resolving_until
        if not owed and event.is_firing and resolved and resolved > effect.began_at - CLOCK_SKEW:
            owed = stages.again(event, receipt)  # An older resolve may have arrived after it.
        if owed:
            _owe(services, name, owed, effect.id)
    return None


def send_later(services: Services, effect: SendLater) -> None:
    if (left := (effect.at - services.clock.now()).total_seconds()) > 0:
        raise NotYet(left)
    services.outbox.send(Send(id=f"send-{effect.id}", channel=effect.channel, is_timer=True))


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
        if effect.is_paced:
            event.window = Duration(seconds=1)
    Intake(services, is_live=False).take(event)


def sweep_key(services: Services, row: AlertRow) -> None:
    """Queue the newest event again for each channel that it may not have reached."""
    receipts = services.table.read(ReceiptsRow.named(row.name))
    newest = row.newest
    assert newest
    config = services.settings.config
    # A name that has gone may have been renamed, and only the senders can tell to what.
    gone = [receipts.of(name) for name in receipts.channels or () if name not in all_names(config)]
    for effect in row.notifications(row.blank(), config):
        receipt, event = receipts.of(effect.channel), effect.event
        # An alert that an earlier sweep queued is owed or told, and a resolve does not renew it.
        is_owed = not receipt.has_settled(event) and event.id != row.queued_id
        # One from 0.1.0 names no channels, and those of today may be new.
        is_owed &= event.channels is not None or row.resolve is None
        if is_owed if event.is_firing else any(r.is_ended_by(event) for r in [receipt, *gone]):
            services.outbox.send(effect)

    def note(row: AlertRow) -> None:
        row.store(row.load())  # This trims the timeline.
        row.queued_id = newest.id
        row.has_expired = (row.until and row.until <= services.clock.now()) or None

    services.table.change(row, note)


def sweep_channel(services: Services, row: ChannelRow) -> None:
    services.outbox.send(row.timer())


def _owe(services: Services, channel: str, owed: Owed, cause: str) -> None:
    services.table.put(OwedRow.of(channel, owed, services.clock.now()))
    _wake_sender(services, channel, cause, owed.event)


def _wake_sender(services: Services, channel: str, cause: str, event: Event) -> None:
    has_p0 = event.is_firing and event.alert.severity is Severity.P0
    # The time sets it apart, or the queue would drop the one that follows a redelivery.
    send_id = f"send-{cause}-{services.clock.now()}"
    services.outbox.send(Send(id=send_id, channel=channel, has_p0=has_p0))
