"""A contended lock, from release to the next holder, beside python-dynamodb-lock."""

import logging
import statistics
import sys
from datetime import timedelta
from functools import partial
from unittest.mock import patch

import boto3

from benchmarks import peer_lock
from benchmarks.bill import GATEWAY_SECONDS, function_seconds
from benchmarks.harness import stack, verdict
from benchmarks.metering import Meter
from benchmarks.timeline import Timeline, driving
from dibs.client import calls, holding
from dibs.client.steps import Pause
from dibs.model.claims import Result
from tests.support.memory import MemoryTable
from tests.support.sockets import SOCKET_URL
from tests.support.world import World

# Releases are spread over ten seconds, so that they fall evenly between either side's polls.
HOLDS = {
    name: [shortest + 10 * (n + 0.5) / 13 for n in range(13)]
    for name, shortest in {"5 to 15 s": 5, "three minutes": 175}.items()
}
TARGETS = {"5 to 15 s": 0.5, "three minutes": 0.1}


def dibs_handover(seconds):
    """The delay, and the table calls of the holder and the waiter. Only Dibs pays for latency."""
    world, moments = World(MemoryTable(), SOCKET_URL), []
    meter = Meter(world)

    def invoke(work, argument):
        before = meter.counts.copy()
        answer = work(argument)
        used = meter.counts - before
        return answer, GATEWAY_SECONDS + function_seconds(used["table calls"], used["hints"])

    def carry(socket):
        meter.counts["hints"] += 1
        timeline.carry(socket)

    def holder():
        hold, _ = yield from calls.locks.lock(driver.client, "shop")
        timeline.start(waiter(), *holding.background(hold))
        yield Pause(seconds)
        moments.append(timeline.seconds)
        yield from holding.finish(hold, Result.SUCCEEDED)

    def waiter():
        hold, _ = yield from calls.locks.lock(driver.client, "shop")
        moments.append(timeline.seconds)
        assert hold.fence == 2
        yield from holding.finish(hold, Result.SUCCEEDED)

    with driving(world) as driver:
        timeline = Timeline(
            world.clock, partial(invoke, driver.exchange), partial(invoke, world.sockets.open)
        )
        world.sockets.carry = carry
        timeline.start(holder())
        timeline.run()
    released, taken = moments
    return taken - released, meter.counts["table calls"]


class Peer:
    def __init__(self, client_type, time):
        self._time, self._calls = time, []
        dynamodb = boto3.resource("dynamodb")
        client_type.create_dynamodb_table(dynamodb.meta.client)
        dynamodb.meta.client.meta.events.register("before-call", lambda **_: self._calls.append(1))
        self._holder, self._waiter = client_type(dynamodb), client_type(dynamodb)
        time.await_sleepers(4)  # Each client sends heartbeats in one thread, and checks in another.

    def handover(self, seconds):
        self._calls.clear()
        held, released = self._holder.acquire_lock("shop"), self._time.monotonic() + seconds
        self._time.call_later(seconds, held.release)
        # Its one change from the defaults, by which a waiter gives up after 35 s.
        self._waiter.acquire_lock("shop", retry_timeout=timedelta(hours=1)).release()
        assert self._time.monotonic() >= released
        return self._time.monotonic() - released, len(self._calls)


def means(handover, holds):
    return [statistics.mean(each) for each in zip(*map(handover, holds), strict=True)]


def main():
    met, time = [], peer_lock.ThreadedTime()
    logging.disable()
    with peer_lock.installed() as module, stack(), patch.object(module, "time", time):
        peer = Peer(module.DynamoDBLockClient, time)
        for name, holds in HOLDS.items():
            ours, theirs = means(dibs_handover, holds), means(peer.handover, holds)
            detail = " against ".join(
                "{:.2f} s and {:.0f} table calls".format(*each) for each in (ours, theirs)
            )
            delay, table_calls = (a / b for a, b in zip(ours, theirs, strict=True))
            met.append(verdict(f"Handover after a hold of {name}", delay, TARGETS[name], detail))
        met.append(verdict("Table calls for the longer hold", table_calls, 1))
    logging.disable(logging.NOTSET)
    return all(met)


if __name__ == "__main__":
    sys.exit(not main())
