"""Blocks that build, under the default heartbeat."""

import asyncio
from datetime import timedelta

import pytest

from dibs import AsyncClient, ClaimLost, Client
from dibs.client.calls import publishes
from dibs.model.codec import encode
from dibs.tools.local.server import Outgoing, serving
from tests.support.driver import Driver
from tests.support.live import eventually
from tests.support.shop import Shop


@pytest.fixture(scope="module")
def dibs(cluster):
    return cluster(None, 1)[0]


def test_a_block_hears_of_a_cancel_without_a_heartbeat(dibs, name):
    client = dibs.client
    with client.build(name) as build:
        client.cancel(name, build.deployment.id)
        eventually(lambda: build.hold.cancelled, 20)
    assert (build.deployment.status, client.outcome(build).shipped) == ("cancelled", False)


def test_a_task_is_stopped_by_a_broken_lock_without_a_heartbeat(dibs, name):
    async def work():
        async with AsyncClient(dibs.url, dibs.key) as client, client.lock(name):
            await client.break_hold(name, (await client.lock_status(name)).holders[0].id)
            await asyncio.sleep(20)
            pytest.fail("The work went on.")

    with pytest.raises(ClaimLost):
        asyncio.run(work())


def test_an_outage_that_begins_right_after_a_request_is_waited_out(dibs, name):
    impatient = Client(dibs.url, dibs.key, patience=0)
    with dibs.client.build(name, revision="v1"), impatient.build(name, revision="v1") as joined:
        pass
    faults = [Outgoing(503)] * 3
    shipped = Outgoing(200, encode(dibs.client.app(name).live))
    with serving(lambda _: faults.pop() if faults else shipped) as impatient.url:
        assert impatient.outcome(joined).shipped


def test_a_task_is_stopped_by_its_timeout_without_a_heartbeat(dibs, name):
    async def build():
        async with AsyncClient(dibs.url, dibs.key) as client, client.build(name, timeout="1s"):
            await asyncio.sleep(20)

    with pytest.raises(ClaimLost):
        asyncio.run(build())
    last = dibs.client.app(name).last
    assert (last.status, last.error) == ("failed", "The build timed out after 1s.")


def test_three_simultaneous_tasks_make_one_deploy(dibs, name):
    async def publish(client, all_have_asked):
        async with client.build(name) as build:
            await all_have_asked.wait()
        return bool(build.hold), (await client.outcome(build)).shipped

    async def together():
        async with AsyncClient(dibs.url, dibs.key) as client:
            barrier = asyncio.Barrier(3)
            three = asyncio.gather(*(publish(client, barrier) for _ in range(3)))
            return await asyncio.wait_for(three, 20)

    assert sorted(asyncio.run(together())) == [(False, True), (False, True), (True, True)]


def test_a_rollback_is_built_in_a_block(dibs, name):
    with dibs.client.build(name, revision="v1", source={"branch": "main"}) as good:
        pass
    with dibs.client.rebuild(name, good.deployment.id) as again:
        assert (again.deployment.revision, again.deployment.source) == ("v1", {"branch": "main"})
    assert dibs.client.outcome(again).shipped
    assert dibs.client.app(name).live.rollback_to == good.deployment.id


def test_a_queued_builder_keeps_its_place_when_its_key_expires(quick, monkeypatch):
    driver, shop = Driver(quick, monkeypatch), Shop(quick)
    running = shop.claim(revision="v1")
    driver.client = Client("https://dibs.test", quick.key("build", expires_in="1m"))
    ends_at = quick.clock.now() + timedelta(minutes=3)
    driver.on_pause = lambda: quick.clock.now() < ends_at or shop.finish(running)
    build, hold = driver(publishes.build, "shop", revision="v2")
    assert (build.deployment.status, hold.fence) == ("building", 2)
