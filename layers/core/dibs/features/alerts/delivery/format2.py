"""Reads deliveries as 0.1.0 and 0.2.0 stored and queued them."""

from datetime import datetime

from msgspec import Struct, structs

from dibs.features.alerts.delivery.destinations import destination_of
from dibs.features.alerts.delivery.state import DeliveryState, Outcome
from dibs.features.alerts.effects import AboutChannel, Notify
from dibs.features.alerts.events import Event
from dibs.features.alerts.routing import all_names
from dibs.features.alerts.rules import Key
from dibs.model.alerts import Delivery, DeliveryStatus, Severity
from dibs.model.effects import Effect
from dibs.runtime.services import Services
from dibs.store.rows import Json, Row


class Receipt(Struct, kw_only=True, omit_defaults=True):
    settled: list[str] = []
    is_open: bool = False
    severity: Severity | None = None
    fired_at: datetime | None = None
    resolved_at: datetime | None = None
    resolving_until: datetime | None = None
    told_at: datetime | None = None
    last_told: str | None = None
    openings: list[datetime] = []
    is_flapping: bool = False
    incidents: list[str] = []
    last: Delivery | None = None
    told: list[Delivery] = []
    destination: str | None = None


class ReceiptsRow(Row):
    """What each channel was told of a key. It counts until that delivery has a row of its own."""

    kind = "receipts"
    channels = Json(dict[str, Receipt], null=True)

    def name_for(self, services: Services, channel: str) -> str:
        """The name under which the channel was told, which it may have changed since."""
        receipts, config = self.channels or {}, services.settings.credentials
        gone = {
            r.destination: name for name, r in receipts.items() if name not in all_names(config)
        }
        if channel in receipts or not gone or channel not in config.channels:
            return channel
        return gone.get(destination_of(config.channels[channel], services.topic_arn), channel)

    def state_of(self, channel: str, key: Key) -> DeliveryState:
        if (old := (self.channels or {}).get(channel)) is None:
            return DeliveryState()
        told = None
        if old.is_open and old.fired_at and key.event:
            alert = structs.replace(
                key.event.alert, severity=old.severity or key.event.alert.severity
            )
            told = structs.replace(key.event, alert=alert, at=old.fired_at)
        return DeliveryState(
            settled=old.settled,
            incidents=(old.incidents or [""]) if old.is_open else [],
            fired_at=old.fired_at,
            resolve_tried_at=old.resolving_until,
            told=told,
            told_at=old.told_at,
            openings=old.openings,
            is_flapping=old.is_flapping,
            last=_outcome(old.last) if old.last else None,
            sent=list(map(_outcome, old.told)),
        )


def _outcome(old: Delivery) -> Outcome:
    return Outcome(old.status, old.at, old.detail)


class DeferResolve(AboutChannel, kw_only=True, tag="DeferResolve"):
    event: Event

    def as_notify(self) -> Notify:
        return Notify(id=self.id, channel=self.channel, event=self.event, waits_for_table=True)


class KeepReceipt(DeferResolve, kw_only=True, tag="KeepReceipt"):
    status: DeliveryStatus
    began_at: datetime
    detail: str | None = None

    def as_notify(self) -> Notify:
        was_sent = self.status is DeliveryStatus.DELIVERED and self.event.is_firing
        return structs.replace(super().as_notify(), sent_at=self.began_at if was_sent else None)


class LateResolve(Effect, kw_only=True, tag="LateResolve"):
    key: str
    at: datetime

    @property
    def group(self) -> str:
        return f"late-resolve {self.key}"

    def describe(self) -> str:
        return f"resolve the alert {self.key}"
