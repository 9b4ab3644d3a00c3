"""Locks."""

import os
import socket
from collections.abc import Callable
from functools import partial

from dibs.client import holding
from dibs.client.api import Api, fetch, items, path_to
from dibs.client.errors import ClaimLost, Refused, Unreachable
from dibs.client.holding import Claimant, H
from dibs.client.polling import Poller
from dibs.client.steps import Call, Length, Stream, Timer
from dibs.model.fields import Page, clip
from dibs.model.locks import LONGEST_OWNER, HoldStatus, LockHold, LockView, OwnLockHold
from dibs.model.problems import Code, problem

_UNRELEASED = (
    "dibs: Dibs could not be told that the lock %s is released. It stays held until `dead_after` "
    "has passed, or `dibs unlock %s` frees it."
)


def lock(
    api: Claimant[H],
    name: str,
    *,
    limit: int = 1,
    wait: Length | None = None,
    owner: str | None = None,
    on_waiting: Callable[[LockHold], None] | None = None,
) -> Call[tuple[H, H]]:
    """Hold a lock for the length of a block. After `wait`, raise `Refused` (`lock_held`).

    with client.lock("migrate") as hold:
        migrate(fence=hold.fence)
    """
    timer, path = Timer(wait), path_to("locks", name, "holds")
    owner = owner or clip(f"{socket.gethostname()}:{os.getpid()}", LONGEST_OWNER)
    while True:
        asked, body = Timer(), {"limit": limit, "wait": bool(timer.left), "owner": owner}
        try:
            mine = yield from fetch(api, OwnLockHold, "POST", path, body)
        except Unreachable as failure:
            advice = f"If the request got through, {owner} holds {name} until `dead_after` passes"
            raise failure.with_advice(f"{advice}; `dibs unlock` frees it.") from failure
        hold = api.hold_type(api, f"{path}/{mine.id}", mine.token, mine.timing, asked)
        hold.id, hold.fence, hold.slot = mine.id, mine.fence, mine.slot
        hold.result_matters = False
        if mine.status is not HoldStatus.HELD:
            waiting = _poll(Poller(api, timer, has_answered=True), hold, mine, on_waiting)
            yield from holding.await_turn(hold, waiting)
        if hold.fence:  # Otherwise it was dropped during a long outage, and joins the line again.
            hold.watch = partial(_watch, hold, mine)
            hold.on_unreported = lambda *_: holding.log.warning(_UNRELEASED, name, name)
            return hold, hold


def _poll(
    poller: Poller,
    hold: holding.BaseHold,
    mine: OwnLockHold,
    on_waiting: Callable[[LockHold], None] | None,
) -> Call[None]:
    while True:
        current = yield from _ask(poller, mine)
        if current.status is HoldStatus.HELD:
            yield from holding.confirm(hold)
            hold.fence, hold.slot = current.fence, current.slot
        if current.status in (HoldStatus.HELD, HoldStatus.DEAD):
            return
        if current.ended:
            raise ClaimLost(f"The wait for the lock {mine.lock} has ended. {current.error}")
        if not poller.may_ask_again:
            detail = f"The lock {mine.lock} was still held when the wait ended. Try it later."
            raise Refused(problem(Code.LOCK_HELD, detail))
        if on_waiting:
            on_waiting(current)


def _watch(hold: holding.BaseHold, mine: OwnLockHold, poller: Poller) -> Call[None]:
    holding.hear_of(hold, (yield from _ask(poller, mine)))


def _ask(poller: Poller, mine: OwnLockHold) -> Call[LockHold]:
    path = path_to("locks", mine.lock, "holds", mine.id, "poll")
    return poller.ask(LockHold, "POST", path, token=mine.token)


def lock_status(api: Api, name: str) -> Call[LockView]:
    return fetch(api, LockView, "GET", path_to("locks", name))


def locks(api: Api) -> Stream[LockView]:
    return items(api, Page[LockView], path_to("locks"))


def break_hold(api: Api, name: str, hold_id: str, *, reason: str | None = None) -> Call[LockHold]:
    return fetch(
        api, LockHold, "DELETE", path_to("locks", name, "holds", hold_id), query={"reason": reason}
    )
