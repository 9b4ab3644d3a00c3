"""What to do next about one channel and key: send, wait, or nothing. Pure."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import dropwhile, takewhile

from dibs.config.channels import Channel
from dibs.features.alerts.delivery.inhibition import Source
from dibs.features.alerts.delivery.state import FLAP_WINDOW, DeliveryState, Outcome, Owed
from dibs.features.alerts.events import Event
from dibs.features.alerts.rules import KEPT_FOR, Key
from dibs.model.alerts import DeliveryStatus, Happening, Hold, HoldReason, Severity
from dibs.model.silences import Silence, muted_until

# Whatever ends a hold early asks for a look. These looks are for when that is lost.
_SOONEST_RECHECK, _LATEST_RECHECK = timedelta(minutes=1), timedelta(minutes=10)


@dataclass(frozen=True)
class Facts:
    """All that a decision depends on, besides the row itself."""

    key: Key
    channel: Channel
    silences: Sequence[Silence]
    sources: Sequence[Source]
    now: datetime


@dataclass(frozen=True)
class Decision:
    send: Owed | None = None
    """What goes next, once the channel is free and any `retry_at` has come."""
    look_at: datetime | None = None
    """When to decide again, if nothing happens before."""


def decide(state: DeliveryState, facts: Facts) -> Decision:
    """It also brings `state.owed` up to date: what is news is added, and what is not is dropped."""
    key, now = facts.key, facts.now
    if key.event:
        state.correct_time(key.event)
    for event in filter(None, [key.resolve, key.ack]):
        state.add(Owed(event=event))
    for owed in [each for each in state.owed if each.is_alert]:
        hold = _hold(owed, state, facts)
        if _is_muted_for_good(owed, hold, state, facts):
            state.last = Outcome(DeliveryStatus.SILENCED, now)
            state.drop(owed)
        elif _is_dropped(owed, hold or owed.hold, state, facts):
            state.drop(owed)
        owed.hold = hold
        owed.is_escalating |= hold is not None and hold.reason is HoldReason.DELAYED
    remind_at = _remind_at(state, facts)
    is_reminder_due = remind_at is not None and remind_at <= now
    if state.told and is_reminder_due and not any(each.is_reminder for each in state.owed):
        state.add(Owed(event=state.told, is_reminder=True))
    for owed in [each for each in state.owed if not each.is_alert]:
        owed.hold = _hold(owed, state, facts)
        if not (is_reminder_due if owed.is_reminder else _is_news(owed.event, state, facts)):
            state.drop(owed)
    looks = [_look_at(each, each.hold, now) for each in state.owed if each.hold]
    looks += [remind_at] if remind_at and not is_reminder_due else []
    return Decision(_first_to_send(state), min(looks, default=None))


def _hold(owed: Owed, state: DeliveryState, facts: Facts) -> Hold | None:
    event, alert, now = owed.event, owed.event.alert, facts.now
    if event.is_firing and (until := muted_until(facts.silences, alert, now)):
        return Hold(HoldReason.SILENCED, until)
    if alert.severity is Severity.P0:
        return None
    if not event.is_firing:
        # The resolve is held back and not the alert, so that the last word errs towards firing.
        is_flap = event.is_resolve and state.is_flapping and now < event.at + FLAP_WINDOW
        return Hold(HoldReason.FLAPPING, event.at + FLAP_WINDOW) if is_flap else None
    if source := next((each for each in facts.sources if each.inhibits(alert)), None):
        return Hold(HoldReason.INHIBITED, source.until, source.alert.key)
    due = _escalates_at(owed, state, facts)
    return Hold(HoldReason.DELAYED, due) if due and now < due else None


def _is_muted_for_good(owed: Owed, hold: Hold | None, state: DeliveryState, facts: Facts) -> bool:
    """A silence has outlasted the alert. That spares an escalation which is not due yet."""
    key, due = facts.key, _escalates_at(owed, state, facts)
    is_muted = any(each and each.reason is HoldReason.SILENCED for each in (hold, owed.hold))
    is_over = key.event is not None and owed.event.at <= key.event.at
    is_spared = owed.is_escalating and due is not None and facts.now < due
    return is_muted and is_over and not (key.is_firing(facts.now) or is_spared)


def _is_dropped(owed: Owed, hold: Hold | None, state: DeliveryState, facts: Facts) -> bool:
    """Whether an alert is not to be sent at all. `hold` is today's, or else the last look's."""
    event, key, told = owed.event, facts.key, state.told
    severity = event.alert.severity
    resolves = [each.event.at for each in state.owed if each.event.is_resolve]
    # The key may have fired again, and the resolve in between may not have reached this row yet.
    ends = [*resolves, *(each.at for each in key.timeline if each.what is Happening.RESOLVED)]
    ended_at = min((at for at in ends if event.at <= at), default=None)
    # An alert that was sent in an outage may be here before its key's row has it.
    is_recorded = key.event is not None and event.at <= key.event.at
    ack = key.ack if is_recorded and severity is not Severity.P0 else None

    if told and event.at <= told.at and told.alert.severity < severity:
        return True  # Its escalation went first.
    if told and severity is not Severity.P0 and told.alert.severity <= severity:
        if ack and key.is_current(told) and key.is_current(event):
            return True  # Someone has it, and a repeat would only remind them.
        is_flap = any(told.at <= at <= event.at < at + FLAP_WINDOW for at in resolves)
        acks = (each.at for each in key.timeline if each.what is Happening.ACKNOWLEDGED)
        # A channel that heard that someone had it must hear that nobody has it now.
        was_taken = state.told_ack and any(told.at <= at for at in acks)
        if state.is_flapping and is_flap and not was_taken:
            state.told, state.fired_at = event, event.at  # The channel never heard that it ended.
            state.last = Outcome(
                DeliveryStatus.DELIVERED, facts.now, "flapping, so changes are held back"
            )
            return True
    due = _escalates_at(owed, state, facts)
    if due and any(at and at <= due for at in (ended_at, ack and ack.at)):
        return True
    if hold is None:
        return event.at + KEPT_FOR < facts.now

    is_muted = hold.reason is HoldReason.SILENCED
    for newer in state.owed:
        is_newer = newer.is_alert and event.at < newer.event.at
        if is_newer and (is_muted or newer.event.alert.severity <= severity):
            newer.since = None if ended_at and ended_at < newer.event.at else owed.since or event.at
            newer.is_escalating |= owed.is_escalating and newer.since is not None
            return True
    if is_muted and ended_at:
        state.last = Outcome(DeliveryStatus.SILENCED, facts.now)
        return True
    is_replaced = told is not None and event.at < told.at
    return is_replaced or (ended_at is not None and hold.reason is HoldReason.INHIBITED)


def _is_news(event: Event, state: DeliveryState, facts: Facts) -> bool:
    """For a resolve or an acknowledgement, which go only to a channel that was told."""
    if event.is_resolve:
        is_to_be_told = any(each.is_alert and each.event.at <= event.at for each in state.owed)
        return (state.fired_at or event.at) <= event.at and bool(state.incidents or is_to_be_told)
    is_untold = event == facts.key.ack and event.id != state.told_ack
    return is_untold and facts.channel.hears_acks and facts.key.is_current(state.told)


def _escalates_at(owed: Owed, state: DeliveryState, facts: Facts) -> datetime | None:
    """When a channel with `after` is first told."""
    is_exempt = owed.event.alert.severity is Severity.P0 or facts.key.is_current(state.told)
    if facts.channel.after and owed.is_alert and not is_exempt:
        return (owed.since or owed.event.at) + facts.channel.after
    return None


def _remind_at(state: DeliveryState, facts: Facts) -> datetime | None:
    every, key = facts.channel.remind_every, facts.key
    is_wanted = state.told and key.is_firing(facts.now) and not key.ack
    if is_wanted and every and state.told_at and not any(each.is_alert for each in state.owed):
        return state.told_at + every
    return None


def _look_at(owed: Owed, hold: Hold, now: datetime) -> datetime:
    if hold.reason in (HoldReason.FLAPPING, HoldReason.DELAYED):
        return hold.until
    return min(hold.until, now + min(max(now - owed.event.at, _SOONEST_RECHECK), _LATEST_RECHECK))


def _first_to_send(state: DeliveryState) -> Owed | None:
    """In order of time, but a P0 and an escalation go first, and what was set aside goes last."""
    free = [each for each in state.owed if not each.hold]
    in_line = [each for each in free if not (each.failure and each.failure.retry_at)]
    p0s = [each for each in in_line if each.event.alert.severity is Severity.P0]
    for queue in (p0s, in_line):
        # A resolve with nothing to close waits for its alert.
        queue = list(dropwhile(lambda each: each.event.is_resolve and not state.incidents, queue))
        if queue:
            alerts = takewhile(lambda each: each.is_alert, queue)
            return min(alerts, key=lambda each: each.event.alert.severity, default=queue[0])
    retries = {
        each.failure.retry_at: each for each in free if each.failure and each.failure.retry_at
    }
    return retries[min(retries)] if retries else None
