"""How an event gets onto a channel's row, and what happens when the table is down."""

from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from msgspec import Struct, structs

from dibs.config.channels import Channel
from dibs.features.alerts import channels
from dibs.features.alerts.delivery import cases
from dibs.features.alerts.delivery.notices import notice_for
from dibs.features.alerts.delivery.state import DeliveryState, Owed
from dibs.features.alerts.effects import Notify, Send
from dibs.features.alerts.events import Event
from dibs.features.alerts.routing import channel_named
from dibs.features.alerts.rules import KEPT_FOR, mark_of
from dibs.model.alerts import Hold, HoldReason, Severity
from dibs.model.codec import encode
from dibs.model.effects import DeliveryFailed
from dibs.model.ids import id_at
from dibs.model.problems import StoreUnreachable, UnreadableRow
from dibs.runtime.services import Services
from dibs.store.rows import Json, Row
from dibs.system.clock import CLOCK_SKEW

# After the table has failed one alert, the next few seconds' do not each wait for it.
_TABLE_DOWN_FOR = timedelta(seconds=5)
# With one more alert, the one that was told, a reminder and a resolve, a row stays under 400 KB.
_ROW_IS_FULL_AT = 100_000


class _Outage:
    seen_at: datetime | None = None


class _RowFull(Exception):
    pass


class Overflow(Struct, kw_only=True, omit_defaults=True):
    event: Event
    # Only 0.2.0, which kept all that was owed in this way, set the rest.
    is_reminder: bool = False
    held_until: datetime | None = None
    was_muted: bool = False
    may_be_told: bool = False
    setback: dict[str, Any] | None = None
    moves: int = 0


class OverflowRow(Row):
    """An event for which its delivery's row has no room yet."""

    kind = "owed"
    owed = Json(Overflow, null=True)


def notify(services: Services, effect: Notify, *, is_retry: bool = False) -> None:
    """Add the event to what its channel is owed or, if the table is down, send it as it is."""
    outage, now = services.per_process(_Outage), services.clock.now()
    owe = partial(_owe, services, effect)
    if not effect.waits_for_table and outage.seen_at and now < outage.seen_at + _TABLE_DOWN_FOR:
        return _send_without_table(services, effect)
    try:
        needs_look = owe() if effect.waits_for_table else services.with_table_deadline(owe)
    except UnreadableRow:  # It would never get onto the row, so it must not wait for that.
        return None if effect.waits_for_table else _send_without_table(services, effect)
    except StoreUnreachable:
        if effect.waits_for_table:
            raise
        outage.seen_at = services.clock.now()
        return _send_without_table(services, effect)
    if is_retry and effect.event.is_firing and not effect.waits_for_table:
        return _queue_for_sender(services, effect, sent_at=None)
    if not needs_look:
        return None
    alert = effect.event.alert
    has_p0 = effect.event.is_firing and alert.severity is Severity.P0
    # The time sets it apart, or the queue would drop the one that follows a redelivery.
    send_id = f"send-{effect.id}-{services.clock.now()}"
    return services.outbox.send(
        Send(id=send_id, channel=effect.channel, key=alert.key, has_p0=has_p0)
    )


def notify_again(services: Services, effect: Notify) -> None:
    """An earlier try may have found the table down, and sent it."""
    notify(services, effect, is_retry=True)


def take_in_overflow(
    services: Services, name: str, in_doubt: list[str], deadline: datetime
) -> bool:
    """Move what there is room for onto its row. False if that is not done by the deadline."""
    full, has_moved = set(), False
    for row in services.table.parts(OverflowRow, name):
        if (now := services.clock.now()) >= deadline:
            return not has_moved
        old, key = row.owed, row.owed.event.alert.key
        owed = Owed(event=old.event, is_reminder=old.is_reminder)
        owed.hold = Hold(HoldReason.SILENCED, now) if old.was_muted else None
        may_be_told = old.may_be_told or mark_of(old.event) in in_doubt
        try:
            if key not in full:
                with suppress(UnreadableRow):
                    cases.change(services, name, key, partial(_add, owed, may_be_told, now))
                has_moved = services.table.delete(row).won
        except _RowFull:
            full.add(key)
    return True


def find_channel(services: Services, name: str) -> Channel | None:
    if channel := channel_named(name, services.settings.credentials, services.topic_arn):
        return channel
    services.settings.forget()  # It may be newer than this function's copy of the settings.
    return channel_named(name, services.settings.credentials, services.topic_arn)


def _owe(services: Services, effect: Notify) -> bool:
    event, now = effect.event, services.clock.now()
    may_be_told = event.is_firing and effect.waits_for_table
    add = partial(_add, Owed(event=event), may_be_told, now)
    if effect.sent_at:
        add = partial(_note_sent, event, effect.sent_at)
    try:
        return cases.change(services, effect.channel, event.alert.key, add)
    except _RowFull:
        part = f"{event.alert.severity} {id_at(event.at, event.id)}"
        owed = Overflow(event=event, may_be_told=may_be_told)
        services.table.put(OverflowRow.named(effect.channel, part, owed=owed, ttl=now + KEPT_FOR))
        return True


def _add(owed: Owed, may_be_told: bool, now: datetime, state: DeliveryState) -> None:
    if owed.event.is_resolve and not (state.incidents or state.owed):
        return  # Should its alert come later, the key's row will show that it has ended.
    if not state.knows(owed.event) and len(encode(state.owed)) > _ROW_IS_FULL_AT:
        raise _RowFull
    state.add(owed)
    if may_be_told:
        state.note_try(owed.event, now)


def _note_sent(event: Event, sent_at: datetime, state: DeliveryState) -> None:
    was_flapping, resolved_at = state.is_flapping, state.resolve_tried_at
    if state.sent and state.sent[-1].at == sent_at:
        return
    copy = next((each for each in state.owed if each.is_alert and each.event.id == event.id), None)
    state.note_sent(copy or Owed(event=event), sent_at)
    state.is_flapping = was_flapping  # The message did not say that it flaps.
    if resolved_at and resolved_at > sent_at - CLOCK_SKEW:
        state.owe_again(event, sent_at)  # An older resolve may have arrived after it.


def _send_without_table(services: Services, effect: Notify) -> None:
    """Only the table knows whether the channel was told of an alert, so a resolve waits for it."""
    sent_at = services.clock.now() if effect.event.is_firing else None
    if sent_at:
        if (channel := find_channel(services, effect.channel)) is None:
            raise DeliveryFailed("is no longer in dibs.toml")
        notice = notice_for(effect.channel, Owed(event=effect.event), DeliveryState(), services.url)
        try:
            channels.send(services, channel, notice)
        except DeliveryFailed as failure:
            failure.permanent = False  # It stays in the queue until the table can take it.
            raise
    _queue_for_sender(services, effect, sent_at)


def _queue_for_sender(services: Services, effect: Notify, sent_at: datetime | None) -> None:
    """What a channel has, or may have, is noted only in its sender's turn, so no write is lost."""
    later_id = f"later-{effect.id}-{services.clock.now()}"
    services.outbox.send(
        structs.replace(effect, id=later_id, sent_at=sent_at, waits_for_table=True)
    )
