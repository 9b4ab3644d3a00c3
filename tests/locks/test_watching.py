"""Waiters that watch a socket, and so seldom read."""

import pytest


@pytest.fixture
def world(pushing):
    return pushing


def pause_of(answer):
    return float(answer.headers["dibs-poll-after"])


def test_a_handover_wakes_only_the_first_two_in_line(lock):
    holder, *line = (lock.take() for _ in range(5))
    sockets = [lock.watch(each) for each in line]
    lock.finish(holder)
    assert [each.take_hints() for each in sockets] == [1, 1, 0, 0]
    assert lock.read(line[0])["status"] == "held"
    lock.take()
    assert [each.take_hints() for each in sockets] == [0, 0, 0, 0]


def test_a_waiter_that_leaves_passes_its_offer_on(lock):
    holder, leaver, second = (lock.take() for _ in range(3))
    lock.finish(holder)
    socket = lock.watch(second)
    lock.finish(leaver, "cancelled")
    assert (socket.take_hints(), lock.read(second)["status"]) == (1, "held")


def test_a_holder_reads_once_a_minute_and_hears_that_its_hold_is_broken(lock):
    holder = lock.take()
    socket = lock.watch(holder)
    assert pause_of(lock.read(holder)) == 60
    lock.unlock(holder)
    assert (socket.take_hints(), lock.read(holder)["status"]) == (1, "broken")


def test_a_watcher_whose_hints_are_lost_is_not_passed_before_its_next_read(world, lock):
    *ahead, watcher, eager = (lock.take() for _ in range(9))
    assert pause_of(lock.read(watcher)) == 60
    for each in ahead:
        lock.finish(each, "cancelled")
    for _ in range(7):
        world.advance("10s")
        assert lock.poll(eager)["status"] == "waiting"
    assert lock.read(watcher)["status"] == "held"


def test_the_next_in_line_reads_just_as_a_dead_watchers_offer_lapses(world, lock):
    holder, dead, alive = (lock.take() for _ in range(3))
    lock.watch(dead)
    lock.finish(holder)
    began = world.clock.now()
    while (answer := lock.read(alive))["status"] == "waiting":
        world.advance(pause_of(answer))
    assert 29 < (world.clock.now() - began).total_seconds() < 31
