"""What happens to alerts with no caller waiting."""

from collections.abc import Iterator

from dibs.alerts import delivery
from dibs.alerts.events import Notify, notifications
from dibs.alerts.raising import Intake, LateResolve
from dibs.alerts.receipts import ReceiptsRow
from dibs.alerts.windows import AlertRow, close_window
from dibs.config.schema import Config
from dibs.model.alerts import DEFAULT_WINDOW, Alert
from dibs.model.effects import OwnAlert
from dibs.outbox.use import Performer, Use, Watcher
from dibs.services import Services


def _effects(old: AlertRow, new: AlertRow, config: Config) -> Iterator[Notify]:
    for before, after in ((old.event, new.event), (old.resolve, new.resolve)):
        if after and not (before and before.id == after.id):
            yield from notifications(after, config)


def _sweep(services: Services, row: AlertRow) -> None:
    """Hand over whatever has no receipt yet. From there on, the queue does not lose it."""
    receipts = services.table.read(ReceiptsRow.named(row.name))
    for effect in _effects(row.blank(), row, services.settings.config):
        receipt = receipts.of(effect.channel)
        if not (receipt.has_settled(effect.event) or receipt.resolved_at == effect.event.at):
            services.outbox.send(effect)
    unchanged = AlertRow.due_at == row.due_at
    services.table.update(row, services.table.no_longer_due(), unchanged)


def _own_alert(services: Services, effect: OwnAlert) -> None:
    origin = (effect.id, effect.at)
    if effect.title is None:
        Intake(services).resolve(effect.key, origin)
    else:
        alert = Alert(
            key=effect.key, title=effect.title, severity=effect.severity, body=effect.body
        )
        Intake(services).fire(alert, DEFAULT_WINDOW, origin)


def _late_resolve(services: Services, effect: LateResolve) -> None:
    close_window(services.table, effect.key, effect.id, effect.at)


USE = Use(
    watchers=[Watcher(AlertRow, _effects, _sweep)],
    performers=[
        Performer(Notify, delivery.notify, delivery.give_up),
        Performer(delivery.KeepReceipt, delivery.keep_receipt),
        Performer(delivery.DeferResolve, delivery.resume_resolve),
        Performer(OwnAlert, _own_alert),
        Performer(LateResolve, _late_resolve),
    ],
)
