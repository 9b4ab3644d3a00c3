"""How soon a waiter must read again. Pure."""

from math import ceil

from dibs.runtime.waiting import pause_after

# A line that polls at this pace fits the route's throttle on a new account, even when it is full.
_QUICKEST_FIRST_TURN, _QUICKEST_TURN, _SLOWEST_POLL = 0.25, 0.5, 30
_SLOWEST_TURN, _SLOWEST_NEAR_FRONT = 2, 6
# The front of the line is the first to notice a holder or a waiter that has died.
_WATCHED_TURN, _SLOWEST_WATCH = 10, 60


def pause_in_line(position: int, limit: int, unchanged_for: float, *, watching: bool) -> float:
    """While the lock changes hands quickly, the front keeps up. Those far behind cannot be next."""
    turns = ceil(position / limit)
    if watching:
        return min(turns * _WATCHED_TURN, _SLOWEST_WATCH)
    quickest = min(_QUICKEST_FIRST_TURN + (turns - 1) * _QUICKEST_TURN, _SLOWEST_POLL)
    slowest = min(position * _SLOWEST_TURN, _SLOWEST_NEAR_FRONT)
    return pause_after(unchanged_for, quickest, max(quickest, slowest))
