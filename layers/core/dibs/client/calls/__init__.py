"""Each call of the API, as a generator of steps."""

from dibs.client.calls import (
    alerts,
    events,
    following,
    inboxes,
    jobs,
    keys,
    leased,
    locks,
    pings,
    publishes,
    reconciler,
    runs,
)

__all__ = [
    "alerts",
    "events",
    "following",
    "inboxes",
    "jobs",
    "keys",
    "leased",
    "locks",
    "pings",
    "publishes",
    "reconciler",
    "runs",
]
