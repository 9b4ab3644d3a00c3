"""The Apps view, in Chromium."""

import pytest
from playwright.sync_api import expect

from tests.support.shop import Shop

MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>'


@pytest.fixture
def shop(quick):
    return Shop(quick)


def start(shop, **work):
    """Publish, and return the orchestrator's claim."""
    shop.publish(**work)
    shop.world.settle()
    return shop.starts[-1]


def ship(shop, *revisions):
    for each in revisions:
        claim = start(shop, revision=each, source={"tag": each}, slug="shop", requested_by="ci")
        shop.finish(claim, url=f"https://shop.example.com/{each}")


def press(tab, name):
    tab.get_by_role("button", name=name).click()
    return tab.get_by_role("dialog")


def confirm(tab):
    tab.get_by_role("dialog").get_by_role("button").last.click()
    return expect(tab.locator("#messages"))


def refresh(tab):
    tab.evaluate("document.dispatchEvent(new Event('visibilitychange', { bubbles: true }))")


@pytest.mark.slow
def test_the_one_failing_app_of_571_is_on_top_counted_and_found(quick, visit):
    for number in range(570):
        Shop(quick, f"app-{number:03}").claim()
    failing = Shop(quick, "zebra")
    failing.finish(failing.claim(), "failed", error="no disk")
    tab = visit("#apps")
    expect(tab.get_by_role("listitem").first).to_contain_text("no disk")
    expect(tab.get_by_role("main")).to_contain_text("571 apps1 failing or frozen")
    tab.get_by_label("Filter").fill("569 APP")
    expect(tab.get_by_role("heading", level=2)).to_have_text(["app-569"])


def test_a_rollback_and_the_publish_after_it_say_what_they_build(shop, visit):
    ship(shop, "v1", "v2")
    tab = visit("#apps/shop")
    history = tab.get_by_role("region", name="History").get_by_role("listitem")
    expect(history).to_contain_text(["livev2", "succeededv1"])
    expect(history.last).to_contain_text("by admin for ci")
    dialog = press(tab, "Roll shop back to v1")
    expect(dialog).to_contain_text('revision v1 with source {"tag":"v1"}, under the slug shop')
    expect(dialog).to_contain_text("Live now: v2")
    confirm(tab).to_contain_text("Started: v1 of shop.")
    shop.world.settle()
    shop.finish(shop.starts[-1])
    refresh(tab)
    expect(history.first).to_contain_text("livev1rollback")
    expect(press(tab, "Publish: Publish shop")).to_contain_text('v1 with source {"tag":"v1"}')
    assert shop.view["building"] is None
    confirm(tab).to_contain_text("Started")
    built = shop.view["building"]
    assert (built["revision"], built["source"], built["slug"]) == ("v1", {"tag": "v1"}, "shop")


@pytest.mark.slow
def test_a_failed_builds_error_stays_while_the_next_builds_and_has_a_link(shop, visit):
    v3 = start(shop, revision="v3")
    shop.publish(revision="v4")
    shop.finish(v3, "failed", error=MARKUP)
    tab = visit("#apps")
    expect(tab.get_by_role("listitem")).to_contain_text("buildingv4")
    expect(tab.locator("pre")).to_have_text(MARKUP)
    tab.get_by_role("link", name="v3").click()
    tab.set_viewport_size({"width": 320, "height": 700})
    tab.reload()
    expect(tab.get_by_role("definition").first).to_have_text(v3["id"])
    expect(tab.locator("pre")).to_have_text(MARKUP)
    assert tab.locator("html").evaluate("page => page.scrollWidth") <= 320


@pytest.mark.slow
def test_enter_cancels_the_queued_build_that_had_the_focus_before_a_heartbeat(shop, visit):
    running, queued = start(shop, revision="v1"), shop.publish(revision="v2")
    tab = visit("#apps")
    tab.get_by_role("button", name="Cancel v2").focus()
    shop.heartbeat(running, phase=MARKUP, logs_url="https://logs.example.com/1")
    tab.pass_time(6)
    expect(tab.get_by_role("listitem")).to_contain_text(MARKUP)
    tab.keyboard.press("Enter")
    confirm(tab).to_contain_text("Cancelled: v2 of shop.")
    assert (shop.status(queued), shop.read(running)["cancel_requested"]) == ("cancelled", False)


@pytest.mark.slow
def test_a_cancel_that_came_too_late_says_so(shop, visit):
    running = start(shop, revision="v1")
    press(tab := visit("#apps"), "Cancel v1")
    shop.finish(running)
    confirm(tab).to_contain_text("Too late to cancel")


@pytest.mark.slow
def test_a_success_clears_the_failure_before_it(shop, visit):
    ship(shop, "v1")
    shop.finish(start(shop, revision="v2"), "failed", error="no disk")
    tab = visit("#apps")
    expect(tab.locator("pre")).to_have_text("no disk")
    expect(press(tab, "Publish shop")).to_contain_text("build revision v2 with no source")
    confirm(tab).to_contain_text("Started: v2")
    shop.world.settle()
    shop.finish(shop.starts[-1])
    refresh(tab)
    expect(tab.get_by_role("listitem")).to_contain_text("livev2")
    expect(tab.locator("body")).not_to_contain_text("no disk")


@pytest.mark.slow
def test_a_new_publish_is_refused_at_the_field_that_is_wrong(quick, shop, visit):
    ship(shop, "v1")
    dialog = press(tab := visit("#apps"), "New publish")
    for label, wrong, why, right in [
        ("App", " ", "App is required", ""),
        ("App", "a/b", "letters, digits", ""),
        ("App", "shop", "shop exists", "blog"),
        ("Source", "[1]", "JSON object", ""),
        ("Slug", "shop", "Another app has the slug", "blog"),
    ]:
        field = dialog.get_by_label(label, exact=True)
        field.fill(wrong)
        field.press("Enter")
        expect(dialog.get_by_role("alert")).to_contain_text(why)
        expect(field).to_have_attribute("aria-invalid", "true")
        field.fill(right)
    confirm(tab).to_contain_text("Started: build 1 of blog.")
    assert [each["app"] for each in quick.get("/v1/apps")["items"]] == ["blog", "shop"]


def test_two_tabs_and_a_double_click_give_one_build(shop, visit):
    shop.cancel(stopping := start(shop))
    tabs = [visit("#apps"), visit("#apps")]
    dialogs = [press(tab, "Publish shop") for tab in tabs]
    dialogs[0].get_by_role("button", name="Publish").dblclick()
    expect(tabs[0].locator("#messages")).to_contain_text("Queued")
    confirm(tabs[1]).to_contain_text("Nothing new was started")
    expect(tabs[1].get_by_role("button", name="Publish shop")).to_be_focused()
    shop.finish(stopping)
    shop.world.settle()
    shop.finish(shop.starts[-1], url="https://shop.example.com/2")
    for tab in tabs:
        refresh(tab)
        expect(tab.get_by_role("link", name="https://shop.example.com/2")).to_be_visible()
    assert len(shop.world.get(f"{shop.path}/deployments")["items"]) == 2


@pytest.mark.slow
def test_a_publish_that_ships_nothing_says_why(shop, visit):
    start(shop)
    shop.world.advance("5s")
    dialog = press(tab := visit("#apps"), "Publish shop")
    confirm(tab)
    expect(dialog.get_by_role("alert")).to_contain_text("Changes since it began are not in it")
    shop.freeze(MARKUP)
    confirm(tab)
    expect(dialog.get_by_role("alert")).to_contain_text(f"is frozen: {MARKUP}")


@pytest.mark.slow
def test_the_whole_queue_is_shown_in_order_through_a_freeze_and_an_unpublish(shop, visit):
    ship(shop, "v1")
    running = start(shop, revision="v2")
    for number in (5, 3, 4):
        shop.publish(revision=f"v{number}", sequence=number, queue="all")
    tab = visit("#apps/shop")
    queue = tab.get_by_role("region", name="Queue")
    expect(queue.get_by_role("link")).to_have_text(["v3", "v4", "v5"])
    press(tab, "Freeze shop").get_by_label("Reason").fill("Sale")
    tab.get_by_label("For", exact=True).fill("2")
    confirm(tab)
    expect(tab.get_by_role("alert")).to_contain_text("Add a unit")
    tab.get_by_label("For", exact=True).fill("2h")
    confirm(tab).to_contain_text("shop is frozen")
    shop.finish(running)
    dialog = press(tab, "Unfreeze shop")
    expect(dialog).to_contain_text("3 queued deployments build, starting with v3")
    confirm(tab).to_contain_text("no longer frozen")
    expect(tab.get_by_role("region", name="Now")).to_contain_text("livev2")
    expect(press(tab, "Unpublish shop")).to_contain_text("Live now: v2")
    confirm(tab).to_contain_text("shop is unpublished")
    assert (shop.view["live"], shop.view["queued"]) == (None, None)


@pytest.mark.slow
def test_an_app_that_a_command_builds_says_what_to_run(shop, visit):
    old, _ = shop.ship(revision="v1"), shop.ship(revision="v2")
    main = visit("#apps/shop").get_by_role("main")
    expect(main).to_contain_text("dibs publish shop -- COMMAND")
    expect(main).to_contain_text(f"dibs redeploy shop {old['id']} -- COMMAND")
    expect(main.get_by_role("button")).to_have_text(["Freeze", "Unpublish"])


@pytest.mark.parametrize("scope", ["read", "build"])
@pytest.mark.slow
def test_a_key_that_may_not_publish_is_offered_no_build(quick, shop, visit, scope):
    ship(shop, "v1", "v2")
    main = visit("#apps/shop", quick.key(scope)).get_by_role("main")
    expect(main).to_contain_text("succeededv1")
    expect(main.get_by_role("button")).to_have_count(0)


@pytest.mark.slow
def test_what_is_live_can_be_rolled_back_to_after_a_failed_build(quick, shop, visit):
    ship(shop, "v1")
    shop.finish(start(shop, revision="v2"), "failed")
    blog = Shop(quick, "blog")
    good = blog.ship(revision="v1")
    blog.finish(blog.claim(revision="v2"), "failed")
    tab = visit("#apps")
    expect(tab.get_by_role("main")).to_contain_text(f"dibs redeploy blog {good['id']}")
    expect(press(tab, "Roll shop back to v1")).to_contain_text("Part of v2 may be live")
    confirm(tab).to_contain_text("Started: v1 of shop.")


def test_cancelling_queued_work_does_not_hide_the_rollback_after_a_failed_build(quick, shop, visit):
    ship(shop, "v1")
    failing = start(shop, revision="v2")
    queued = shop.publish(revision="v3")
    shop.freeze()
    shop.finish(failing, "failed")
    shop.cancel(queued)
    blog = Shop(quick, "blog")
    blog.ship(revision="v1")
    blog.claim(revision="v2")
    blog.cancel(blog.claim(revision="v3"))
    tab = visit("#apps")
    expect(press(tab, "Roll shop back to v1")).to_contain_text("Part of a later build may be live")
    expect(tab.get_by_role("main")).not_to_contain_text("dibs redeploy blog")


@pytest.mark.slow
def test_a_view_that_is_behind_offers_no_rollback_to_what_is_live_nor_hides_it(shop, visit):
    ship(shop, "v1", "v2")
    cached = shop.view
    ship(shop, "v3")
    tab = visit("#apps/nope")
    expect(tab.get_by_role("main")).to_contain_text("No app is named")
    expect(tab.get_by_role("main")).not_to_contain_text("not published")
    tab.route("**/v1/apps/shop", lambda r: r.fulfill(response=r.fetch(), json=cached), times=1)
    tab.clock.pause_at(shop.world.clock.now().timestamp() + 60)
    tab.evaluate("location.hash = '#apps/shop'")
    expect(tab.get_by_role("region", name="History")).to_contain_text("v3")
    assert tab.get_by_role("button", name="Roll back").count() == 1
    dialog = press(tab, "Roll shop back to v1")
    confirm(tab)
    expect(dialog.get_by_role("alert")).to_contain_text("has changed")
    expect(dialog).to_contain_text("Live now: v3")
    assert shop.view["building"] is None
