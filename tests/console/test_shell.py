"""What holds in every view: keys, messages, refreshes, links and loading."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import open_page
from tests.support.pager import Pager

pytestmark = pytest.mark.slow

MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>'
LIST = re.compile(r"/v1/alerts\?limit=50")
HIDE = "Object.defineProperty(document, 'hidden', { value: true })"
RECORD_REQUESTS = """{
  const send = fetch;
  window.asked = [];
  window.fetch = (...request) => (asked.push(Date.now()), window.last = send(...request));
}"""


@pytest.fixture
def pager(quick):
    pager = Pager(quick)
    for number in range(20):
        pager.fire(f"disk/{number}", title=f"Disk {number} is full")
    return pager


@pytest.fixture
def tab(pager, visit):
    tab = visit()
    expect(rows(tab)).to_have_count(20)
    return tab


def rows(tab):
    return tab.get_by_role("main").get_by_role("listitem")


def idle(tab, seconds):
    """In steps, so that answers arrive before their requests time out."""
    for _ in range(seconds):
        tab.pass_time(1)
        tab.evaluate("window.last?.then(() => {}, () => {})")


def sign_in(tab, key):
    tab.get_by_label("API key").fill(key)
    tab.keyboard.press("Enter")


def test_a_lost_server_is_said_in_view_and_the_message_clears_when_it_is_back(tab, context):
    rows(tab).last.scroll_into_view_if_needed()
    context.set_offline(True)
    idle(tab, 8)
    expect(tab.get_by_role("alert")).to_contain_text("This view is stale")
    expect(tab.get_by_role("alert")).not_to_contain_text(re.compile("just now|origin"))
    expect(tab.get_by_role("alert")).to_be_in_viewport()
    context.set_offline(False)
    expect(tab.get_by_role("alert")).to_be_hidden(timeout=2000)


def test_a_refusal_is_in_view_and_clears_on_success(tab):
    problem = {"status": 409, "code": "limit_reached", "detail": "Not now."}
    tab.route("**/v1/alerts", lambda route: route.fulfill(status=409, json=problem), times=1)
    rows(tab).last.get_by_role("button", name="Resolve").click()
    confirm = tab.get_by_role("dialog").get_by_role("button", name="Resolve")
    confirm.click()
    expect(tab.get_by_text("Not now.")).to_be_in_viewport()
    confirm.click()
    expect(tab.get_by_text("disk/0 is resolved.")).to_be_in_viewport()
    expect(tab.get_by_role("alert")).to_have_count(0)


def test_a_hung_request_is_called_stale_and_a_new_p0_still_shows(tab, pager):
    hung = []
    tab.route(LIST, lambda route: hung.append(route))
    pager.fire("zone", "P0", title="The zone is down")
    idle(tab, 16)
    expect(tab.get_by_role("alert")).to_contain_text("This view is stale")
    expect(tab).to_have_title("(21) Alerts · Dibs")
    expect(tab.get_by_role("link", name="P0 1")).to_be_visible()
    tab.unroute(LIST)
    idle(tab, 16)
    expect(rows(tab).first).to_contain_text("The zone is down")
    expect(tab.get_by_role("alert")).to_be_hidden()


def test_forget_key_leaves_nothing_and_a_late_401_signs_no_newer_key_out(tab, quick):
    held, keys = [], set()
    tab.route("**/v1/alerts", lambda route: held.append(route))
    tab.get_by_role("link", name="Disk 7 is full").click()
    expect(tab.get_by_role("heading", name="Timeline")).to_be_visible()
    tab.get_by_role("button", name="Resolve").click()
    with tab.expect_request("**/v1/alerts"):
        tab.get_by_role("dialog").get_by_role("button", name="Resolve").click()
    tab.keyboard.press("Escape")
    expect(tab.locator("#messages")).to_contain_text("may still happen")
    tab.get_by_role("button", name="Forget key").click()
    assert "disk" not in f"{tab.content()} {tab.url}".lower()
    assert tab.evaluate("sessionStorage.length + localStorage.length") == 0
    tab.on("request", lambda request: keys.add(request.headers.get("authorization")))
    sign_in(tab, newer := quick.key("publish"))
    held[0].fulfill(status=401, json={"status": 401, "code": "unauthorized", "detail": "Revoked."})
    idle(tab, 6)
    expect(tab).to_have_title("Apps · Dibs")
    expect(tab.locator(".message, dialog")).to_have_count(0)
    assert keys - {None} == {f"Bearer {newer}"}


def test_a_wrong_key_is_explained_and_a_narrow_one_is_told_its_scope(quick, visit):
    tab = visit("#alerts", "dibs_wrong")
    expect(tab.get_by_role("alert")).to_contain_text("did not issue")
    sign_in(tab, quick.key("lock"))
    expect(tab.get_by_role("main")).to_contain_text("needs the scope read or alert")
    expect(tab.get_by_role("navigation").get_by_role("link")).to_have_text(["Locks", "Activity"])
    expect(visit(key=quick.key("lock"))).to_have_title("Locks · Dibs")


def test_the_filter_is_in_the_link_and_escape_leaves_it(tab):
    tab.keyboard.press("/")
    tab.keyboard.type("disk/17")
    tab.keyboard.press("Escape")
    expect(rows(tab)).to_have_count(1)
    expect(tab.get_by_label("Filter")).not_to_be_focused()
    tab.reload()
    expect(tab.get_by_label("Filter")).to_have_value("disk/17")
    tab.get_by_label("Filter").focus()
    tab.evaluate("location.hash = '#alerts?q=disk/3'")
    expect(tab.get_by_label("Filter")).to_have_value("disk/3")


def test_a_refresh_keeps_focus_scroll_and_selected_text(tab, pager):
    row = rows(tab).filter(has_text="Disk 5 is")
    button = row.get_by_role("button", name="Resolve")
    button.focus()
    tab.pass_time(0.5)
    top = button.bounding_box()["y"]
    pager.fire("zone", "P0")
    idle(tab, 8)
    expect(rows(tab)).to_have_count(21)
    expect(button).to_be_focused()
    assert button.bounding_box()["y"] == pytest.approx(top, abs=2)
    row.locator("code").click(click_count=3)
    selected = tab.evaluate("String(getSelection())")
    pager.resolve("zone")
    idle(tab, 8)
    expect(rows(tab).last).to_contain_text("zone")
    assert tab.evaluate("String(getSelection())") == selected and "disk/5" in selected


def test_a_press_in_progress_lands_on_what_was_pressed(tab, pager):
    rows(tab).first.get_by_role("button", name="Resolve").hover()
    tab.mouse.down()
    pager.fire("zone", "P0")
    idle(tab, 8)
    tab.mouse.up()
    expect(tab.get_by_role("dialog")).to_contain_text("Resolve disk/19")
    expect(tab.locator("main li")).to_have_count(21)


def most_in_a_minute(tab):
    times = tab.evaluate("asked")
    return max(sum(start <= each < start + 60_000 for each in times) for start in times)


def test_an_idle_tab_asks_at_most_30_times_a_minute(pager, visit, context):
    context.add_init_script(RECORD_REQUESTS)
    expect(rows(tab := visit())).to_have_count(20)
    idle(tab, 65)
    assert 10 < most_in_a_minute(tab) <= 30


@pytest.mark.parametrize("view", ["alerts", "apps", "jobs", "locks"])
def test_so_does_one_with_several_pages_of_everything(quick, visit, context, view):
    for number in range(160):
        Pager(quick).fire(f"disk/{number}")
        quick.post(f"/v1/apps/app-{number}/deployments", {"built_by": "caller"})
        quick.post(f"/v1/jobs/job-{number}/runs", {"every": "1d"})
        quick.post(f"/v1/locks/lock-{number}/holds", {})
    context.add_init_script(RECORD_REQUESTS)
    expect(rows(tab := visit(f"#{view}")).nth(40)).to_be_attached()
    idle(tab, 65)
    assert 10 < most_in_a_minute(tab) <= 30


def test_a_tab_that_opens_hidden_counts_in_its_title_with_2_requests_a_minute(
    pager, visit, context
):
    context.add_init_script(f"{RECORD_REQUESTS}; {HIDE}")
    tab = visit()
    for _ in range(20):
        tab.pass_time(5)
        tab.evaluate("window.last?.then(() => {})")
    expect(tab).to_have_title("(20) Alerts · Dibs", timeout=2000)
    assert most_in_a_minute(tab) <= 2


def test_users_text_stays_text_and_fits_320_px(quick, visit, context):
    text = MARKUP + "w" * 100
    Pager(quick).fire(text, title=text, body=text, labels={text: text})
    quick.post("/v1/silences", {"prefix": text, "duration": "1h", "reason": text})
    quick.post("/v1/locks/db/holds", {"owner": MARKUP})
    tab = visit()
    tab.set_viewport_size({"width": 320, "height": 640})

    def check(heading):
        expect(tab.get_by_role("main")).to_contain_text(heading)
        expect(tab.get_by_role("main")).to_contain_text(MARKUP)
        assert tab.locator("main img, main b, dialog img, dialog b").count() == 0
        assert tab.locator("html").evaluate("page => page.scrollWidth") <= 320

    check("in force")
    rows(tab).get_by_role("link").press("Enter")
    check("Timeline")
    expect(tab.get_by_role("main")).to_be_focused()
    for key, heading in {"5": "held by", "7": "set by"}.items():
        tab.keyboard.press(key)
        check(heading)
    tab.get_by_role("button", name="End").click()
    assert tab.get_by_role("dialog").evaluate("box => box.scrollWidth <= box.clientWidth")


def test_a_lock_shows_who_holds_and_waits_and_a_hold_can_be_broken(quick, visit):
    quick.post("/v1/locks/db/holds", {"owner": "migrate"})
    quick.post("/v1/locks/db/holds", {"owner": "backup"})
    tab = visit("#locks")
    expect(rows(tab)).to_contain_text("1 waiter")
    tab.get_by_role("link", name="db").click()
    expect(tab.get_by_role("region", name="Waiting")).to_contain_text("backup")
    tab.get_by_role("button", name="Break the hold of migrate").click()
    tab.get_by_role("dialog").get_by_role("button", name="Break").click()
    expect(tab.get_by_role("region", name="History")).to_contain_text("brokenmigrate")


def test_actions_work_on_plain_http(quick, pager, site, context):
    plain = "http://dibs.test"

    def forward(route):
        route.fulfill(response=route.fetch(url=route.request.url.replace(plain, site)))

    context.route(f"{plain}/**", forward)
    tab = open_page(context, f"{plain}/#alerts/disk%2F1", quick.admin)
    assert not tab.evaluate("isSecureContext")
    tab.get_by_role("button", name="Resolve").click(timeout=5000)
    tab.get_by_role("dialog").get_by_role("button", name="Resolve").click(timeout=5000)
    expect(tab.get_by_text("disk/1 is resolved.")).to_be_visible()
    context.unroute_all(behavior="ignoreErrors")


def test_the_page_loads_one_script_which_no_cache_keeps_past_an_upgrade(quick, site, context):
    loaded = set()
    context.on("request", lambda request: loaded.add(request.url.removeprefix(site)))
    expect(open_page(context, site, quick.admin).get_by_role("navigation")).to_contain_text("Apps")
    files = {each for each in loaded if each.endswith((".js", ".css"))}
    assert files == {"/page/main.js", "/page/page.css"}
    assert {quick.get(each).headers["cache-control"] for each in ("/", *files)} == {"no-store"}
