"""A channel's one sender: it looks at the rows that are due, and sends what they decide.

Each send has three steps. The row notes that the channel may have the message, the message goes,
and the row notes the answer. So after a crash the message is sent again, and its channel hears
of the end even if the alert is then held back.
"""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from dibs.config.channels import Channel
from dibs.features.alerts import channels
from dibs.features.alerts.channels import Message, Notice
from dibs.features.alerts.delivery import cases, failures, places
from dibs.features.alerts.delivery.cases import Case, Judge
from dibs.features.alerts.delivery.decision import Facts, decide
from dibs.features.alerts.delivery.line import LARGEST_DIGEST, Line, Turn
from dibs.features.alerts.delivery.notices import digest_of, notice_for
from dibs.features.alerts.delivery.pacing import Pace, tier_of
from dibs.features.alerts.delivery.state import DeliveryState, Owed
from dibs.model.alerts import Severity
from dibs.model.effects import DeliveryFailed
from dibs.runtime.services import Services
from dibs.system.telemetry import record

# Nothing starts after this, which leaves the last send the time for its request and its records.
BUDGET = timedelta(seconds=5)
_LOOKS_AT_ONCE = 100


@dataclass
class _Send:
    """What one key has in a turn: one notice, or several lines of a digest."""

    case: Case
    facts: Facts
    first: Owed
    notices: list[Notice]
    if_unanswered: DeliveryState
    if_sent: DeliveryState


class Sender:
    def __init__(self, services: Services, name: str, channel: Channel, pace: Pace) -> None:
        self._services, self._name, self._channel, self._pace = services, name, channel, pace
        self._clock, self._line = services.clock, Line(services.table, name)
        self._judge = Judge(services, name, channel)

    def run(self, key: str | None, deadline: datetime) -> datetime | None:
        """Returns when it must next run. `key` is one that the index may not show yet."""
        pace = self._pace
        comes_at: datetime | None = self._clock.now()
        if not self._channel.digests:
            pace.gaps = {}
        if key:
            self._look([key])
        while (now := self._clock.now()) < deadline:
            has_looked = self._look_at_waiting(now)
            turn = self._line.next_turn(pace, now, digests=self._channel.digests)
            if turn.entries:
                self._take(turn)
            elif not has_looked:
                comes_at, pace.has_second_try = turn.comes_at, False
                break
        if pace.trouble and not pace.failures and not self._line.has_failures():
            pace.end_trouble(now)
        return min(filter(None, [comes_at, pace.look_at]), default=None)

    def _look_at_waiting(self, now: datetime) -> bool:
        """A page of the rows whose time has come or, after a change, of all that wait."""
        pace = self._pace
        if pace.recheck_from is not None:
            entries = self._line.waiting(_LOOKS_AT_ONCE, pace.recheck_from)
            pace.recheck_from = entries[-1].place + 1 if entries else None
            self._look([each.key for each in entries], may_delay=False)
        elif pace.look_at and pace.look_at <= now:
            times = {e.key: places.time_of(e.place) for e in self._line.waiting(_LOOKS_AT_ONCE)}
            pace.look_at = min(times.values(), default=None)
            self._look([key for key, at in times.items() if at <= now])
        else:
            return False
        return True

    def _look(self, keys: list[str], *, may_delay: bool = True) -> None:
        def look(found: tuple[Case, Facts]) -> None:
            case, place = found[0], cases.place_of(*found)
            if not may_delay and place and case.row.place and not places.rank_of(place):
                place = min(place, case.row.place)  # Or the cursor would meet it again.
            self._save(case, place)

        self._clock.concurrently(look, self._read(keys))

    def _take(self, turn: Turn) -> None:
        ranks = {each.key: places.rank_of(each.place) for each in turn.entries}
        room = self._pace.largest_digest or LARGEST_DIGEST if turn.is_digest else len(ranks)
        sends, others = [], []
        for case, facts in self._read(list(ranks)):
            place = cases.place_of(case, facts)
            is_in_turn = place is not None and places.rank_of(place) == ranks[case.row.sk]
            if is_in_turn and (send := self._plan(case, facts, room if turn.is_digest else 1)):
                sends.append(send)
                room -= len(send.notices)
            else:
                others.append((case, place))
        self._clock.concurrently(lambda each: self._save(*each), others)
        # A source goes before the alerts that it will hold back.
        sources = [each for each in sends if self._judge.is_source(each.first.event.alert)]
        if sends := sends if turn.is_digest else sources or sends:
            self._send(sends, turn)

    def _plan(self, case: Case, facts: Facts, most: int) -> _Send | None:
        sent, unanswered, notices = case.state.copy(), case.state.copy(), list[Notice]()
        first = decide(case.state, facts).send
        while len(notices) < most and (owed := decide(sent, facts).send):
            retry_at = owed.failure and owed.failure.retry_at
            if retry_at and (notices or facts.now < retry_at):
                break
            notices.append(notice_for(self._name, owed, sent, self._services.url))
            unanswered.note_try(owed.event, facts.now)
            sent.note_try(owed.event, facts.now)
            sent.note_sent(owed, facts.now)
        return _Send(case, facts, first, notices, unanswered, sent) if first and notices else None

    def _send(self, sends: list[_Send], turn: Turn) -> None:
        pace, before = self._pace, [each.case.state for each in sends]
        pace.tried_at = self._clock.now()
        self._clock.concurrently(lambda each: self._record(each, each.if_unanswered), sends)
        notices = [notice for each in sends for notice in each.notices]
        is_digest = turn.is_digest and len(notices) > 1
        messages: list[Message] = (
            [digest_of(notices, self._services.url)] if is_digest else [*notices]
        )
        errors = self._clock.concurrently(self._post, messages)
        now, is_message_to_blame = self._clock.now(), True
        if successes := errors.count(None):
            pace.note_success()
            record("alert.delivered", successes, channel=self._name)
        outcomes = []
        for send, state, error in zip(sends, before, errors * len(sends), strict=False):
            if error is None:
                state = send.if_sent
                self._judge.note_told(each.alert for each in send.notices)
            elif is_digest:
                is_message_to_blame = failures.is_bad_payload(error)
            else:
                last, severity = send.first.failure, send.first.event.alert.severity
                failure = failures.after_failure(last, error, severity, pace.successes, now)
                is_message_to_blame &= bool(
                    last and failure and failure is not last and failure.retry_at
                )
                for owed in (*state.owed, *send.if_unanswered.owed):
                    if owed.event.id == send.first.event.id:
                        owed.failure = failure
            outcomes.append((send, send.if_unanswered if error and error.unanswered else state))
        self._clock.concurrently(lambda each: self._record(*each), outcomes)
        if failed := [each for each in errors if each]:
            worst = max(failed, key=lambda each: each.retry_after)
            pace.note_failure(worst, now, pauses=not is_message_to_blame)
            if is_digest and not worst.retry_after:
                pace.largest_digest = len(notices) // 2
            outcome = "effect.undeliverable" if pace.is_reported else "effect.retried"
            record(outcome, what=f"deliver alerts to the channel {self._name}", cause=pace.trouble)
        elif turn.is_digest:
            pace.note_digest(tier_of(places.severity_of(turn.entries[0].place) or Severity.P3), now)

    def _post(self, message: Message) -> DeliveryFailed | None:
        try:
            channels.send(self._services, self._channel, message)
        except DeliveryFailed as error:
            return error
        return None

    def _record(self, send: _Send, state: DeliveryState) -> None:
        send.case.state = state
        self._save(send.case, cases.place_of(send.case, replace(send.facts, now=self._clock.now())))

    def _read(self, keys: list[str]) -> list[tuple[Case, Facts]]:
        found = cases.read(self._services, [(self._name, key) for key in keys])
        return list(zip(found, self._judge.facts(found), strict=True))

    def _save(self, case: Case, place: int | None) -> None:
        case.save(self._services.table, place, self._clock.now())
        place = self._line.seen[case.row.sk] = case.row.place
        if place is not None and places.rank_of(place) == places.WAITING:
            self._pace.look_by(places.time_of(place))
