"""`describe` says so when nobody can know whether work shipped, and only then."""

import json

import pytest

from tests.support.node import node
from tests.support.shop import Shop


@pytest.fixture
def shop(quick):
    return Shop(quick)


def described(shop, deployment):
    shown = shop.read(deployment).json
    update = {"state": shown["status"], "deployment": shown}
    return node(f"return describe({json.dumps(update)});")


def go_silent(shop):
    shop.world.run_for("7m")


@pytest.mark.parametrize("status", ["cancelled", "failed"])
def test_a_command_that_exits_0_once_stopped_may_have_shipped(shop, status):
    claim = shop.claim()
    shop.cancel(claim)
    shop.finish(claim, status, doubt="exited_0_when_stopped")
    said = described(shop, claim)
    assert status in said and said.endswith("may have shipped. Publishing again settles it.")


@pytest.mark.parametrize("was_cancelled", [False, True])
def test_it_is_unknown_whether_a_silent_builder_shipped(shop, was_cancelled):
    claim = shop.claim()
    if was_cancelled:
        shop.cancel(claim)
    go_silent(shop)
    assert "It is unknown whether it shipped" in described(shop, claim)


def test_replaced_work_says_that_its_silent_successor_may_have_shipped(shop):
    running, replaced, newest = (shop.claim(revision=each) for each in ("v1", "v2", "v3"))
    shop.finish(running)
    shop.heartbeat(newest)
    go_silent(shop)
    assert described(shop, replaced).endswith("revision v3, which may or may not have shipped.")


def test_a_plain_failure_leaves_no_doubt(shop):
    claim = shop.claim()
    shop.finish(claim, "failed", error="No disk.")
    assert described(shop, claim) == "The publish failed. No disk."
