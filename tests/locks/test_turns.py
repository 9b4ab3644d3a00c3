"""Who gets a lock, and when, while every caller is alive."""

import pytest

from dibs.features.locks.rules import MOST_WAITERS
from tests.support.locker import Locker


def test_an_idle_lock_costs_one_table_call(world, lock):
    for fence, limit in enumerate([1, 1, 3, 1], 1):
        world.tap.calls.clear()
        hold = lock.take(limit=limit)
        assert world.tap.calls == {"update": 1}
        assert (hold.status, hold["status"], hold["fence"]) == (201, "held", fence)
        assert lock.view["limit"] == limit
        lock.finish(hold)


def test_a_free_place_under_a_limit_costs_one_table_call(world, lock):
    holds = [lock.take(limit=3) for _ in range(3)]
    assert world.tap.calls == {"update": 3}
    lock.finish(holds.pop(1))
    world.tap.calls.clear()
    holds.append(lock.take(limit=3))
    assert world.tap.calls == {"update": 1}
    assert [each["fence"] for each in holds] == [1, 3, 4]
    assert lock.holders == [each["id"] for each in holds]


def test_waiters_take_turns_in_order_of_arrival(lock):
    holder, *line = [lock.take() for _ in range(4)]
    assert [(each.status, each["status"]) for each in line] == [(202, "waiting")] * 3
    assert [lock.poll(each)["position"] for each in line] == [1, 2, 3]
    for fence in (2, 3, 4):
        lock.finish(holder)
        holder, *line = line
        assert all(lock.poll(each)["status"] == "waiting" for each in reversed(line))
        taken = lock.poll(holder)
        assert (taken["status"], taken["fence"]) == ("held", fence)


def test_a_newcomer_does_not_take_the_place_that_a_waiter_is_due(lock):
    holder, waiter = lock.take(), lock.take()
    lock.finish(holder)
    assert lock.take(wait=False).outcome == (409, "lock_held")
    assert lock.take().status == 202
    assert lock.poll(waiter)["status"] == "held"


def test_a_limit_admits_that_many_and_each_release_one_more(lock):
    holds = [lock.take(limit=3) for _ in range(5)]
    assert [each.status for each in holds] == [201, 201, 201, 202, 202]
    lock.finish(holds[1])
    assert [lock.poll(holds[n])["status"] for n in (4, 3, 4)] == ["waiting", "held", "waiting"]
    assert lock.holders == [holds[n]["id"] for n in (0, 2, 3)]


@pytest.mark.parametrize("other", [1, 3])
def test_the_limit_changes_only_once_nobody_holds_or_awaits_the_lock(lock, other):
    first, second, waiter = (lock.take(limit=2) for _ in range(3))
    for leaver in (first, second, waiter):
        refusal = lock.take(limit=other)
        assert refusal.outcome == (409, "limit_mismatch")
        assert f"a limit of 2, and this request has {other}" in refusal["detail"]
        lock.finish(leaver, "cancelled")
    assert [lock.take(limit=other).status for _ in range(other + 1)] == [201] * other + [202]


def test_a_caller_that_will_not_wait_learns_who_holds_the_lock_and_leaves_no_trace(lock):
    assert lock.take(wait=False, owner="ci-7").status == 201
    before, refusal = lock.view, lock.take(wait=False)
    assert refusal.outcome == (409, "lock_held")
    assert "held by ci-7" in refusal["detail"]
    assert lock.view == before


@pytest.mark.parametrize(("limit", "rest"), [(3, ""), (5, " and 2 more")])
def test_a_refusal_counts_the_holders_that_it_does_not_name(lock, limit, rest):
    for n in range(limit):
        lock.take(limit=limit, owner=f"ci-{n}")
    assert f"held by ci-0, ci-1, ci-2{rest}. " in lock.take(limit=limit, wait=False)["detail"]


def test_a_waiter_can_leave_the_line_but_cannot_act_as_a_holder(lock):
    holder, leaver, last = (lock.take() for _ in range(3))
    assert lock.heartbeat(leaver).outcome == lock.finish(leaver).outcome == (409, "claim_lost")
    assert lock.finish(leaver, "cancelled").status == 200
    assert (lock.holders, lock.waiters) == ([holder["id"]], [last["id"]])


def test_a_waiter_may_wait_for_days(quick):
    quick.configure(claims={"dead_after": "1h"})
    lock = Locker(quick)
    holder, waiter = lock.take(), lock.take()
    for _ in range(100):
        quick.advance("50m")
        assert (lock.heartbeat(holder).status, lock.poll(waiter)["position"]) == (200, 1)
    lock.finish(holder)
    assert lock.poll(waiter)["status"] == "held"


def test_eager_polls_only_read(world, lock):
    _, waiter = lock.take(), lock.take()
    world.tap.calls.clear()
    for _ in range(4):
        world.advance("1s")
        lock.poll(waiter)
    assert world.tap.calls == {"get": 4}


@pytest.mark.slow
def test_a_full_line_refuses_the_next_caller_until_one_leaves(world, lock):
    lock.take()
    line = [lock.take(owner="🔒" * 100) for _ in range(MOST_WAITERS)]
    assert [each.status for each in line] == [202] * 200
    assert lock.take().outcome == (409, "limit_reached")
    lock.finish(line[0], "cancelled")
    assert lock.poll(lock.take())["position"] == 200


@pytest.mark.parametrize(
    "fields", [{"limit": 0}, {"limit": 101}, {"wait": "10m"}, {"owner": "a\nb"}, {"limt": 2}]
)
def test_a_bad_request_takes_nothing(quick, fields):
    assert Locker(quick).take(**fields).outcome == (400, "invalid_request")
    assert not quick.tap.calls


def test_only_locks_in_use_are_listed(world):
    holds = {name: Locker(world, name).take() for name in ("c", "a", "b")}
    Locker(world, "b").finish(holds["b"])
    assert [each["lock"] for each in world.get("/v1/locks")["items"]] == ["a", "c"]
    assert world.get("/v1/locks/b")["holders"] == []
    assert world.get("/v1/locks/d").outcome == (404, "not_found")


def test_the_front_of_the_line_sees_the_end_of_a_long_hold_within_two_seconds(world, lock):
    _holder, *waiters = (lock.take() for _ in range(5))

    def pause(hold):
        path = f"{lock.path}/holds/{hold['id']}/poll?waited=200"
        return float(world.post(path, key=hold["token"]).headers["dibs-poll-after"])

    for _ in range(20):
        world.advance("10s")
        pauses = [pause(each) for each in waiters]
    assert pauses == [2, 4, 6, 6]
