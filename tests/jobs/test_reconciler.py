"""The reconciler, against a local server that speaks the provider's API."""

from collections import Counter
from datetime import timedelta

import pytest

from dibs.cli import main
from dibs.features.workspaces.reconciler import tick
from dibs.features.workspaces.rows import WorkspaceRow, read_all
from dibs.model.problems import StoreUnreachable
from dibs.system import web
from dibs.tools.local.server import Outgoing, serving
from tests.support.pager import Pager
from tests.support.provider import Provider, providing

FAILED = "dibs/job/dibs.reconciler/failed"
MISSING = "dibs/reconciler/missing"

real_exchange = web.exchange


@pytest.fixture
def provider(quick, monkeypatch):
    """250 running sandboxes, each with a workspace that agrees."""
    fake = web.exchange
    monkeypatch.setattr(
        web,
        "exchange",
        lambda m, url, *rest: (fake if ".test" in url else real_exchange)(m, url, *rest),
    )
    provider = Provider({f"s{n}": "running" for n in range(250)})
    with providing(provider) as section:
        quick.configure(sandboxes=section)
        for number in range(250):
            put(quick, number, "running")
        quick.advance("10s")
        yield provider


def put(world, number, state):
    return world.call(
        "PUT", f"/v1/workspaces/w{number}", {"sandbox_id": f"s{number}", "state": state}
    )


def reconcile(world):
    return world.invoke("Reconcile", tick, world.clock.now())


def corrections(report):
    return {each.workspace: each.now for each in report.corrected}


def test_workspaces_are_put_listed_and_deleted(world):
    for number in range(12):
        assert put(world, number, "PAUSED")["state"] == "paused"
    assert world.call("DELETE", "/v1/workspaces/w1").status == 204
    put(world, 2, "gone")
    world.advance("31d")
    assert [world.get(f"/v1/workspaces/w{n}").status for n in range(3)] == [200, 404, 404]
    first = world.get("/v1/workspaces?limit=6")
    rest = world.get(f"/v1/workspaces?after={first['next']}")
    expected = sorted(f"w{n}" for n in range(12) if n not in (1, 2))
    assert ([w["id"] for w in first["items"] + rest["items"]], rest["next"]) == (expected, None)


def test_only_what_differs_is_corrected_and_reported(quick, provider):
    provider.states.update(s1="paused", s2="migrating", stray="running")
    del provider.states["s200"]
    report = reconcile(quick)
    assert (corrections(report), report.unowned) == ({"w1": "paused", "w200": "gone"}, ["stray"])
    assert quick.get("/v1/workspaces/w200")["state"] == "gone"
    assert "2 corrected, 1 unowned" in quick.get("/v1/jobs")["items"][0]["last"]["phase"]
    quick.run_for("5m")
    quick.tap.before("update", "workspaces", lambda: pytest.fail("nothing has drifted"))
    assert reconcile(quick).corrected == []
    assert quick.web.at("ops") == []


def test_two_simultaneous_ticks_and_a_third_make_one_listing(quick, provider):
    scheduled_at, others = quick.clock.now(), []
    provider.on_page = lambda at: (
        None
        if at
        else others.append(quick.invoke("Reconcile", tick, scheduled_at, on=quick.replica()))
    )
    assert quick.invoke("Reconcile", tick, scheduled_at)
    quick.advance("3m")
    others.append(quick.invoke("Reconcile", tick, scheduled_at + timedelta(seconds=30)))
    assert (others, provider.listings) == ([None, None], 1)


def test_it_runs_when_its_claim_cannot_be_made(quick, provider):
    def fail(_perform):
        raise StoreUnreachable("The table did not answer")

    provider.states["s1"] = "paused"
    quick.tap.intercept("update", "job", fail)
    assert corrections(reconcile(quick)) == {"w1": "paused"}


def test_empty_pages_and_429s_lose_nothing(quick, provider):
    provider.unlisted = {f"s{n}" for n in range(100, 200)}
    provider.states["s249"] = "paused"
    refusals = [Outgoing(429, b"", {"Retry-After": "7"})] * 2
    provider.on_page = lambda offset: refusals.pop() if offset == 200 and refusals else None
    began = quick.clock.now()
    assert corrections(reconcile(quick)) == {"w249": "paused"}
    assert set(provider.confirmed) == provider.unlisted
    assert (quick.clock.now() - began).seconds == 14


def test_a_500_half_way_marks_nothing_as_gone_and_raises_an_alert(quick, provider):
    provider.states["s1"] = "paused"
    del provider.states["s2"]
    provider.on_page = lambda offset: Outgoing(500) if offset == 100 else None
    report = reconcile(quick)
    assert (corrections(report), provider.confirmed) == ({"w1": "paused"}, [])
    assert "answered 500" in report.trouble
    assert Pager(quick).told(key=FAILED) == ["P2"]


@pytest.mark.parametrize("moment", ["during the listing", "just before the correction"])
def test_a_workspace_changed_after_the_listing_began_is_left_alone(quick, provider, moment):
    provider.states["s1"] = "paused"
    if moment == "during the listing":
        quick.tap.before("query", None, lambda: put(quick, 1, "running"))
    else:
        quick.tap.before("update", "workspaces", lambda: put(quick, 1, "running"))
    assert reconcile(quick).corrected == []
    assert quick.get("/v1/workspaces/w1")["state"] == "running"


def states(world):
    return Counter(row.state for row in read_all(world.services.table))


def next_pass(world):
    world.advance("5m")
    return reconcile(world)


def confirm(world, report_id=None, **options):
    report_id = report_id or world.get("/v1/reconciler/missing")["id"]
    return world.post("/v1/reconciler/confirm", {"report": report_id}, **options)


def test_a_wrong_key_changes_nothing_and_alerts_until_it_is_put_right(quick, provider):
    ours, provider.states = provider.states, {"theirs": "running"}
    for _ in range(3):
        report = next_pass(quick)
        assert (report.corrected, report.unowned, states(quick)) == ([], [], {"running": 250})
    assert (Pager(quick).told(key=MISSING), Pager(quick).told(key=FAILED)) == (["P2"], [])
    body = quick.web.at("ops")[0].data["body"]
    assert "api_key" in body
    assert f"dibs workspace confirm {quick.get('/v1/reconciler/missing')['id']}" in body
    provider.states = ours
    del ours["s7"]
    assert corrections(next_pass(quick)) == {"w7": "gone"}
    assert Pager(quick).told(key=MISSING) == ["P2", "resolved"]
    assert quick.get("/v1/reconciler/missing").status == 404


def test_a_report_is_heard_though_another_failure_has_just_alerted(quick, provider):
    provider.on_page = lambda _offset: Outgoing(401, b"", {})
    next_pass(quick)
    provider.states, provider.on_page = {}, lambda _offset: None
    next_pass(quick)
    assert Pager(quick).told(key=MISSING) == ["P2"]


def test_the_reconciler_cannot_be_started_and_says_when_it_runs(world):
    detail = world.post("/v1/jobs/dibs.reconciler/start", {})["detail"]
    assert "every 5 minutes" in detail and "dibs run" not in detail


@pytest.mark.parametrize(
    ("count", "ended", "removed"),
    [(1, 1, 0), (3, 1, 1), (3, 2, 2), (3, 3, 0), (250, 125, 125), (250, 126, 0)],
)
def test_what_is_plausible_suits_few_workspaces_and_many(quick, provider, count, ended, removed):
    for number in range(count, 250):
        quick.call("DELETE", f"/v1/workspaces/w{number}")
    provider.states = {f"s{n}": "running" for n in range(ended, count)}
    assert len(next_pass(quick).corrected) == removed


def test_a_wrong_key_cannot_take_a_few_at_a_time(quick, provider):
    provider.states = {"s0": "running"}
    for number in range(2, 250):
        put(quick, number, "running")
    assert reconcile(quick).corrected == []


def test_new_workspaces_of_another_team_do_not_outvote_the_missing(quick, provider):
    provider.states = {}
    reconcile(quick)
    for number in range(250, 510):
        provider.states[f"s{number}"] = "running"
        put(quick, number, "running")
    provider.states["s250"] = "paused"
    assert corrections(next_pass(quick)) == {"w250": "paused"}


def test_a_confirmation_covers_only_what_was_reported_and_only_once(quick, provider):
    provider.states = {f"s{n}": "running" for n in range(10)}
    reconcile(quick)
    assert confirm(quick, key=quick.key("workspace")).status == 403
    confirmed = confirm(quick)
    assert confirmed["missing"] == 240
    provider.states = {}
    put(quick, 20, "running")
    next_pass(quick)
    assert states(quick) == {"gone": 239, "running": 11}
    assert confirm(quick, confirmed["id"]).outcome == (409, "outdated")
    assert next_pass(quick).corrected == []
    assert quick.get("/v1/reconciler/missing")["missing"] == 11


def test_a_confirmation_expires(quick, provider):
    provider.states = {}
    reconcile(quick)
    assert confirm(quick).status == 200
    quick.advance("15m")
    assert reconcile(quick).corrected == []
    assert quick.get("/v1/reconciler/missing")["confirmed_until"] is None


def test_a_gone_workspace_comes_back_unless_its_owner_ended_it(quick, provider):
    del provider.states["s1"], provider.states["s3"]
    put(quick, 2, "gone")
    reconcile(quick)
    provider.states.update(s1="paused", s3="running")
    quick.call("PUT", "/v1/workspaces/heir", {"sandbox_id": "s3", "state": "running"})
    report = next_pass(quick)
    assert (corrections(report), report.unowned) == ({"w1": "paused"}, ["s2"])
    quick.advance("31d")
    assert quick.get("/v1/workspaces/w1")["state"] == "paused"


def test_workspaces_that_the_first_release_wiped_come_back(quick, provider):
    for row in list(read_all(quick.services.table)):
        quick.services.table.update(row, [WorkspaceRow.state.set("gone")], None)
    reconcile(quick)
    assert states(quick) == {"running": 250}


def test_a_rejected_id_and_a_failed_write_hold_up_no_other_workspace(quick, provider):
    def fail(_perform):
        raise StoreUnreachable("The table did not answer")

    quick.call("PUT", "/v1/workspaces/a", {"sandbox_id": "Not-E2B", "state": "running"})
    del provider.states["s1"], provider.states["s2"], provider.states["s3"]
    quick.tap.intercept("update", "workspaces", fail)
    report = next_pass(quick)
    assert (len(report.corrected), len(report.skipped), report.trouble) == (2, 2, None)
    assert "2 skipped (a, w" in report.summary()
    assert len(next_pass(quick).corrected) == 1


def test_many_skipped_workspaces_raise_an_alert_and_still_hold_up_no_other(quick, provider):
    for name in "abcde":
        quick.call("PUT", f"/v1/workspaces/{name}", {"sandbox_id": "Not-E2B", "state": "running"})
    del provider.states["s1"]
    assert corrections(next_pass(quick)) == {"w1": "gone"}
    assert Pager(quick).told(key=FAILED) == ["P2"]


def test_an_operator_reads_and_confirms_with_the_command(quick, provider, monkeypatch, capsys):
    def forward(incoming):
        answer = quick.call(incoming.method, incoming.target, incoming.body)
        return Outgoing(answer.status, answer.text.encode(), answer.headers)

    with serving(forward) as url:
        monkeypatch.setenv("DIBS_URL", url)
        monkeypatch.setenv("DIBS_API_KEY", quick.admin)
        provider.states = {}
        reconcile(quick)
        assert main(["workspace", "missing"]) == 0
        assert main(["workspace", "confirm", "mistyped"]) == 1
        assert main(capsys.readouterr().out.split("`dibs ")[-1].split("`")[0].split()) == 0
        assert len(next_pass(quick).corrected) == 250
        assert main(["workspace", "missing"]) == 0
        assert "No workspaces are waiting" in capsys.readouterr().out
