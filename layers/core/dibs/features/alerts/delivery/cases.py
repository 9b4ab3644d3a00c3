"""Reads a delivery's row with all that decides it, and writes it back."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from dibs.config.channels import Channel
from dibs.features.alerts.delivery import format2, places
from dibs.features.alerts.delivery.decision import Facts, decide
from dibs.features.alerts.delivery.inhibition import Source, sources_among
from dibs.features.alerts.delivery.rows import DeliveryRow
from dibs.features.alerts.delivery.state import DeliveryState, Owed
from dibs.features.alerts.rows import AlertRow
from dibs.features.alerts.rules import Key
from dibs.features.alerts.silences import SilencesRow
from dibs.model.alerts import Alert
from dibs.model.problems import UnreadableRow
from dibs.runtime.services import Services
from dibs.store.table import Table

_MOST_SOURCES = 100


@dataclass
class Case:
    row: DeliveryRow
    """As it was last read or written."""
    state: DeliveryState
    """The working copy."""
    key: Key
    silences: SilencesRow
    arrived: list[Owed] = field(default_factory=list)
    """What others have added to the row since it was read. They change nothing else."""

    def save(self, table: Table, place: int | None, now: datetime) -> None:
        seen = self.row.state or DeliveryState()

        def merge(row: DeliveryRow) -> DeliveryRow:
            state, stored = self.state.copy(), row.state or seen
            self.arrived += [o for o in stored.owed if not (seen.knows(o.event) or o.is_reminder)]
            before = state.copy()
            for owed in self.arrived:
                state.add(owed)
            row.store(state, _place_after(before, state, row.sk, place), now)
            return row

        with suppress(UnreadableRow):  # It must not hold up the channel's other keys.
            self.row = table.change(self.row, merge)


def read(
    services: Services, pairs: Sequence[tuple[str, str]], alerts: Sequence[AlertRow] | None = None
) -> list[Case]:
    """For each channel and key. A row that cannot be read counts as blank, and so mutes nothing.

    Only a sender reads the keys' rows here. Others pass `alerts`, and need no credentials.
    """
    names = list(dict.fromkeys(name for _, name in pairs))
    wanted: list[Any] = [DeliveryRow.named(*each) for each in pairs]
    wanted += [*map(format2.ReceiptsRow.named, names), SilencesRow.only()]
    wanted += map(AlertRow.named, names if alerts is None else ())
    found = services.table.read_many(wanted if pairs else [], or_blank=True)
    found += alerts or ()
    keys = {row.name: _key_in(row) for row in found if isinstance(row, AlertRow)}
    receipts = {row.name: row for row in found if isinstance(row, format2.ReceiptsRow)}

    def case_of(row: DeliveryRow) -> Case:
        key, old, silences = keys[row.sk], receipts[row.sk], found[len(pairs) + len(names)]
        if row.state:
            return Case(row, row.state.copy(), key, silences)
        name = old.name_for(services, row.name) if alerts is None else row.name
        return Case(row, old.state_of(name, key), key, silences)

    return [case_of(row) for row in found[: len(pairs)]]


def change(
    services: Services, channel: str, key: str, add: Callable[[DeliveryState], None]
) -> bool:
    """Add to what a channel is owed, and return whether the row now needs a look."""
    (case,), now = read(services, [(channel, key)]), services.clock.now()

    def rule(row: DeliveryRow) -> bool:
        before = row.state or case.state
        add(state := before.copy())
        row.store(state, _place_after(before, state, key, row.place), now)
        return row.place is not None

    return services.table.change(case.row, rule)


class Judge:
    """Decides for one channel. It searches for sources once, so it must not be kept for long."""

    def __init__(self, services: Services, name: str, channel: Channel) -> None:
        self._services, self._name, self._channel = services, name, channel
        self._rules = list(services.settings.config.inhibit.values())
        self._candidates: list[str] | None = None

    def facts(self, cases: Sequence[Case]) -> list[Facts]:
        states = [case.state for case in cases]
        events = [*(o.event for s in states for o in s.owed), *(s.told for s in states if s.told)]
        has_target = any(rule.target.takes(e.alert) for rule in self._rules for e in events)
        sources, now = self._sources() if has_target else [], self._services.clock.now()
        return [Facts(c.key, self._channel, c.silences.active(now), sources, now) for c in cases]

    def is_source(self, alert: Alert) -> bool:
        return any(rule.source.takes(alert) for rule in self._rules)

    def note_told(self, alerts: Iterable[Alert]) -> None:
        if self._candidates is not None:
            told = [each.key for each in alerts if self.is_source(each)]
            self._candidates = list(dict.fromkeys([*told, *self._candidates]))[:_MOST_SOURCES]

    def _sources(self) -> list[Source]:
        """The index may lag, and then nothing is inhibited."""
        table, now = self._services.table, self._services.clock.now()
        if (names := self._candidates) is None:
            firing = table.indexed("firing", AlertRow, AlertRow.until > now)
            keys = (each["pk"]["S"].partition("#")[2] for each in firing)
            names = [key for key in keys if any(rule.source.takes_key(key) for rule in self._rules)]
        rows = table.read_many([*map(AlertRow.named, names)], or_blank=True)
        rows = [row for row in rows if row.event and self.is_source(row.event.alert)][
            :_MOST_SOURCES
        ]
        self._candidates = [row.name for row in rows]
        found = read(self._services, [(self._name, row.name) for row in rows], rows)
        return sources_among(((case.key, case.state.told) for case in found), self._rules, now)


def place_of(case: Case, facts: Facts) -> int | None:
    return places.after_decision(case.row.sk, decide(case.state, facts), case.state.owed)


def _place_after(
    before: DeliveryState, state: DeliveryState, key: str, place: int | None
) -> int | None:
    """Whatever is added brings the row's look forward, and the look decides the rest."""
    if state == before:
        return place
    arrivals = [places.on_arrival(key, each) for each in state.owed if not before.knows(each.event)]
    in_line = [place] if place and places.severity_of(place) else []
    return min([*arrivals, *in_line], default=places.at_once(key))


def _key_in(row: AlertRow) -> Key:
    with suppress(UnreadableRow):
        return row.load()
    return Key()
