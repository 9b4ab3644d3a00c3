"""The client's calls against the real routes, on a clock that the test moves."""

from itertools import pairwise

import pytest

from dibs import NoMail, Unreachable
from dibs.client import calls
from dibs.client.steps import Answer, NoAnswer
from tests.support.driver import Driver
from tests.support.mail import SUBJECT, compose, through_ses
from tests.support.pager import Pager
from tests.support.shop import Shop


@pytest.fixture
def driver(quick, monkeypatch):
    quick.configure(inboxes={"default": {"type": "ses", "domain": "inbox.test"}})
    return Driver(quick, monkeypatch)


def after(driver, seconds, action):
    began, done = driver.world.clock.now(), []

    def check():
        if not done and (driver.world.clock.now() - began).total_seconds() >= seconds:
            done.append(action())

    driver.on_pause = check


def gaps(driver):
    """For each request but the last: the seconds waited by then, and the seconds to the next."""
    times = [at.timestamp() for at, _ in driver.sent]
    return [(a - times[0], b - a) for a, b in pairwise(times)]


def test_a_ten_minute_build_is_followed_in_130_requests_that_hold_no_function(quick, driver):
    shop = Shop(quick)
    claim = shop.claim()
    after(driver, 600, lambda: shop.finish(claim))
    quick.tap.calls.clear()
    assert driver(calls.following.wait, "shop", claim["id"]).status == "succeeded"
    assert len(driver.sent) <= 130
    assert quick.tap.calls["get"] == len(driver.sent) + 1, "one read each, and the finish's"
    assert all(gap <= max(0.5, waited / 20) for waited, gap in gaps(driver))


def test_mail_is_looked_for_within_300_ms_at_first_and_a_miss_is_explained(driver):
    lease = driver(calls.inboxes.lease)
    driver.sent.clear()
    with pytest.raises(NoMail, match=lease.address):
        driver(calls.inboxes.message, lease.id, timeout="1m")
    assert all(
        gap <= (0.3 if waited < 10 else max(0.5, waited / 20)) for waited, gap in gaps(driver)
    )
    assert 59.9 < sum(gap for _, gap in gaps(driver)) < 60.5


@pytest.mark.parametrize(("fault", "seconds"), [(Answer(429, b"", {}), 3000), (NoAnswer(), 240)])
def test_a_queued_builder_sits_out_throttling_and_outages(quick, driver, fault, seconds):
    shop, began = Shop(quick), quick.clock.now()
    holder = shop.claim(revision="a")
    after(driver, seconds, lambda: shop.finish(holder))

    def around(perform):
        return fault if 1 < (quick.clock.now() - began).total_seconds() < seconds else perform()

    driver.around = around
    build, hold = driver(calls.publishes.build, "shop", revision="b")
    assert (build.deployment.status, hold.fence, hold.lost) == ("building", 2, False)
    assert len(driver.sent) < seconds / 1.5, "it backs off"


@pytest.mark.parametrize("down_at", [20, 55, 59])
def test_mail_is_found_after_an_outage_across_the_deadline(quick, driver, down_at):
    lease, began = driver(calls.inboxes.lease), quick.clock.now()
    after(driver, 59, lambda: through_ses(quick, lease.address, compose()))

    def around(perform):
        is_down = down_at < (quick.clock.now() - began).total_seconds() < 65
        return NoAnswer() if is_down else perform()

    driver.around = around
    assert driver(calls.inboxes.message, lease.id, timeout="1m").subject == SUBJECT


def test_a_wrong_url_ends_a_wait_soon(quick, driver):
    began, driver.around = quick.clock.now(), lambda _perform: NoAnswer("refused")
    with pytest.raises(Unreachable, match="DIBS_URL"):
        driver(calls.following.wait, "shop", "x")
    assert (quick.clock.now() - began).seconds <= 10


def test_only_three_requests_are_held_at_once(quick):
    shop = Shop(quick)
    claim, held = shop.claim(), []

    def wait():
        began = quick.clock.now()
        assert shop.read(claim, "?since=9&wait=20").status == 200
        held.append((quick.clock.now() - began).seconds)
        quick.clock.time = began  # So that the next is at the same time.

    for _ in range(5):
        wait()
    quick.advance("3s")
    wait()
    assert held == [2, 2, 2, 0, 0, 2]


@pytest.fixture
def lossy(driver):
    """Every request takes effect, has its reply lost, and is resent."""

    def around(perform):
        answer = perform()
        return NoAnswer() if len(driver.sent) % 2 else answer

    driver.around = around
    return driver


def test_a_resent_silence_is_one_silence_and_ends_once(lossy):
    made = lossy(calls.alerts.silence, "db/", "1h")
    assert [each.id for each in lossy(calls.alerts.silences)] == [made.id]
    lossy(calls.alerts.end_silence, made.id)
    assert lossy(calls.alerts.silences) == []


def test_a_resent_p0_pages_once(quick, lossy):
    assert lossy(calls.alerts.alert, "db", "Down", severity="P0").outcome == "accepted"
    assert Pager(quick).told() == ["P0"]


def test_resent_claims_are_the_same_claims(quick, lossy):
    lossy(calls.inboxes.lease)
    assert sum(pk.startswith("lease#") for pk, _ in quick.tap.store.items) == 1
    assert lossy(calls.locks.lock, "migrate", wait=0)[0].fence == 1
    assert lossy(calls.runs.run, "meter", every="1h")[0].run.fence == 1
    assert not lossy(calls.publishes.publish, "shop").joined


@pytest.mark.parametrize(
    ("path", "first", "second"),
    [
        ("/v1/apps/shop/deployments", {"revision": "v1"}, {"revision": "v2"}),
        ("/v1/jobs/meter/runs", {"every": "1h"}, {"every": "2h"}),
        ("/v1/locks/migrate/holds", {}, {"limit": 2}),
    ],
)
def test_a_key_that_is_reused_for_another_body_is_an_error(world, path, first, second):
    answers = [
        world.post(path, b, headers={"idempotency-key": "k"}) for b in (first, second, first)
    ]
    assert answers[1].outcome == (422, "idempotency_key_reused")
    assert answers[2]["id"] == answers[0]["id"]
