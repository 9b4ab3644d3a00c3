"""What a new dibs.toml would leave open at the channels that it removes. It only reads."""

from datetime import datetime

from dibs.config.channels import PagerDutyChannel, SnsChannel
from dibs.config.schema import Config
from dibs.features.alerts.delivery.destinations import destination_of
from dibs.features.alerts.delivery.format2 import ReceiptsRow
from dibs.features.alerts.delivery.rows import ChannelRow, DeliveryRow
from dibs.features.alerts.rows import AlertRow
from dibs.store.table import Table


def dropped_channels(old: Config, new: Config) -> list[str]:
    """Those whose name is gone, or now stands for another type. Some may only be renamed."""
    return [n for n, was in old.channels.items() if type(new.channels.get(n)) is not type(was)]


def left_open(
    table: Table, old: Config, new: Config, topic_arn: str, now: datetime
) -> dict[str, list[str]]:
    """For each removed channel, the keys whose end it would never hear of.

    A pager keeps an incident open until it is told, so there a key counts even if it has stopped
    firing. `old` needs no secrets.
    """
    staying = [*new.channels.values(), SnsChannel(topic_arn=topic_arn)]
    heirs = {destination_of(each, topic_arn) for each in staying}
    rows = table.read_many([*map(ChannelRow.named, dropped_channels(old, new))], or_blank=True)
    destinations = {row.name: row.pace.destination if row.pace else None for row in rows}
    # A name that is still in use keeps its rows, so no other channel takes them over.
    removed = {n: d for n, d in destinations.items() if d not in heirs or n in new.channels}
    if not removed:
        return {}
    entries = table.indexed("firing", AlertRow, AlertRow.until > now)
    firing = {each["pk"]["S"].partition("#")[2] for each in entries}
    pagers = {name for name in removed if isinstance(old.channels[name], PagerDutyChannel)}
    known = table.names(AlertRow) if pagers else firing
    receipts = table.read_many([*map(ReceiptsRow.named, known)], or_blank=True)
    found = {}
    for name, destination in removed.items():
        is_open = {row.name: _was_open(row, name, destination) for row in receipts}
        is_open |= {
            r.sk: bool(r.state.incidents) for r in table.parts(DeliveryRow, name) if r.state
        }
        found[name] = sorted(k for k in is_open if is_open[k] and (name in pagers or k in firing))
    return {name: keys for name, keys in found.items() if keys}


def _was_open(row: ReceiptsRow, name: str, destination: str | None) -> bool:
    """By what 0.2.0 told the channel, under this name or an earlier one."""
    receipts = row.channels or {}
    if name in receipts:
        return receipts[name].is_open
    return any(
        r.is_open and destination and r.destination == destination for r in receipts.values()
    )
