"""The Activity view, names, and the console under `operate` and narrow keys."""

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.slow

MARKUP = "<b>on-call</b>"


def rows(tab):
    return tab.get_by_role("main").get_by_role("listitem")


def views(tab):
    return tab.get_by_role("navigation", name="Views").get_by_role("link")


@pytest.fixture
def busy(quick):
    quick.post("/v1/apps/shop/deployments", {"revision": "v1"})
    quick.post("/v1/jobs/backup/runs", {"every": "1d", "host": "web-1"})
    quick.post("/v1/locks/migrate/holds", {})
    quick.post("/v1/alerts", {"key": "db/disk", "title": "The disk is full"})
    quick.post("/v1/silences", {"prefix": "db/", "duration": "1h"})
    quick.call("PUT", "/v1/jobs/backup/pause", {})
    quick.settle()


@pytest.mark.parametrize(
    ("link", "button", "action", "subject"),
    [
        ("#apps/shop", "Cancel", "deployment.cancel", "shop"),
        ("#apps/shop", "Unpublish", "app.unpublish", "shop"),
        ("#jobs/backup", "Resume", "job.resume", "backup"),
        ("#locks/migrate", "Break", "lock.unlock", "migrate"),
        ("#alerts/db%2Fdisk", "Resolve", "alert.resolve", "db/disk"),
        ("#silences", "End", "silence.end", "db/"),
    ],
)
def test_an_operators_action_is_shown_with_name_reason_and_link(
    busy, quick, visit, link, button, action, subject
):
    tab = visit(link, quick.key("operate", name=MARKUP))
    expect(tab.get_by_role("banner")).to_contain_text(MARKUP)
    tab.get_by_role("button", name=f"{button}:").click()
    expect(tab.get_by_role("button", name="Back", exact=True)).to_be_focused()
    tab.get_by_label("Reason").fill("R&D asked")
    tab.keyboard.press("Enter")
    expect(tab.get_by_role("dialog")).to_be_hidden()
    quick.settle()
    views(tab).get_by_text("Activity").click()
    event = rows(tab).filter(has_text=action)
    expect(event).to_contain_text(MARKUP)
    expect(event).to_contain_text("Reason: R&D asked")
    event.get_by_role("link", name=subject).click()
    assert link in tab.url
    expect(tab.get_by_role("main")).not_to_contain_text("Loading")


def test_it_is_searched_limited_in_time_and_paged(quick, visit):
    quick.post("/v1/alerts", {"key": "old", "title": "Yesterday"})
    quick.advance("2h")
    for number in range(60):
        quick.post("/v1/alerts", {"key": f"disk/{number}", "title": "Full"})
    quick.settle()
    tab = visit("#activity")
    expect(rows(tab)).to_have_count(50)
    tab.get_by_role("link", name="Next page").click()
    expect(rows(tab)).to_have_count(11)
    tab.get_by_label("Filter").fill("yesterday")
    expect(rows(tab)).to_have_count(1)
    tab.get_by_role("link", name="Hour").click()
    expect(tab.get_by_role("main")).to_contain_text("Nothing matches")


def test_operate_has_all_but_mail_and_no_view_shows_a_bare_key(busy, quick, visit):
    tab = visit("#apps", quick.key("operate"))
    expect(views(tab)).to_contain_text(["Alerts", "Apps", "Jobs", "Locks", "Silences", "Activity"])
    expect(views(tab).get_by_text("Mail")).to_have_count(0)
    expect(tab.get_by_role("button", name="New publish")).to_be_visible()
    for link in ("apps", "jobs/backup", "locks/migrate", "alerts/db%2Fdisk", "silences"):
        tab.evaluate(f"location.hash = '{link}'")
        expect(tab.get_by_role("main")).to_contain_text("by admin")
        expect(tab.get_by_role("main")).not_to_contain_text("key_")


@pytest.mark.parametrize(
    ("limit", "allowed", "subject"),
    [
        ({"jobs": ["backup"]}, ["Jobs", "Activity"], "backup"),
        ({"alerts": ["db/*"]}, ["Alerts1", "Silences", "Activity"], "db/"),
    ],
)
def test_a_narrow_key_sees_its_own_and_is_told_its_limit(
    busy, quick, visit, limit, allowed, subject
):
    tab = visit(key=quick.key("operate", **limit))
    expect(views(tab)).to_have_text(allowed)
    expect(rows(tab)).to_contain_text([subject])
    views(tab).last.click()
    expect(rows(tab).first).to_contain_text("admin")
    expect(rows(tab).filter(has_not_text=subject)).to_have_count(0)
    tab.evaluate("location.hash = 'apps'")
    expect(tab.get_by_role("main")).to_contain_text(f"other things ({next(iter(limit))}: ")
