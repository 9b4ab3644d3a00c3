"""Which of the alerts that a channel was told of hold others back. Pure."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime

from dibs.config.inhibit import InhibitRule
from dibs.features.alerts.events import Event
from dibs.features.alerts.rules import Key
from dibs.model.alerts import Alert, Severity
from dibs.model.verify import is_verify_key


@dataclass(frozen=True)
class Source:
    alert: Alert
    rules: list[InhibitRule]
    until: datetime

    def inhibits(self, target: Alert) -> bool:
        is_exempt = target.key == self.alert.key or target.severity is Severity.P0
        return not (is_exempt or is_verify_key(target.key)) and any(
            rule.holds(self.alert, target) for rule in self.rules
        )


def sources_among(
    told: Iterable[tuple[Key, Event | None]], rules: Collection[InhibitRule], now: datetime
) -> list[Source]:
    """`told` has keys, each with the alert that the channel has of it.

    One that an earlier source inhibits is no source. So however the rules go round, the last
    source is held by none, and the channel goes on hearing of it.
    """
    sources: list[Source] = []
    for key, event in sorted(told, key=lambda each: each[0].began_at or now):
        if event and key.event and key.until and key.is_firing(now) and key.is_current(event):
            alerts = (event.alert, key.event.alert)
            fitting = [rule for rule in rules if all(map(rule.source.takes, alerts))]
            if fitting and not any(each.inhibits(key.event.alert) for each in sources):
                sources.append(Source(key.event.alert, fitting, key.until))
    return sources
