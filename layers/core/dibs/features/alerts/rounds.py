"""One round of a channel's sender: decide, digest, send and record some of what it is owed."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from msgspec import structs

from dibs.config.channels import Channel
from dibs.features.alerts import backlog, channels, refusals, stages
from dibs.features.alerts.backlog import OwedRow
from dibs.features.alerts.channels import Digest, Message, Notice
from dibs.features.alerts.destinations import destination_of
from dibs.features.alerts.notices import notice_for
from dibs.features.alerts.pacing import Pace
from dibs.features.alerts.receipts import Receipt
from dibs.features.alerts.routing import all_names
from dibs.features.alerts.rows import AlertRow, ReceiptsRow
from dibs.features.alerts.rules import Key, mark_of
from dibs.features.alerts.silences import SilencesRow
from dibs.features.alerts.stages import Action, Case, Decision, Owed
from dibs.model.effects import DeliveryFailed
from dibs.model.ids import digest
from dibs.model.problems import UnreadableRow
from dibs.runtime.services import Services


@dataclass(frozen=True)
class Step:
    row: OwedRow
    case: Case
    decision: Decision
    notice: Notice | None


class Round:
    def __init__(
        self,
        services: Services,
        name: str,
        channel: Channel,
        rows: list[OwedRow],
        pace: Pace,
        *,
        digests: bool,
    ) -> None:
        self._in_doubt = set(pace.in_doubt)
        self._services, self._name, self._channel, self._digests = services, name, channel, digests
        self.destination = destination_of(channel, services.topic_arn)
        self._in_use = all_names(services.settings.credentials)
        self._steps: dict[str, list[Step]] = defaultdict(list)
        self._receipts: dict[str, ReceiptsRow] = {}
        self._failures: dict[str, DeliveryFailed] = {}
        self._plan(sorted(rows, key=lambda row: row.owed.event.at))
        self._alerts_in_message = len(self.notices) if digests else 1

    @property
    def notices(self) -> list[Notice]:
        return [step.notice for steps in self._steps.values() for step in steps if step.notice]

    @property
    def marks(self) -> list[str]:
        """Of the alerts that it sends."""
        sent = (step.row.owed for steps in self._steps.values() for step in steps if step.notice)
        return [mark_of(o.event) for o in sent if o.event.is_firing and not o.is_reminder]

    def send(self) -> list[DeliveryFailed | None]:
        """How each message went."""
        notices, url = self.notices, self._services.url
        messages: list[Message] = list(notices)
        if self._digests and len(notices) > 1:
            # By key, so that no key's lines change places, and its last line is its last state.
            mildest_first = sorted(notices, key=lambda each: each.alert.severity, reverse=True)
            worst = {each.alert.key: each.alert.severity for each in mildest_first}
            notices.sort(key=lambda each: worst[each.alert.key])
            digest_id = f"digest-{digest(*(each.id for each in notices))}"
            messages = [Digest(digest_id, notices, f"{url}/#alerts" if url else None)]
        return self._services.clock.concurrently(self._send, messages)

    def is_only_refusals(self, pace: Pace) -> bool:
        """Whether all that failed had failed before, and is itself the cause."""
        return not any(map(refusals.is_channel_wide, self._failures.values())) and all(
            step.row.owed.setback and self._after_failure(step, pace).retry_at
            for name in self._failures
            for step in self._steps[name]
            if step.notice
        )

    def record(self, pace: Pace) -> None:
        self._services.clock.concurrently(lambda name: self._record(name, pace), list(self._steps))
        pace.end_doubt({mark for name in self._steps for mark in self._settled(name)})

    def _settled(self, name: str) -> set[str]:
        """The key's marks that are no longer in doubt. A refusal says nothing of earlier tries."""
        marks = {mark_of(each.case.event) for each in self._steps[name]}
        if failure := self._failures.get(name):
            return set() if failure.unanswered else marks - self._in_doubt
        return marks

    def _plan(self, rows: list[OwedRow]) -> None:
        names = list({row.owed.event.alert.key: None for row in rows})
        wanted: list[Any] = [kind.named(name) for kind in (AlertRow, ReceiptsRow) for name in names]
        wanted.append(SilencesRow.only())
        *found, silences = self._services.table.read_many(wanted, or_blank=True)
        keys = {row.name: _key_in(row) for row in found[: len(names)]}
        self._receipts = {row.name: row for row in found[len(names) :]}
        told = {name: self._receipt_in(self._receipts[name].copy()) for name in names}
        now = self._services.clock.now()
        for row in rows:
            name = row.owed.event.alert.key
            if not self._digests and any(step.notice for step in self._steps[name]):
                continue  # Messages go out side by side, so a key's next one waits for a round.
            before = structs.replace(told[name])
            owed = row.owed
            if mark_of(owed.event) in self._in_doubt:
                owed = structs.replace(owed, may_be_told=True)
            case = Case(owed, keys[name], before, self._channel, silences.active(now), now)
            decision, notice = stages.decide(case), None
            if decision.action is Action.SEND:
                notice = notice_for(self._name, row.owed, before, self._services.url)
            stages.note(self._name, case, decision.action, told[name])
            self._steps[name].append(Step(row, case, decision, notice))

    def _receipt_in(self, row: ReceiptsRow) -> Receipt:
        row.inherit(self._name, self.destination, self._in_use)
        return row.of(self._name)

    def _send(self, message: Message) -> DeliveryFailed | None:
        try:
            channels.send(self._services, self._channel, message)
        except DeliveryFailed as failure:
            about = message.notices if isinstance(message, Digest) else [message]
            self._failures.update((each.alert.key, failure) for each in about)
            return failure
        return None

    def _record(self, name: str, pace: Pace) -> None:
        table, now, steps = self._services.table, self._services.clock.now(), self._steps[name]
        if name in self._failures:
            for step in steps:
                if (owed := self._after_failure(step, pace)) is not step.row.owed:
                    backlog.replace(table, step.row, owed, now)
            return

        def note(row: ReceiptsRow) -> Case:
            receipt = self._receipt_in(row)
            for step in steps:
                stages.note(self._name, replace(step.case, now=now), step.decision.action, receipt)
            if receipt.told_at:
                receipt.destination = self.destination
            row.keep(self._name, receipt, now)
            return replace(steps[-1].case, receipt=receipt)

        with suppress(UnreadableRow):  # Or it would be sent again in every round.
            after = table.change(self._receipts[name], note)
            done = (replace(after, owed=s.row.owed) for s in steps if not s.decision.stays_owed)
            sent = (replace(after, owed=step.row.owed) for step in steps if step.notice)
            follow_ups = [*map(stages.reminder, done), *map(stages.correction, sent)]
            for owed in filter(None, [stages.difference(after.key, after.receipt), *follow_ups]):
                table.put(OwedRow.of(self._name, owed, now))
        for step in steps:
            backlog.replace(table, step.row, step.decision.stays_owed, now)

    def _after_failure(self, step: Step, pace: Pace) -> Owed:
        owed, alert = step.row.owed, step.case.event.alert
        setback = refusals.after_failure(
            owed.setback,
            self._failures[alert.key],
            alert.severity,
            alerts_in_message=self._alerts_in_message,
            successes=pace.successes,
            now=self._services.clock.now(),
        )
        return owed if setback is owed.setback else owed.set_back(setback)


def _key_in(row: AlertRow) -> Key:
    with suppress(UnreadableRow):
        return row.load()
    return Key()
