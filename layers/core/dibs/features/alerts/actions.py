"""Raising and resolving alerts. When in doubt, send: a duplicate is better than a loss."""

from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta

from msgspec import structs

from dibs.features.alerts import silences
from dibs.features.alerts.effects import Record, notifications
from dibs.features.alerts.events import Event
from dibs.features.alerts.memory import OutageMemory
from dibs.features.alerts.routing import route, takers
from dibs.features.alerts.rows import AlertRow, count_repeat, raise_anew
from dibs.model.alerts import AlertAnswer, Outcome, Reason, Severity
from dibs.model.problems import Problem, StoreUnreachable, UnreadableRow
from dibs.runtime.services import TABLE_DEADLINE, Services
from dibs.system.telemetry import log_fault, record

Answer = AlertAnswer | Problem


class Intake:
    """Takes one request's events. Once the table has failed it, the rest do not wait again."""

    def __init__(self, services: Services, *, is_live: bool = True) -> None:
        """Events are live if their caller is waiting, and have not come through a queue."""
        self._services, self._is_live = services, is_live
        self._memory = services.per_process(OutageMemory)
        self._table_failed = False

    def take(self, event: Event) -> Answer:
        if event.is_firing:
            event = structs.replace(
                event, channels=route(event.alert, self._services.settings.config)
            )
        decided: list[Answer] = []
        if not self._table_failed:
            try:
                self._services.with_table_deadline(lambda: self._decide(event, decided.append))
                self._memory.clear()
            except UnreadableRow:
                log_fault("row unreadable")  # The rows of other keys may be sound.
            except StoreUnreachable:
                self._table_failed = not decided
        answer = decided[0] if decided else self._fail_open(event)
        if isinstance(answer, AlertAnswer):
            record(f"alert.{answer.reason}", key=event.alert.key, event_id=event.id)
        return answer

    def record(self, event: Event) -> None:
        """For an event that failed open. It raises for as long as the table is down."""
        try:
            self._decide(event, lambda _answer: None)
        except UnreadableRow:
            if not event.is_firing:
                raise
            log_fault("row unreadable")  # It has been sent, and must not hold up other keys.

    def _decide(self, event: Event, answer: Callable[[Answer], None]) -> None:
        """It answers as soon as it knows, so that slow work after that cannot make it fail open."""
        services, table, began = self._services, self._services.table, self._services.clock.now()

        def rule(row: AlertRow) -> tuple[AlertRow, Reason | Problem]:
            key, now = row.load(), services.clock.now()
            # Work that was abandoned at the deadline carries on, but nobody waits for it.
            is_live = self._is_live and now - began < timedelta(seconds=TABLE_DEADLINE)
            if event.is_firing:
                verdict = key.fire(event, now, is_live=is_live)
            else:
                verdict = key.end(event, is_live=is_live) or Reason.RESOLVED
            if key != row.load():
                row.store(key)
            return row, verdict

        muted_until = event.is_firing and silences.cached_muted_until(services, event.alert, began)
        row = (
            raise_anew(table, event, began).row
            if event.is_firing
            else AlertRow.named(event.alert.key)
        )
        row, verdict = table.change(row, rule)
        if isinstance(verdict, Problem):
            return answer(verdict)
        is_repeat = verdict is Reason.DUPLICATE
        stored = row.event if event.is_firing else row.resolve
        is_stored = stored is not None and stored.id == event.id
        if event.is_firing and not (is_stored or is_repeat):
            self._notify(event)  # The row has a newer event, so the stream may lack this one.
        if muted_until:
            answer(AlertAnswer(Outcome.SUPPRESSED, Reason.SILENCED, muted_until))
        elif is_repeat:
            answer(AlertAnswer(Outcome.SUPPRESSED, verdict, row.load().window_until))
        elif event.is_firing or row.event:
            answer(self._accepted(event, verdict))
        else:
            answer(AlertAnswer(Outcome.ACCEPTED, verdict, unknown_key=True))
        if is_repeat and row.until:
            count_repeat(table, row, event)
        elif is_stored and stored.alert.severity <= Severity.P1:
            # The stream brings the same messages, but behind any storm of minor alerts.
            with suppress(StoreUnreachable):
                self._notify(stored)
        return None

    def _fail_open(self, event: Event) -> AlertAnswer:
        alert, now = event.alert, self._services.clock.now()
        covered_until = self._memory.covered_until(alert, now) if event.is_firing else None
        if not event.is_firing:
            self._memory.forget(alert.key)
        elif not covered_until:
            self._notify(event)
            self._memory.remember(alert, now, now + event.window)
        late = Record(id=f"record-{event.id}-{event.at}", events=[event], failed_open=True)
        self._services.outbox.send(late)
        if covered_until:
            return AlertAnswer(Outcome.SUPPRESSED, Reason.DUPLICATE, covered_until)
        return self._accepted(event, Reason.FAIL_OPEN)

    def _notify(self, event: Event) -> None:
        for effect in notifications(event, self._services.settings.config):
            self._services.outbox.send(effect)

    def _accepted(self, event: Event, reason: Reason) -> AlertAnswer:
        if not event.is_firing:
            return AlertAnswer(Outcome.ACCEPTED, reason)
        names = takers(event.alert, self._services.settings.config)
        return AlertAnswer(
            Outcome.ACCEPTED, reason, None, names, bool(event.channels and not names)
        )
