"""Words what is owed for a channel. Pure."""

from urllib.parse import quote

from dibs.features.alerts.channels.notice import Digest, Notice
from dibs.features.alerts.delivery.state import MOST_INCIDENTS, DeliveryState, Owed, incident_of
from dibs.model.ids import digest


def notice_for(channel: str, owed: Owed, state: DeliveryState, url: str) -> Notice:
    """`state` is from before it is sent, and `url` is that of the console."""
    event, incident = owed.event, incident_of(owed.event)
    others = [each for each in state.incidents if each != incident]
    # A receiver drops a repeated id, so one that is rightly sent again needs another.
    if owed.is_reminder:
        occasion = [str(state.told_at)]
    else:
        occasion = [str(state.resolves_sent)] if event.is_resolve and state.resolves_sent else []
    return Notice(
        id=f"alert-{digest(event.id, channel, *occasion)}",
        state=event.state,
        alert=event.alert,
        at=event.at,
        link=f"{url}/#alerts/{quote(event.alert.key, safe='')}" if url else None,
        is_flapping=owed.is_alert and state.begins_to_flap(event),
        is_reminder=owed.is_reminder,
        acknowledged_by=event.actor if event.is_ack else None,
        incident=incident,
        # The oldest incidents make room, or a resolve could never end them all.
        others=others[: 1 - MOST_INCIDENTS] if event.is_firing else state.incidents,
    )


def digest_of(notices: list[Notice], url: str) -> Digest:
    """The most severe key first. A key's lines keep their order, so its last is its last state."""
    mildest_first = sorted(notices, key=lambda each: each.alert.severity, reverse=True)
    worst = {each.alert.key: each.alert.severity for each in mildest_first}
    lines = sorted(notices, key=lambda each: worst[each.alert.key])
    link = f"{url}/#alerts" if url else None
    return Digest(f"digest-{digest(*(each.id for each in lines))}", lines, link)
