"""What a change to an alert's key adds to the event log. Pure."""

from collections.abc import Iterator

from dibs.features.alerts.rules import Key, mark_of
from dibs.model.alerts import Happening
from dibs.model.events import DIBS, Kind, LoggedEvent

_ACTIONS = {
    Happening.RAISED: "alert.firing",
    Happening.ESCALATED: "alert.escalated",
    Happening.ACKNOWLEDGED: "alert.ack",
    Happening.RESOLVED: "alert.resolve",
}


def events_between(old: Key, new: Key, name: str) -> Iterator[LoggedEvent]:
    if old.event and old.until and not old.has_expired:
        is_raised_anew = new.event and new.event.id != old.event.id and old.until <= new.event.at
        if new.has_expired or is_raised_anew:
            yield DIBS.event(
                "alert.lapsed" if old.event.lapse_after else "alert.expired",
                Kind.ALERT,
                name,
                old.until,
                old.event.alert.title,
                cause=old.event.id,
            )
    known = {each.mark for each in old.timeline}
    for moment in new.timeline:
        is_idle_resolve = moment.what is Happening.RESOLVED and (old.resolve or not old.event)
        if moment.mark not in known and moment.what in _ACTIONS and not is_idle_resolve:
            is_shown = new.event and (new.resolve or new.ack or mark_of(new.event) == moment.mark)
            title = f" {new.event.alert.title}" if new.event and is_shown else ""
            yield (moment.actor or DIBS).event(
                _ACTIONS[moment.what],
                Kind.ALERT,
                name,
                moment.at,
                f"{moment.severity}{title}",
                cause=moment.mark,
            )
