"""Channels that fail for some messages only, and channels that fail for all."""

import json

import pytest

from dibs.system import web
from tests.support.pager import channel

SLACK = {"type": "slack", "url": "https://ops.test/"}


@pytest.fixture
def world(quick):
    return quick


def choke_on_poison(world, how):
    def answer(sent):
        if "poison/" not in json.dumps(sent.json):
            return 200
        if how == "hang":
            world.clock.sleep(web.DEADLINE)
            raise TimeoutError
        return how

    world.web.answers["ops"] = answer


def reports(world):
    published = world.aws.clients["sns"].published
    return ["resolved" if "[resolved]" in each["Subject"] else "firing" for each in published]


@pytest.mark.parametrize("severity", ["P0", "P1"])
@pytest.mark.parametrize(("how", "count"), [(500, 2), (404, 2), ("hang", 2), (500, 40), (400, 40)])
@pytest.mark.slow
def test_messages_that_always_fail_keep_no_other_waiting(world, pager, how, count, severity):
    pager.fire("earlier", "P1")
    world.settle()
    choke_on_poison(world, how)
    for number in range(count):
        pager.fire(f"poison/{number}", severity)
    world.run_for("20s", step=1)
    pager.resolve("earlier")
    pager.fire("minor", "P3")
    world.run_for("2m" if how == "hang" else "45s", step=1)
    assert (pager.told(key="earlier"), pager.told(key="minor")) == (["P1", "resolved"], ["P3"])
    del world.web.answers["ops"]
    world.run_for("5m")
    assert all(pager.told(key=f"poison/{number}") == [severity] for number in range(count))


@pytest.mark.parametrize("how", [400, 500])
def test_a_digest_that_fails_for_one_alert_is_split_until_the_rest_are_told(world, pager, how):
    world.configure(channels={"ops": SLACK})
    choke_on_poison(world, how)
    keys = [f"sound/{letter}" for letter in "abcdefgh"]
    for key in [*keys[:4], "poison/0", *keys[4:]]:
        pager.fire(key, "P1")
    world.run_for("2m", step=1)
    assert [key for key in [*keys, "poison/0"] if pager.view(key)["owed"]] == ["poison/0"]


@pytest.mark.parametrize("down_for", [8, 20, 33, 100])
def test_a_channel_that_is_down_is_tried_gently_and_resumes_with_the_most_severe(
    world, pager, down_for
):
    world.web.answers["ops"] = 500
    for number, severity in enumerate(["P2", "P1", "P1", "P0", "P1"]):
        pager.fire(f"key/{number}", severity)
    world.run_for(f"{down_for}s", step=1)
    assert len(world.web.tried) <= 2 * (5 + down_for // 15)
    del world.web.answers["ops"]
    world.run_for("16s", step=1)
    assert [each.data["severity"] for each in world.web.at("ops")] == ["P0", "P1", "P1", "P1", "P2"]


@pytest.mark.parametrize("how", [400, 404, 500])
def test_refusals_are_reported_once_and_until_nothing_is_refused(world, pager, how):
    world.configure(channels={"ops": channel("ops")})
    choke_on_poison(world, how)
    pager.fire("poison/0", "P1")
    pager.fire("poison/1", "P1")
    for number in range(12):
        pager.fire(f"sound/{number}", "P1")
        world.run_for("1m", step=5)
    assert reports(world) == ["firing"]
    assert pager.view("dibs/undeliverable/channel/ops")["is_firing"]
    del world.web.answers["ops"]
    world.run_for("16m")
    assert reports(world) == ["firing", "resolved"]
