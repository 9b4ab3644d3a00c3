"""Acknowledging, what is held back, lapses, and a silence's preview."""

import pytest
from playwright.sync_api import expect

from tests.console.test_alerts import confirm, rows
from tests.support.pager import Pager, channel


@pytest.fixture
def pager(quick):
    return Pager(quick)


def test_acknowledge_shows_who_has_it_and_the_note_as_text(pager, visit):
    pager.fire()
    tab = visit("#alerts/db")
    tab.get_by_role("button", name="Acknowledge").click()
    tab.get_by_label("Note").fill("<b>Adding</b> a disk")
    confirm(tab, "Acknowledge")
    expect(tab.get_by_role("main")).to_contain_text("admin has it: <b>Adding</b> a disk")
    expect(tab.get_by_label("Timeline")).to_contain_text("by admin: <b>Adding</b> a disk")


@pytest.mark.slow
@pytest.mark.parametrize("word", ["Acknowledge", "Resolve"])
def test_a_firing_that_looks_the_same_still_needs_a_fresh_confirmation(pager, visit, word):
    pager.fire(severity="P0")
    tab = visit()
    tab.get_by_role("button", name=word).click()
    pager.fire(severity="P0")
    confirm(tab, word)
    expect(tab.get_by_role("dialog").get_by_role("alert")).to_contain_text("has fired again")
    assert pager.view()["is_firing"] and not pager.view()["acknowledged"]
    confirm(tab, word)
    expect(tab.get_by_role("dialog")).to_have_count(0)
    assert pager.view()["acknowledged" if word == "Acknowledge" else "resolved_at"]


@pytest.mark.slow
def test_a_row_says_what_is_held_from_which_channel_and_why(quick, pager, visit):
    quick.configure(
        channels={"ops": channel("ops"), "boss": channel("boss", after="10m", match="api")},
        inhibit={"db": {"source": {"match": "db"}, "target": {"match": "api"}}},
    )
    for key in ("db", "api"):
        pager.fire(key)
        quick.settle()
    row = rows(visit()).first
    expect(row).to_contain_text("inhibitedops: held while db fires")
    expect(row).to_contain_text("delayedboss: to be told in 10 min")
    expect(row).not_to_contain_text("owed")


@pytest.mark.slow
def test_a_lapse_is_no_all_clear_and_a_repeat_keeps_its_beginning(quick, pager, visit):
    sent = {"status": "firing", "labels": {"alertname": "Lag"}, "fingerprint": "1"}
    sent["startsAt"] = quick.clock.now().isoformat()
    quick.post("/v1/integrations/alertmanager?lapse_after=2h", {"alerts": [sent]})
    for _ in range(26):
        quick.advance("10m")
        pager.fire(severity="P0")
    tab = visit()
    expect(rows(tab).first).to_contain_text("began 4 h ago25 repeatslast heard just now")
    expect(rows(tab).last.locator(".badge").first).to_have_text("lapsed")
    for text in ("last heard 4 h ago", "the problem may remain"):
        expect(rows(tab).last).to_contain_text(text)


@pytest.mark.slow
def test_a_silence_shows_its_keys_before_it_is_set(quick, pager, visit):
    for key, severity in {"db/disk": "P2", "db/down": "P0", "web": "P2"}.items():
        pager.fire(key, severity)
    tab = visit("#silences")
    tab.get_by_role("button", name="New silence").click()
    preview = tab.get_by_role("dialog").get_by_role("status")
    tab.get_by_label("Keys", exact=True).fill("db/.+")
    expect(preview).to_contain_text("It matches no key")
    tab.get_by_label("Keys", exact=True).fill("db/")
    expect(preview.locator("code")).to_have_text(["db/disk"])
    tab.get_by_label("Cover P0 too").check()
    expect(preview.locator("code")).to_have_text(["db/disk", "db/down"])
    assert quick.get("/v1/silences")["items"] == []
    confirm(tab, "Silence")
    expect(tab.locator("#messages")).to_contain_text("It matches 2 known keys (2 firing).")
