"""An alert in words: as a row of a list, or in full."""

from collections.abc import Sequence

from dibs.cli.commands import paragraphs, table, when
from dibs.model.alerts import Acknowledgement, AlertDetail, AlertView, Held, HoldReason, Severity
from dibs.model.fields import clip

HEADINGS = ["STATE", "ALERT", "TITLE", "REPEATS", "DELIVERIES", "BEGAN", "NOTES"]

_HOLDS = {
    HoldReason.SILENCED: "silenced until {until}",
    HoldReason.INHIBITED: "inhibited while {source} fires",
    HoldReason.DELAYED: "delayed until {until}, and then sent unless resolved or acknowledged",
    HoldReason.FLAPPING: "the key flaps, so its changes are held back",
    HoldReason.ACKNOWLEDGED: "someone has it, so repeats are not sent",
}


def row(alert: AlertView) -> Sequence[object]:
    standing = dict.fromkeys(alert.owed, "owed") | {d.channel: d.status for d in alert.deliveries}
    standing |= {
        h.channel: f"{h.reason} by {h.source}" if h.source else h.reason for h in alert.held
    }
    deliveries = ", ".join(f"{channel} {status}" for channel, status in standing.items())
    notes = [
        alert.acknowledged and clip(who_has_it(alert.acknowledged), 60),
        _has_lapsed(alert) and "never resolved",
        alert.lapses_at and f"last heard {when(alert.heard_at)}",
    ]
    title, began = clip(alert.title, 40), when(alert.began_at or alert.raised_at)
    said = "; ".join(each for each in notes if each)
    return [_state(alert), alert.key, title, alert.repeats, deliveries, began, said]


def in_full(alert: AlertDetail) -> list[str]:
    ack, held = alert.acknowledged, {each.channel for each in alert.held}
    lapse = when(alert.lapses_at)
    facts = {
        "key": alert.key,
        "labels": ", ".join(f"{name}={value}" for name, value in alert.labels.items()),
        "began": when(alert.began_at or alert.raised_at),
        "repeats": alert.repeats,
        "last heard": alert.heard_at and when(alert.heard_at),
        "lapses": alert.lapses_at and alert.is_firing and f"{lapse}, unless its source repeats it",
        "lapsed": _has_lapsed(alert)
        and f"{lapse}. Its source went quiet without resolving it, so the problem may remain",
        "acknowledged": ack and f"{when(ack.at)}; {who_has_it(ack)}",
        "resolved by": alert.resolved_by,
        "silenced until": alert.silenced_until and when(alert.silenced_until),
        "yet to be told": ", ".join(each for each in alert.owed if each not in held),
    }
    heading = [f"{_state(alert)}: {alert.title}", *(f"{n}: {v}" for n, v in facts.items() if v)]
    deliveries = [[d.channel, d.status, when(d.at), d.detail] for d in alert.deliveries]
    timeline = [
        [when(e.at), e.what, e.channel or e.severity, e.actor, e.detail] for e in alert.timeline
    ]
    blocks = [
        [*heading, *map(describe_hold, alert.held)],
        alert.body.split("\n") if alert.body else None,
        table(["CHANNEL", "STATUS", "SINCE", "DETAIL"], deliveries) if deliveries else None,
        table(["WHEN", "WHAT", "SEVERITY OR CHANNEL", "BY", "DETAIL"], timeline)
        if timeline
        else None,
    ]
    return paragraphs(blocks)


def describe_hold(held: Held) -> str:
    why = _HOLDS[held.reason].format(until=when(held.until), source=held.source)
    return f"held from {held.channel}: {why}"


def describe_counts(firing: dict[Severity, int]) -> str:
    counts = ", ".join(f"{count:,} {severity}" for severity, count in firing.items() if count)
    return f"Firing in all: {counts or 'none'}."


def who_has_it(ack: Acknowledgement) -> str:
    return f"{ack.actor or 'someone'} has it" + (f": {ack.note}" if ack.note else "")


def _state(alert: AlertView) -> str:
    if alert.is_firing:
        unmuted = "acknowledged" if alert.acknowledged else "firing"
        return f"{alert.severity} {'silenced' if alert.silenced_until else unmuted}"
    ending = "resolved" if alert.resolved_at else "lapsed" if _has_lapsed(alert) else "quiet"
    return f"{alert.severity} {ending}"


def _has_lapsed(alert: AlertView) -> bool:
    return alert.lapses_at is not None and not (alert.is_firing or alert.resolved_at)
