"""Crowds on a new account, with the template's defaults, in fake time."""

from itertools import pairwise

import pytest

from dibs.client import api, calls, holding
from dibs.client.steps import Pause, Send
from dibs.features.locks.rules import MOST_WAITERS
from dibs.model.claims import Result
from dibs.system import web
from tests.support.crowd import Crowd
from tests.support.lambdas import Lambdas
from tests.support.memory import MemoryTable
from tests.support.sockets import SOCKET_URL
from tests.support.world import World

pytestmark = pytest.mark.slow


@pytest.fixture(params=["", SOCKET_URL], ids=["polling", "watching"])
def crowd(request, monkeypatch):
    world = World(MemoryTable(), request.param)
    monkeypatch.setattr(web, "exchange", world.web.exchange)
    return Crowd(world, monkeypatch)


def bystander(crowd, delays):
    """A holder that heartbeats and raises a P0 every few seconds."""
    hold, _ = yield from calls.locks.lock(crowd.client, "other")
    for number in range(8):
        began = crowd.seconds
        yield from holding.confirm(hold)
        p0 = {"key": f"down/{number}", "title": "Down", "severity": "P0"}
        yield from api.request(crowd.client, "POST", "/v1/alerts", p0)
        delays.append(crowd.seconds - began)
        yield Pause(3)


def test_300_tests_that_expect_no_mail_all_pass_within_90_s(crowd):
    crowd.world.configure(inboxes={"default": {"type": "ses", "domain": "inbox.test"}})
    began, passed, delays = crowd.seconds, [], []

    def one_test():
        lease = yield from calls.inboxes.lease(crowd.client)
        yield from calls.inboxes.expect_none(crowd.client, lease.id, 5)
        passed.append(crowd.seconds - began)

    crowd.start(bystander(crowd, delays), *(one_test() for _ in range(300)))
    crowd.run()
    assert crowd.refusals[429] > 300
    assert len(passed) == 300 and max(passed) < 90
    assert len(delays) == 8 and max(delays) < 4


@pytest.mark.parametrize(
    ("crowd", "hints"),
    [("", "none"), (SOCKET_URL, "come"), (SOCKET_URL, "are lost")],
    indirect=["crowd"],
    ids=["polling", "watching", "watching in vain"],
)
def test_a_full_line_of_waiters_is_served_in_order(crowd, hints):
    turns, delays = [], []
    if hints == "are lost":
        crowd.world.sockets.carry = lambda _socket: None

    def holder():
        hold, _ = yield from calls.locks.lock(crowd.client, "shop")
        crowd.start(bystander(crowd, delays), *(waiter() for _ in range(MOST_WAITERS)))
        yield Pause(30)
        yield from holding.finish(hold, Result.SUCCEEDED)

    def waiter():
        hold, _ = yield from calls.locks.lock(crowd.client, "shop")
        turns.append((hold.id, crowd.seconds))
        yield from holding.finish(hold, Result.SUCCEEDED)

    crowd.start(holder())
    crowd.run()
    ids, times = zip(*turns, strict=True)
    assert len(ids) == MOST_WAITERS and list(ids) == sorted(ids)  # An id starts with its time.
    assert max(later - earlier for earlier, later in pairwise(times)) < (
        65 if hints == "are lost" else 10
    )
    assert len(delays) == 8 and max(delays) < 4


def test_a_queued_builder_starts_while_another_key_floods_its_route(crowd):
    path, started = "/v1/apps/{}/deployments", []
    running, other = (
        crowd.world.post(path.format(app), {"built_by": "caller", "revision": "a"})
        for app in ("shop", "other")
    )
    poll = Send("GET", f"{crowd.client.url}{path.format('other')}/{other['id']}", {}, None, 6)
    poll.headers["authorization"] = f"Bearer {crowd.world.key('read')}"
    began = crowd.seconds

    def flood():
        while not started and crowd.seconds - began < 120:
            yield poll

    def builder():
        yield Pause(1)
        build, _ = yield from calls.publishes.build(crowd.client, "shop", revision="b")
        started.append(build.deployment.status)

    def finisher():
        yield Pause(5)
        finish = f"{path.format('shop')}/{running['id']}/finish"
        yield from api.request(
            crowd.client, "POST", finish, {"status": "succeeded"}, token=running["token"]
        )

    crowd.start(builder(), finisher(), *(flood() for _ in range(6)))
    crowd.run()
    assert crowd.refusals[429] > 90 * (crowd.seconds - began)
    assert started == ["building"] and crowd.seconds - began < 60


def test_an_orchestrator_that_hangs_on_30_apps_leaves_room_for_p0s(quick):
    lambdas, hanging = Lambdas(quick), []

    def hang(sent):
        hanging.append(sent)
        quick.clock.sleep(web.DEADLINE)
        hanging.remove(sent)
        raise TimeoutError

    quick.web.answers["builds"] = hang
    for number in range(30):
        quick.post(f"/v1/apps/app-{number}/deployments", {})
    for number in range(8):
        lambdas.run_for(1)
        assert 0 < len(hanging) <= 2
        quick.post("/v1/alerts", {"key": f"down/{number}", "title": "Down", "severity": "P0"})
        lambdas.run_for(4)
        assert any(f"down/{number}" in str(each.json) for each in quick.web.at("ops"))
