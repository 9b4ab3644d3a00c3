"""Races that the simulation of alerts found, or that it meets too seldom to rely on."""

from datetime import timedelta

import pytest

from dibs.features.alerts.effects import Notify
from dibs.model.problems import StoreUnreachable
from dibs.tools.local.roles import running_as
from tests.support.pager import channel


@pytest.fixture
def world(quick):
    return quick


def deliver_only(world, is_wanted, on=None):
    world.relay()
    while ready := [each for each in world.queues.receivable() if is_wanted(each.effect)]:
        world.deliver(ready[0], on)


def about(name):
    return lambda effect: getattr(effect, "channel", None) == name


def rename_behind_one_function(world):
    """Returns a function whose copy of the settings still has the old name."""
    stale = world.replica()
    assert stale.settings.keyring
    assert list(stale.settings.credentials.channels) == ["ops"]
    world.configure(channels={"new": channel("ops", remind_every="10m")})
    world.sweep()
    return stale


def test_an_alert_that_was_resolved_in_time_does_not_escalate_when_its_key_fires_again(
    world, pager
):
    world.configure(channels={"ops": channel("ops", after="5m")})
    pager.fire()
    world.run_for("4m")
    pager.resolve()
    pager.fire()
    world.advance("90s")
    world.sweep()
    deliver_only(world, lambda effect: not isinstance(effect, Notify))
    assert pager.told() == []
    world.run_for("4m")
    assert pager.told() == ["P2"]


def test_an_alert_that_was_resolved_too_late_escalates_although_it_had_worsened(world, pager):
    world.configure(channels={"ops": channel("ops", after="5m")})
    pager.fire(severity="P3")
    world.run_for("4m")
    pager.fire(severity="P2")
    world.advance("2m")
    pager.resolve()
    deliver_only(world, lambda effect: isinstance(effect, Notify))
    world.run_for("10m")
    assert pager.told() == ["P2", "resolved"]


def test_an_alert_sent_under_a_channels_old_name_is_reminded_of_and_resolved(world, pager):
    pager.fire()
    pager.resolve()
    world.run_for("2m")
    stale = rename_behind_one_function(world)
    deliver_only(world, about("new"))
    pager.fire(severity="P1", on=stale)
    deliver_only(world, about("ops"), on=stale)
    world.run_for("13m")
    pager.resolve()
    world.run_for("3m")
    assert pager.told() == ["P2", "resolved", "P1", "P1", "resolved"]


def test_a_function_that_has_not_seen_a_rename_sends_no_alert_twice(world, pager):
    pager.fire()
    world.settle()
    world.advance("6m")
    stale = rename_behind_one_function(world)
    deliver_only(world, about("new"))
    deliver_only(world, about("ops"), on=stale)
    assert pager.told() == ["P2"]


def test_a_flap_is_not_damped_once_its_resolve_may_have_arrived(world, pager):
    for _ in range(3):
        pager.fire()
        world.settle()
        pager.resolve()
        world.settle()
    world.run_for("595s")
    pager.fire()
    late, world.tap.stream = world.tap.stream, []

    def take_it_and_fail(_sent):
        raise TimeoutError

    world.web.answers["ops"] = take_it_and_fail
    world.advance("6s")
    world.settle()
    assert world.web.tried[-1].type == "alert.resolved"
    del world.web.answers["ops"]
    world.tap.stream += late
    deliver_only(world, lambda effect: isinstance(effect, Notify))
    world.run_for("3m")
    assert world.web.tried[-1].type == "alert.firing"


def test_doubt_that_arises_while_a_channel_refuses_an_alert_is_kept(world, pager):
    pager.fire()
    world.relay()
    (notify,) = world.queues.of("Notify")
    world.deliver(notify, keep=True)

    def refuse_while_it_is_redelivered(_sent):
        world.web.answers["ops"] = 503
        world.deliver(notify)  # For all that this try knows, the first found the table down.
        return 503

    world.web.answers["ops"] = refuse_while_it_is_redelivered
    world.settle()
    pager.silence("db")
    del world.web.answers["ops"]
    pager.resolve()
    world.run_for("3m")
    assert pager.told() == ["resolved"]


@pytest.mark.parametrize("alert_goes_first", [False, True])
def test_an_alert_that_fails_open_after_its_write_landed_is_not_closed_by_the_resolve_before_it(
    world, pager, alert_goes_first
):
    def land_and_fail(perform):
        perform()
        raise StoreUnreachable("The table did not answer")

    pager.resolve()
    world.clock.time -= timedelta(seconds=1)  # The next function's clock is behind.
    world.tap.intercept("put", "alert", land_and_fail)
    assert pager.reason() == "fail_open"
    if alert_goes_first:
        late, world.tap.stream = world.tap.stream, []
        world.settle()
        world.tap.stream += late
    world.run_for("3m")
    assert pager.told() == ["P2"]


def test_an_alert_that_arrives_during_a_send_goes_next(world, pager):
    def raise_another(_sent):
        del world.web.answers["ops"]
        with running_as(None):
            pager.fire(severity="P1")
        deliver_only(world, lambda effect: isinstance(effect, Notify))

    world.web.answers["ops"] = raise_another
    pager.fire()
    assert pager.told() == ["P2", "P1"]


def test_a_long_silence_that_is_ended_leaves_only_the_short_one(world, pager):
    long = pager.silence("db", "8h")["id"]
    pager.fire(severity="P1")
    world.run_for("21m")
    pager.silence("db", "1m")
    world.call("DELETE", f"/v1/silences/{long}")
    world.run_for("50s")
    assert pager.told() == []
    world.run_for("20s")
    assert pager.told() == ["P1"]


def test_the_newest_alert_is_repeated_only_once_after_several_older_and_worse_ones(world, pager):
    world.web.answers["ops"] = 410
    world.web.answers["new"] = lambda _sent: world.clock.sleep(0.1)
    for severity in ("P0", "P1"):
        pager.fire(severity=severity)
        pager.resolve()
        world.run_for("2m")
    world.configure(channels={"ops": channel("ops"), "new": channel("new")})
    pager.fire()
    world.settle()
    world.configure(channels={"new": channel("new")})
    world.sweep()
    deliver_only(world, about("ops"))
    deliver_only(world, lambda effect: isinstance(effect, Notify))
    world.run_for("3m")
    assert pager.told("new") == ["P2", "P0", "P1", "P2"]
