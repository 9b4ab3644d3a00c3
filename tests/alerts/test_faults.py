"""Outages, crashes and the races between alerts and resolves."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from operator import call

import pytest

from dibs.features.alerts import memory
from dibs.model.problems import StoreUnreachable
from tests.support.pager import channel
from tests.support.shop import Shop
from tests.support.world import Crash, hook


@pytest.fixture
def world(quick):
    return quick


def abandon_next_write(world):
    """The next alert write hangs. Call the result to make it land."""
    hung = []

    def hang(perform):
        hung.append(perform)
        raise StoreUnreachable("The table gave no answer")

    world.tap.intercept("update", "alert", hang)
    return lambda: hung[0]()


def test_with_the_table_down_the_alert_is_delivered_and_repeats_are_damped(world, pager):
    world.tap.down = True
    reasons = [pager.reason(severity=s) for s in ("P2", "P2", "P1", "P0", "P0")]
    assert reasons == ["fail_open", "duplicate", "fail_open", "fail_open", "fail_open"]
    assert sorted(pager.told()) == ["P0", "P0", "P1", "P2"]


def test_with_the_queue_down_as_well_the_caller_is_told(world, pager):
    world.tap.down = world.queues.down = True
    assert pager.fire().outcome == pager.resolve().outcome == (503, "store_unreachable")
    world.queues.down = False
    assert pager.reason() == "fail_open"


def test_a_day_long_key_in_memory_survives_600_others_20_minutes_later(world, pager):
    world.tap.down = True
    pager.fire(dedupe_for="24h")
    pager.fire("brief", dedupe_for="15m")
    world.advance("20m")
    for number in range(600):
        pager.fire(f"other/{number}")
    assert (pager.reason(), pager.reason("brief")) == ("duplicate", "fail_open")


def test_a_full_memory_forgets_and_sends(world, pager, monkeypatch):
    monkeypatch.setattr(memory, "MOST_KEYS", 20)
    world.tap.down = True
    assert {pager.reason(f"k{n}") for n in range(50)} == {"fail_open"}
    assert len(world.services.per_process(memory.OutageMemory)._sent) <= 20
    assert (pager.reason("k0"), pager.reason("k49")) == ("fail_open", "duplicate")


def test_memory_does_not_swallow_an_alert_that_another_replica_resolved(world, pager):
    pager.fire()
    pager.resolve(on=world.replica())
    world.tap.down = True
    assert pager.reason() == "fail_open"
    world.tap.down = False
    pager.resolve(on=world.replica())
    assert pager.reason() == "first"
    world.tap.down = True
    assert pager.reason() == "fail_open"


def test_the_direct_copy_and_the_streams_copy_are_one_alert(world, pager):
    land = abandon_next_write(world)
    assert pager.reason() == "fail_open"
    world.run_for("10m")
    land()
    world.run_for("3m")
    assert pager.told() == ["P2"]


def test_an_abandoned_write_that_lands_after_a_resolve_opens_no_window(world, pager):
    land = abandon_next_write(world)
    pager.fire()
    pager.resolve()
    land()
    assert pager.reason() == "first"
    assert pager.told() == ["P2", "resolved", "P2"]


def test_a_replica_whose_clock_is_behind_is_not_lost_behind_a_resolve(world, pager):
    pager.fire()
    pager.resolve()
    world.settle()
    world.clock.time = world.clock.time.replace(second=28)
    assert [pager.reason(), pager.reason()] == ["first", "duplicate"]
    assert pager.told() == ["P2", "resolved", "P2"]


def test_an_old_resolve_does_not_close_a_new_page(world, pager):
    pager.fire(severity="P1")
    world.settle()
    pager.resolve()
    pager.fire(severity="P0")
    world.relay()
    [page] = [each for each in world.queues.of("Notify") if each.effect.event.is_firing]
    world.queues.messages.sort(key=lambda each: each is not page)
    for each in world.queues.messages[1:]:
        world.queues.postpone(each.effect, each, 5)
    assert pager.told() == ["P1", "P0"]
    world.run_for("1m")
    assert pager.told() == ["P1", "P0"]


def test_a_p0_waits_for_a_resolve_that_is_on_the_wire(world, pager):
    pager.fire(severity="P1")
    world.settle()
    pager.resolve()

    def page_meanwhile(sent):
        if sent.type == "alert.resolved":
            pager.fire(severity="P0")
            world.settle()

    world.web.answers["ops"] = page_meanwhile
    world.run_for("2s", step=1)
    assert pager.told() == ["P1", "resolved", "P0"]


def test_a_resolve_that_overtakes_its_page_follows_it_after_all(world, pager):
    pager.fire(severity="P0")
    pager.resolve()
    world.relay()
    for each in [each for each in world.queues.of("Notify") if not each.effect.event.is_firing]:
        world.deliver(each)
    assert pager.told() == ["P0", "resolved"]


def test_an_alert_and_its_resolve_during_an_outage_both_arrive(world, pager):
    world.tap.down = True
    pager.fire()
    assert pager.resolve()["reason"] == "fail_open"
    assert pager.told() == ["P2"]
    world.tap.down = False
    world.run_for("1m")
    assert pager.told() == ["P2", "resolved"]


def test_a_resolve_without_its_receipt_neither_delays_a_newer_alert_nor_leaves_it_closed(
    world, pager
):
    pager.fire()
    world.settle()
    pager.resolve()
    world.relay()
    world.tap.down = True
    world.advance("5s")
    pager.fire()
    assert pager.told() == ["P2", "P2"]
    world.tap.down = False
    world.run_for("3m")
    assert pager.told()[-1] == "P2"


def test_an_old_failure_does_not_reopen_a_newer_window(world, pager):
    world.web.answers["ops"] = lambda sent: 400 if sent.data["severity"] == "P3" else 200
    pager.fire(severity="P3")
    pager.fire(severity="P1")
    assert (pager.told(), pager.reason()) == (["P1"], "duplicate")


def crash(*_):
    raise Crash


def crash_after(action):
    return lambda *arguments: crash(action(*arguments))


@pytest.mark.parametrize(
    "step",
    [
        "after the claim",
        "stream lost",
        "before the queue",
        "after the queue",
        "before the send",
        "after the send",
        "after the receipt",
    ],
)
def test_a_crash_at_any_step_still_gives_the_alert(world, pager, monkeypatch, step):
    with monkeypatch.context() as patch, pytest.raises(Crash):  # noqa: PT012
        if step == "after the claim":
            world.tap.intercept("update", "alert", lambda perform: crash(perform()))
        pager.fire()
        match step:
            case "stream lost":
                crash(world.tap.stream.clear())
            case "before the queue":
                patch.setattr(world.queues, "send", crash)
            case "after the queue":
                patch.setattr(world.queues, "send", crash_after(world.queues.send))
            case "before the send":
                patch.setitem(world.web.answers, "ops", crash)
            case "after the send":
                patch.setitem(
                    world.web.answers, "ops", lambda _: world.tap.before("put", "delivery", crash)
                )
            case "after the receipt":
                record_and_crash = partial(
                    world.tap.intercept, "put", "delivery", crash_after(call)
                )
                patch.setitem(world.web.answers, "ops", lambda _: record_and_crash())
        world.settle()
    world.run_for("10m")
    received = world.web.at("ops")
    assert len({each.headers["webhook-id"] for each in received}) == 1
    assert len(received) == (2 if step == "after the send" else 1)
    assert world.sweep() == 0


def test_a_failing_channel_repeats_nothing_on_the_others_and_delays_none(world, pager):
    world.configure(channels={"chat": channel("chat"), "ops": channel("ops")})
    world.web.answers["chat"] = 503
    pager.fire()
    assert pager.told() == ["P2"]
    assert pager.view()["deliveries"][0]["status"] == "retrying"
    world.run_for("10m")
    del world.web.answers["chat"]
    world.run_for("3m")
    assert (pager.told("chat"), pager.told("ops")) == (["P2"], ["P2"])


def test_reports_of_broken_channels_cannot_loop(world, pager):
    world.configure(channels={"a": channel("a"), "b": channel("b")})
    world.web.answers.update(a=410, b=410)
    pager.fire()
    world.run_for("6m", step=1)
    reports, tries = list(world.aws.clients["sns"].published), len(world.web.tried)
    assert 1 <= len(reports) <= 2 and tries <= 2 * 30
    world.run_for("1h", step=5)
    assert len(world.web.tried) - tries == 2 * 60  # Each channel, once a minute.
    assert world.aws.clients["sns"].published == reports
    assert len(world.queues.messages) <= 4


def test_failed_deployments_raise_one_alert_which_a_success_resolves(world, pager):
    shop = Shop(world)
    shop.finish(shop.claim(), "failed", error="No space left")
    shop.claim()
    world.run_for("7m")
    shop.finish(shop.claim(), "cancelled")
    assert pager.told(key="dibs/deployment/shop") == ["P2"]
    assert "No space left" in world.web.at("ops")[0].data["body"]
    shop.ship()
    shop.ship()
    assert pager.told(key="dibs/deployment/shop") == ["P2", "resolved"]


def test_callers_cannot_use_up_the_windows_of_dibss_own_alerts(pager):
    assert pager.fire("dibs/deployment/shop")["field"] == "key"


def test_the_watchdog_is_pinged_once_a_minute_through_the_whole_pipeline(world):
    world.configure(watchdog={"url": hook("monitor")["url"]})
    world.run_for("3m")
    world.sweep()
    world.settle()
    assert len(world.web.at("monitor")) == 3
    world.advance("1m")
    world.sweep()
    world.tap.stream.clear()
    world.settle()
    assert len(world.web.at("monitor")) == 3


@pytest.mark.parametrize("fault", [Crash, TimeoutError])
@pytest.mark.parametrize("resolved_first", [True, False])
@pytest.mark.parametrize("table_down", [True, False])
def test_a_channel_that_may_have_been_told_hears_the_end_of_an_alert_that_is_then_silenced(
    world, pager, fault, resolved_first, table_down
):
    def take_it_and_fail(_sent):
        raise fault

    world.web.answers["ops"] = take_it_and_fail
    world.tap.down = table_down
    pager.fire()
    with suppress(Crash):
        world.settle()
    del world.web.answers["ops"]
    world.tap.down = False
    world.post("/v1/silences", {"prefix": "db", "duration": "1h"})
    world.clock.sleep(10)
    if not resolved_first:
        world.run_for("10m")
    pager.resolve()
    world.run_for("2h", step=300)
    assert (world.web.tried[0].type, pager.told()) == ("alert.firing", ["resolved"])


def test_a_channel_that_refused_an_alert_does_not(world, pager):
    world.web.answers["ops"] = 503
    pager.fire()
    world.settle()
    del world.web.answers["ops"]
    world.post("/v1/silences", {"prefix": "db", "duration": "1h"})
    pager.resolve()
    world.run_for("2h", step=300)
    assert pager.told() == []


def test_an_old_alert_that_an_outage_sends_again_is_resolved_again(world, pager):
    pager.fire()
    world.relay()
    copy = replace(world.queues.messages[0])
    pager.resolve()
    assert pager.told() == ["P2", "resolved"]
    world.queues.messages.append(copy)
    world.tap.down = world.queues.down = True
    world.settle()
    world.tap.down = world.queues.down = False
    world.run_for("5m")
    assert pager.told() == ["P2", "resolved", "P2", "resolved"]


def test_alerts_of_an_outage_start_no_flap_that_the_channel_was_not_told_of(world, pager):
    for _ in range(2):
        pager.fire()
        pager.resolve()
        world.run_for("1m")
    world.tap.down = True
    pager.fire()
    world.settle()
    world.tap.down = False
    world.run_for("1m")
    pager.resolve()
    assert pager.told() == ["P2", "resolved"] * 3
