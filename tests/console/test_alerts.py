"""The views of alerts and silences."""

from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from tests.support.pager import Pager, channel


@pytest.fixture
def pager(quick):
    return Pager(quick)


def rows(tab):
    return tab.get_by_role("main").get_by_role("listitem")


def confirm(tab, word):
    tab.get_by_role("dialog").get_by_role("button", name=word).click()


def test_a_p0_among_570_p3s_is_on_top_counted_and_found(pager, visit):
    for number in range(570):
        pager.fire(f"credits/{number}", "P3")
    pager.fire("zone/down", "P0", title="The zone is down")
    tab = visit()
    expect(rows(tab).first).to_contain_text("The zone is down")
    expect(tab).to_have_title("(571) Alerts · Dibs")
    tab.get_by_role("link", name="P3 570").click()
    expect(rows(tab).first).to_contain_text("credits/569")
    assert tab.url.endswith("#alerts?severity=P3")
    tab.get_by_role("link", name="All 571").click()
    for words, found in {"zone down": "zone/down", "credits/0": "credits/0"}.items():
        tab.get_by_label("Filter").fill(words)
        expect(rows(tab).locator("code")).to_have_text([found])


@pytest.mark.slow
def test_an_alert_is_readable_after_its_window_and_counted_if_it_still_fires(quick, pager, visit):
    key = "db/a b?c#d%2F+é"
    pager.fire(key, "P1", body="96% of /var", labels={"team": "data"}, dedupe_for="1m")
    sent = {"status": "firing", "labels": {"alertname": "Lag"}, "fingerprint": "1"}
    sent["startsAt"] = quick.clock.now().isoformat()
    assert quick.post("/v1/integrations/alertmanager?dedupe_for=1m", {"alerts": [sent]})["accepted"]
    quick.run_for("2m")
    tab = visit(f"#alerts/{quote(key, safe='')}")
    for text in ("window ended", "was P1", "96% of /var", "team=data", "raised as P1", "told ops"):
        expect(tab.get_by_role("main")).to_contain_text(text)
    expect(tab).to_have_title(f"(1) {key} · Dibs")


@pytest.mark.slow
def test_only_channels_that_were_told_are_said_to_be(quick, pager, visit):
    quick.configure(
        channels={"chat": channel("chat"), "pager": channel("pager", min_severity="P1")}
    )
    pager.fire("db", "P1", dedupe_for="1m")
    quick.run_for("2m")
    pager.fire("db", "P3")
    quick.settle()
    pager.fire("unsent", "P1")
    tab = visit()
    expect(rows(tab).first).to_contain_text("owedpager")
    expect(rows(tab).last).to_contain_text("deliveredchat")
    expect(rows(tab).last).not_to_contain_text("pager")


@pytest.mark.slow
def test_repeats_are_counted_for_p0s_and_across_an_escalation(pager, visit):
    for severity in ("P3", "P3", "P0", "P0"):
        pager.fire("db", severity)
    expect(rows(visit())).to_contain_text("3 repeats")


def test_resolve_tells_the_channel_and_needs_only_the_keyboard(pager, visit):
    pager.fire()
    assert pager.told() == ["P2"]
    tab = visit()
    tab.get_by_role("button", name="Resolve").press("Enter")
    expect(tab.get_by_role("dialog")).to_contain_text("Disk is full")
    tab.keyboard.press("Tab")
    tab.keyboard.press("Enter")
    expect(rows(tab).locator(".badge").first).to_have_text("resolved")
    expect(rows(tab).get_by_role("link")).to_be_focused()
    expect(tab).to_have_title("Alerts · Dibs")
    assert pager.told() == ["P2", "resolved"]


@pytest.mark.slow
def test_an_alert_that_escalates_behind_the_dialog_needs_a_fresh_confirmation(pager, visit):
    pager.fire(title="wide " * 100)
    tab = visit()
    assert rows(tab).get_by_role("heading").bounding_box()["height"] < 50
    tab.get_by_role("button", name="Resolve").click()
    dialog = tab.get_by_role("dialog")
    expect(dialog).to_contain_text("P2")
    pager.fire(severity="P0", title="The zone is down")
    confirm(tab, "Resolve")
    expect(dialog.get_by_role("alert")).to_contain_text("has fired again")
    expect(dialog).to_contain_text("P0: “The zone is down”")
    expect(dialog.get_by_role("button", name="Back")).to_be_focused()
    assert pager.view()["is_firing"]
    confirm(tab, "Resolve")
    expect(tab.get_by_text("db is resolved.")).to_be_visible()


@pytest.mark.slow
def test_a_silence_mutes_one_key_says_who_why_and_p0_and_can_be_ended(quick, pager, visit):
    pager.fire("db*/", "P0")
    pager.fire("db*/2", "P1")
    key = quick.post("/v1/keys", {"scopes": ["admin"], "name": "on-call"})["key"]
    tab = visit(key=key)
    rows(tab).first.get_by_role("button", name="Silence").click()
    expect(tab.get_by_role("dialog")).to_contain_text("Even a P0 will page nobody")
    tab.get_by_label("Reason").fill("New volumes")
    for wrong in ("soon", "30"):
        tab.get_by_label("Duration").fill(wrong)
        confirm(tab, "Silence")
        expect(tab.get_by_label("Duration")).to_have_attribute("aria-invalid", "true")
    tab.get_by_label("Duration").fill("2h")
    confirm(tab, "Silence")
    expect(rows(tab).first).to_contain_text("silencedends in 2 h")
    expect(rows(tab).last).not_to_contain_text("silenced")
    assert pager.told(key="db*/") == []
    tab.get_by_role("link", name="1 silence in force, covering P0").click()
    expect(rows(tab)).to_have_count(1)  # The two alerts stay until the view has changed.
    for text in ("the key db*/", "set by on-call", "New volumes", "covers P0"):
        expect(rows(tab)).to_contain_text(text)
    tab.get_by_role("button", name="End").click()
    confirm(tab, "End")
    expect(tab.get_by_text("Nothing is silenced.")).to_be_visible()
    assert pager.told(key="db*/") == ["P0"]


@pytest.mark.slow
def test_a_new_silence_spares_p0_unless_asked(quick, visit):
    tab = visit("#silences", quick.key("silence"))
    tab.get_by_role("button", name="New silence").click()
    tab.get_by_label("Keys").fill("db/")
    confirm(tab, "Silence")
    expect(rows(tab)).to_contain_text("does not cover P0")
    assert quick.get("/v1/silences")["items"][0]["prefix"] == "db/"


@pytest.mark.slow
def test_a_channel_test_says_which_channel_failed(quick, visit):
    quick.configure(channels={"chat": channel("chat"), "pager": channel("pager")})
    quick.web.answers["pager"] = 404
    tab = visit()
    tab.get_by_role("button", name="Test channels").click()
    confirm(tab, "Send")
    for text in ("chat took it", "pager failed"):
        expect(tab.locator(".message.bad")).to_contain_text(text)


@pytest.mark.slow
def test_a_key_that_only_reads_is_offered_no_action(quick, pager, visit):
    pager.fire()
    tab = visit(key=quick.key("read"))
    expect(rows(tab)).to_have_count(1)
    expect(tab.get_by_role("main").get_by_role("button")).to_have_count(0)


@pytest.mark.slow
def test_the_view_says_so_until_someone_hears_the_alarms(quick, visit):
    topics = quick.aws.clients["sns"]
    confirmed, topics.subscriptions = topics.subscriptions, []
    tab = visit(key=quick.key("read"))
    message = tab.get_by_text("Nobody hears the stack's alarms")
    expect(message).to_contain_text("aws sns subscribe")
    topics.subscriptions = confirmed
    tab.reload()
    expect(tab.get_by_role("main")).to_contain_text("No alerts")
    expect(message).to_have_count(0)
