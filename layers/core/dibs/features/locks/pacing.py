"""How soon a waiter must read again."""

from math import ceil

from dibs.model.locks import PollQuery
from dibs.runtime.waiting import SAFETY_POLL, pause_after

# A line that polls at this pace fits the route's throttle on a new account, even when it is full.
_QUICKEST_FIRST_TURN, _QUICKEST_TURN, _SLOWEST_POLL = 0.25, 0.5, 30
_SLOWEST_TURN, _SLOWEST_NEAR_FRONT = 2, 6
# The front of the line is the first to notice a holder or a waiter that has died.
_WATCHED_TURN = 10


def pause_in_line(query: PollQuery, position: int, limit: int, held_for: float) -> float:
    """While the lock changes hands quickly, the front keeps up. Those far behind cannot be next."""
    turns = ceil(position / limit)
    if query.watching:
        return min(turns * _WATCHED_TURN, SAFETY_POLL)
    quickest = min(_QUICKEST_FIRST_TURN + (turns - 1) * _QUICKEST_TURN, _SLOWEST_POLL)
    slowest = min(position * _SLOWEST_TURN, _SLOWEST_NEAR_FRONT)
    return pause_after(min(query.waited, held_for), quickest, max(quickest, slowest))
