"""Who is told of a key, and that the last thing that each is told is true."""

import pytest
from msgspec import structs

from dibs.features.alerts.rows import AlertRow
from dibs.model.effects import OwnAlert
from tests.support.pager import Pager, channel


@pytest.fixture
def pager(quick):
    return Pager(quick)


def change_channels(world, **channels):
    world.configure(channels=channels)
    world.run_for("1m")


def test_what_no_channel_takes_is_answered_so_and_goes_to_the_topic_if_urgent(quick, pager):
    quick.configure(channels={"ops": channel("ops", match="web/*")})
    answers = [pager.fire(f"db/{each}", each).json for each in ("P0", "P1", "P2")]
    assert [each["channels"] for each in answers] == [[], [], []]
    assert [each.get("to_topic", False) for each in answers] == [True, True, False]
    quick.queues.send(OwnAlert(id="own", key="dibs/own", at=quick.clock.now(), title="Broken"))
    quick.run_for("30s")
    published = str(quick.aws.clients["sns"].published)
    told = [key in published for key in ("db/P0", "db/P1", "db/P2", "dibs/own")]
    assert told == [True, True, False, True]


def test_whoever_was_told_of_an_alert_is_told_of_its_end_and_nobody_else(quick, pager):
    pager.fire()
    quick.settle()
    change_channels(quick, ops=channel("ops", match="web/*"), new=channel("new"))
    pager.resolve()
    quick.run_for("3m")
    assert (pager.told("ops"), pager.told("new")) == (["P2", "resolved"], [])


def test_a_new_channel_is_sent_nothing_old_but_gets_the_next_repeat(quick, pager):
    pager.fire(dedupe_for="5m")
    quick.settle()
    change_channels(quick, new=channel("new", remind_every="1m"))
    quick.run_for("5m")
    assert pager.told("new") == []
    pager.fire()
    assert pager.told("new") == ["P2"]


def test_what_a_broken_channel_is_owed_goes_to_its_replacement_whatever_its_window(quick, pager):
    quick.web.answers["ops"] = 404
    pager.fire(severity="P0", dedupe_for="1m")
    pager.fire("over")
    pager.resolve("over")
    quick.run_for("3m")
    change_channels(quick, new=channel("new"))
    quick.run_for("3m")
    assert (pager.told("new"), pager.told("new", "over")) == (["P0"], ["P2", "resolved"])


def test_a_repeat_of_an_alert_from_0_1_0_replays_nothing(quick, pager):
    pager.fire()
    quick.run_for("3m")
    row = quick.services.table.read(AlertRow.named("db"))
    row.event, row.format = structs.replace(row.event, channels=None), 1
    row.due_at = row.queued_id = row.timeline = row.marks = None
    quick.tap.store.put(row.serialize(), None)
    change_channels(quick, ops=channel("ops"), new=channel("new"))
    assert pager.reason() == "duplicate"
    quick.run_for("3m")
    assert (pager.told("ops"), pager.told("new")) == (["P2"], [])


@pytest.mark.parametrize("back_for_resolve", [False, True])
def test_fail_open_on_one_replica_resolve_on_another_and_fire_again(quick, pager, back_for_resolve):
    first, second = quick.replica(), quick.replica()
    quick.tap.down = True
    assert pager.reason(on=first) == "fail_open"
    quick.settle()
    quick.advance("10s")
    quick.tap.down = not back_for_resolve
    pager.resolve(on=second)
    quick.settle()
    quick.advance("10s")
    quick.tap.down = True
    pager.fire(on=first)
    quick.tap.down = False
    quick.run_for("10m")
    assert (pager.told()[-1], pager.view()["is_firing"]) == ("P2", True)


def test_a_write_that_lands_after_its_resolve_leaves_the_key_resolved(quick, pager):
    def resolve_meanwhile():
        quick.advance("2s")
        pager.resolve(on=quick.replica())

    quick.tap.before("update", "alert", resolve_meanwhile)
    pager.fire()
    assert (pager.view()["state"], pager.told()) == ("resolved", ["P2", "resolved"])


def test_memory_from_an_earlier_outage_damps_nothing(quick, pager):
    for _outage in range(2):
        quick.tap.down = True
        assert pager.reason() == "fail_open"
        quick.tap.down = False
        pager.fire("other")
        quick.run_for("1m")


@pytest.mark.parametrize("ends_resolved", [False, True])
def test_five_flaps_page_three_times_and_the_final_state_is_told(quick, pager, ends_resolved):
    for flap in range(5):
        pager.fire(severity="P1")
        quick.run_for("1m")
        if flap < 4 or ends_resolved:
            pager.resolve()
        quick.run_for("1m")
    quick.run_for("12m")
    pages = quick.web.at("ops", "alert.firing")
    assert [each.data.get("flapping", False) for each in pages] == [False, False, True]
    assert pager.told()[-1] == ("resolved" if ends_resolved else "P1")


def test_an_alert_long_after_a_flap_was_left_firing_is_sent(quick, pager):
    for _flap in range(4):
        pager.resolve()
        quick.settle()
        pager.fire(dedupe_for="15m")
        quick.run_for("1m")
    quick.run_for("15m")
    pager.fire()
    assert pager.told().count("P2") == 4


def test_a_backlog_that_goes_out_by_severity_is_no_flap_and_ends_resolved(quick, pager):
    pager.fire()
    pager.resolve()
    pager.fire()
    pager.fire(severity="P1")
    pager.resolve()
    assert pager.told()[-1] == "resolved"
    assert not any(each.data.get("flapping") for each in quick.web.at("ops"))


def test_a_flapping_p0_is_never_damped(quick, pager):
    for _flap in range(5):
        pager.fire(severity="P0")
        quick.settle()
        pager.resolve()
        quick.run_for("30s")
    assert pager.told() == ["P0", "resolved"] * 5
    assert not any(each.data.get("flapping") for each in quick.web.at("ops"))


def test_reminders_last_while_the_window_is_open_or_until_a_source_resolves(quick, pager):
    quick.configure(channels={"ops": channel("ops", remind_every="30m"), "chat": channel("chat")})
    pager.fire(dedupe_for="70m")
    quick.queues.send(OwnAlert(id="own", key="dibs/own", at=quick.clock.now(), title="Broken"))
    quick.run_for("130m", step=30)
    quick.queues.send(OwnAlert(id="mended", key="dibs/own", at=quick.clock.now()))
    quick.run_for("40m", step=30)
    assert (pager.told(), pager.told("chat")) == (["P2"] * 3, ["P2"])
    assert pager.told(key="dibs/own") == [*["P2"] * 5, "resolved"]


def test_a_silence_holds_reminders_back_and_they_go_on_after_it(quick, pager):
    quick.configure(channels={"ops": channel("ops", remind_every="2m")})
    pager.fire()
    quick.settle()
    quick.post("/v1/silences", {"prefix": "db", "duration": "10m"})
    quick.run_for("9m")
    assert pager.told() == ["P2"]
    quick.run_for("4m")
    assert pager.told() == ["P2"] * 3


def test_an_older_alert_does_not_follow_the_more_severe_one_that_overtook_it(quick, pager):
    quick.web.answers["ops"] = 503
    pager.fire()
    quick.run_for("5s")
    pager.fire(severity="P1")
    quick.run_for("5s")
    del quick.web.answers["ops"]
    quick.run_for("2m")
    assert pager.told() == ["P1"]


def test_a_severe_alert_that_was_refused_for_a_while_is_not_the_last_word(quick, pager):
    quick.web.answers["ops"] = lambda sent: 400 if sent.data["severity"] == "P1" else 200
    pager.fire(severity="P1")
    quick.run_for("10s")
    pager.resolve()
    pager.fire(severity="P3")
    quick.run_for("30s")
    del quick.web.answers["ops"]
    quick.run_for("5m")
    assert pager.told() == ["P3", "P1", "P3"]
