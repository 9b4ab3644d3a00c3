"""Callers that die, holds that are broken, and replies that are lost."""

import pytest

LOST = (409, "claim_lost")
RETRIED = {"idempotency-key": "first-try"}


def test_several_dead_waiters_delay_the_rest_by_under_30_s_in_all(world, lock):
    holder, *_dead, alive = (lock.take() for _ in range(7))
    lock.finish(holder)
    seen = []
    for _ in range(5):
        world.advance("5s")
        seen.append(lock.poll(alive)["status"])
    assert (seen[0], seen[-1]) == ("waiting", "held")


def test_a_waiter_that_polls_every_10_s_is_never_passed(world, lock):
    holder, slow, eager = (lock.take() for _ in range(3))
    for pause in ("4.9s", "10s", "10s", "4.9s"):
        world.advance(pause)
        lock.poll(slow)
        lock.poll(eager)
    lock.finish(holder)
    world.advance("10s")
    assert [lock.poll(each)["status"] for each in (eager, slow)] == ["waiting", "held"]


def test_a_silent_waiter_that_is_back_within_5_minutes_has_its_place_again(world, lock):
    first, silent, second, other = (lock.take() for _ in range(4))
    lock.finish(first)
    world.advance("21s")
    assert lock.poll(second)["status"] == "held"
    world.advance("269s")
    assert lock.poll(other)["position"] == 1
    assert [lock.poll(each)["position"] for each in (silent, other)] == [1, 2]
    lock.finish(second)
    assert [lock.poll(each)["status"] for each in (other, silent)] == ["waiting", "held"]


def test_a_silent_waiter_is_offered_the_lock_before_it_is_passed_over(world, lock):
    holder, silent, other = (lock.take() for _ in range(3))
    world.advance("2m")
    lock.finish(holder)
    world.advance("19s")
    assert [lock.poll(each)["status"] for each in (other, silent)] == ["waiting", "held"]


def test_a_dead_waiter_holds_up_the_line_only_once(world, lock):
    holder, _dead, second, third = (lock.take() for _ in range(4))
    lock.finish(holder)
    world.advance("21s")
    lock.finish(lock.poll(second).json | {"token": second["token"]})
    assert lock.poll(third)["status"] == "held"


def test_a_waiter_that_is_silent_for_longer_is_dropped_and_told_why(world, lock):
    holder, silent = lock.take(), lock.take()
    world.advance("4m")
    lock.heartbeat(holder)
    world.advance("61s")
    other = lock.take()
    answer = lock.poll(silent)
    assert (answer["status"], lock.waiters) == ("dead", [other["id"]])
    assert "last heard from" in answer["error"]


def test_a_silent_waiter_is_not_let_in_under_a_limit_that_it_did_not_ask_for(world, lock):
    holder, silent = lock.take(), lock.take()
    lock.finish(holder)
    world.advance("30s")
    assert lock.take(limit=2).status == 201
    assert lock.poll(silent)["status"] == "dead"


def test_a_waiter_takes_over_from_a_dead_holder_after_dead_after(world, lock):
    dead, waiter = lock.take(), lock.take()
    world.advance("299s")
    assert lock.poll(waiter)["status"] == "waiting"
    world.advance("2s")
    assert lock.poll(waiter)["fence"] == 2
    assert lock.statuses(dead, waiter) == ["dead", "held"]


def test_a_newcomer_takes_only_the_place_of_the_holder_that_died(world, lock):
    dead, alive = lock.take(limit=2), lock.take(limit=2)
    world.advance("4m")
    lock.heartbeat(alive)
    world.advance("2m")
    taker, waiter = lock.take(limit=2), lock.take(limit=2)
    assert lock.statuses(dead, alive, taker, waiter) == ["dead", "held", "held", "waiting"]


def test_a_heartbeat_that_lands_just_before_a_takeover_keeps_the_lock(world, lock):
    holder = lock.take()
    world.advance("6m")
    world.tap.before("put", "lock", lambda: lock.heartbeat(holder))
    assert lock.take().status == 202
    assert lock.holders == [holder["id"]]


@pytest.mark.parametrize("ending", ["dead", "broken"])
def test_a_replaced_holder_changes_nothing(world, lock, ending):
    old = lock.take()
    world.advance("6m") if ending == "dead" else lock.unlock(old)
    new, _waiter = lock.take(), lock.take()
    before = lock.view
    assert lock.heartbeat(old, phase="still here").outcome == LOST
    for status in ("succeeded", "failed", "cancelled"):
        assert lock.finish(old, status).outcome == LOST
    assert lock.poll(old)["status"] == lock.unlock(old)["status"] == ending
    assert lock.view == before
    assert (lock.holders, new["fence"]) == ([new["id"]], 2)


def test_breaking_a_hold_frees_only_its_place(lock):
    broken, kept, waiter = (lock.take(limit=2) for _ in range(3))
    assert lock.unlock(broken)["status"] == "broken"
    lock.poll(waiter)
    assert lock.holders == [kept["id"], waiter["id"]]


def test_the_sweep_clears_a_deserted_lock_and_its_fence_goes_on(world, lock):
    holder, waiter = lock.take(), lock.take()
    world.run_for("4m")
    lock.heartbeat(holder)
    world.run_for("4m")
    assert lock.holders == [holder["id"]]
    world.run_for("3m")
    assert lock.statuses(holder, waiter) == ["dead", "dead"]
    assert (world.get("/v1/locks")["items"], world.sweep()) == ([], 0)
    assert lock.take()["fence"] == 2


def test_the_sweep_clears_a_lock_whose_only_holder_never_spoke_again(world, lock):
    holder = lock.take()
    world.run_for("7m")
    assert (lock.statuses(holder), world.get("/v1/locks")["items"]) == (["dead"], [])


@pytest.mark.parametrize("limit", [1, 2])
def test_a_grant_whose_reply_was_lost_takes_one_place(world, lock, limit):
    world.tap.lose_reply("update", "lock")
    hold = lock.take(limit=limit)
    assert (hold.status, lock.holders, lock.waiters) == (201, [hold["id"]], [])


def test_a_waiter_whose_replies_were_lost_joins_takes_and_releases_once(world, lock):
    holder = lock.take()
    world.tap.lose_reply("put", "lock")
    waiter = lock.take()
    assert (waiter.status, lock.waiters) == (202, [waiter["id"]])
    lock.finish(holder)
    world.tap.lose_reply("put", "lock")
    assert lock.poll(waiter)["fence"] == lock.poll(waiter)["fence"] == 2
    world.tap.lose_reply("put", "lock", meanwhile=lock.take)
    assert lock.finish(waiter).status == lock.finish(waiter).status == 200
    assert [each["fence"] for each in lock.view["holders"]] == [3]


def test_a_write_that_is_resent_after_its_hold_ended_takes_nothing(world, lock):
    def others_come_and_go():
        lock.unlock(lock.view["holders"][0])
        for _ in range(3):
            lock.finish(lock.take())

    world.tap.lose_reply("update", "lock", meanwhile=others_come_and_go)
    assert (lock.take()["status"], lock.holders) == ("broken", [])


@pytest.mark.parametrize(("limit", "status"), [(1, "waiting"), (3, "held")])
def test_a_resent_request_gets_its_first_hold_with_a_token_that_works(lock, limit, status):
    lock.take(limit=limit)
    first, again = (lock.take(limit=limit, headers=RETRIED) for _ in range(2))
    assert (again.status, again["id"], again["status"]) == (200, first["id"], status)
    assert lock.finish(again, "cancelled").status == 200
    assert (len(lock.holders), lock.waiters) == (1, [])


def test_a_resent_request_keeps_its_place_however_many_came_since(lock):
    lock.take()
    first = lock.take(headers=RETRIED)
    for _ in range(20):
        lock.take()
    assert lock.take(headers=RETRIED)["id"] == first["id"] == lock.waiters[0]


def test_with_the_table_down_nobody_gets_the_lock(world, lock):
    world.tap.down = True
    assert lock.take().outcome == (503, "store_unreachable")
