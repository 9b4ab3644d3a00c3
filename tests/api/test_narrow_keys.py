"""A limited key touches nothing that it does not name."""

import re
from urllib.parse import quote

import pytest

from dibs import wiring
from dibs.model.limits import MOST_NAMES, Limit
from dibs.runtime.http.routing import Access
from tests.api.test_full_rows import name, wide
from tests.api.test_keys import EXCHANGE, OPEN, ROUTES
from tests.support.locker import Locker
from tests.support.pager import Pager
from tests.support.shop import Shop
from tests.support.team import Team

FORBIDDEN = (403, "forbidden")
FOR_HOLDERS = {route.key for route in wiring.routes() if route.access is Access.HOLDER}
FOR_KEYS = sorted(set(ROUTES) - OPEN - FOR_HOLDERS - {EXCHANGE})
LEASES = [route for route in ROUTES if "/v1/leases/" in route]
# The routes that name nothing in their paths, and keep a key to its limits themselves. Each has
# a test below or in tests/events. Any other such route, a future one too, must refuse the key.
CHECKS_ITSELF = {
    Limit.APPS: ["GET /v1/apps"],
    Limit.JOBS: ["GET /v1/jobs"],
    Limit.LOCKS: ["GET /v1/locks"],
    Limit.INBOXES: LEASES,
    Limit.ALERTS: [
        "POST /v1/alerts",
        "POST /v1/alerts/ack",
        "POST /v1/integrations/alertmanager",
        "GET /v1/alerts",
        "GET /v1/alert",
        "POST /v1/silences",
        "GET /v1/silences",
        "DELETE /v1/silences/{id}",
    ],
}


def attempt(world, route, key, subject="mine", **known):
    method, path = route.split()
    path = re.sub(r"\{(\w+)\}", lambda found: known.get(found[1], subject), path)
    return world.call(method, path, key=key)


@pytest.mark.parametrize("kind", Limit)
def test_each_route_admits_a_limited_key_only_for_what_it_names(quick, kind):
    key = quick.key("admin", **{kind.value: ["mine"]})
    named = {route for route in FOR_KEYS if f"{{{kind.noun}}}" in route}
    for route in named:
        for other in ("theirs", "mine2", "Mine"):
            assert attempt(quick, route, key, other).outcome == FORBIDDEN, route
    assert not quick.tap.calls
    admitted = {route for route in FOR_KEYS if attempt(quick, route, key).status != 403}
    assert admitted == {*named, *CHECKS_ITSELF[kind], "GET /v1/me", "GET /v1/events"}
    assert admitted == set(quick.get("/v1/me", key=key)["routes"])


def test_operate_can_do_all_but_keys_and_mail(quick):
    key = quick.key("operate")
    refused = {route for route in FOR_KEYS if attempt(quick, route, key).status == 403}
    assert refused == {r for r in FOR_KEYS if re.search("/v1/(keys|inboxes|leases|verify)", r)}


def test_one_key_can_build_an_app_and_take_its_lock_and_no_more(quick):
    team = Team(quick)
    with team.acting_as(team.key("ci", "build", "lock", apps=["shop"], locks=["migrate"])):
        build, hold = Shop(quick).claim(), Locker(quick).take()
        assert (build.status, hold.status) == (201, 201)
        refused = [
            Shop(quick, "migrate").claim(),
            Locker(quick, "shop").take(),
            Shop(quick).freeze(),
            Locker(quick).unlock(hold),
        ]
    assert [each.outcome for each in refused] == [FORBIDDEN] * 4


@pytest.mark.parametrize("scope", ["lock", "job", "alert", "silence", "inbox", "workspace"])
def test_a_scope_that_the_limits_leave_useless_is_refused(quick, scope):
    answer = quick.post("/v1/keys", {"scopes": ["build", scope], "apps": ["shop"]})
    assert (answer.status, answer["field"]) == (400, "scopes")


def pages(world, path, key):
    found = [world.get(path, key=key)]
    while found[-1]["next"]:
        found.append(world.get(f"{path}&after={quote(found[-1]['next'])}", key=key))
    return found


@pytest.mark.parametrize("query", ["", "&order=attention", "&search=a"])
@pytest.mark.parametrize("kind", [Limit.APPS, Limit.JOBS, Limit.LOCKS])
def test_a_list_its_counts_and_its_cursors_show_only_what_the_key_names(quick, kind, query):
    for each in ("a", "acme-a", "acme-b", "acme-corp-a", "bar", "bar2", "zap"):
        Shop(quick, each).claim()
        Shop(quick, each).freeze()
        Locker(quick, each).take()
        quick.post(f"/v1/jobs/{each}/runs", {"every": "1h"})
        quick.call("PUT", f"/v1/jobs/{each}/pause", {})
    key = quick.key("read", **{kind.value: ["bar", "acme-*", "acme-a", "absent"]})
    found, mine = pages(quick, f"/v1/{kind}?limit=1{query}", key), ["acme-a", "acme-b", "bar"]
    assert [item[kind.noun] for page in found for item in page["items"]] == mine
    assert [page["next"].lstrip("!") for page in found[:-1]] == mine[:-1]
    if query:
        counts = (found[0]["total"], found[0]["needing_attention"])
        assert counts == (3, 0 if kind is Limit.LOCKS else 3)


def test_alerts_are_raised_resolved_read_and_counted_within_the_limit(quick):
    pager, team = Pager(quick), Team(quick)
    for each in ("api/a", "db/a", "db/b", "db/c", "dbx", "web/a", "web/b"):
        pager.fire(each)
    for each in ("db/c", "web/b"):
        pager.resolve(each)
    with team.acting_as(key := team.key("db", "alert", alerts=["db/*"])):
        refused = [pager.fire("dbx"), pager.resolve("web/a"), quick.get("/v1/alert?key=web/a")]
        assert [each.outcome for each in (*refused, pager.ack("web/a"))] == [FORBIDDEN] * 4
        assert (pager.fire("db/a").status, quick.get("/v1/alert?key=db/a").status) == (200, 200)
    found = pages(quick, "/v1/alerts?limit=1", key["key"])
    assert sorted(i["key"] for page in found for i in page["items"]) == ["db/a", "db/b", "db/c"]
    assert found[0]["firing"]["P2"] == 2
    assert not any(re.search("api/|dbx|web/", page.text) for page in found)


def test_a_group_from_alertmanager_with_one_alert_out_of_the_limit_raises_none(quick):
    def send(*names):
        alerts = [{"status": "firing", "labels": {"alertname": each}} for each in names]
        return quick.post("/v1/integrations/alertmanager", {"alerts": alerts}, key=key)

    key = quick.key("alert", alerts=["alertmanager/Disk/*"])
    assert send("Disk", "Cpu").outcome == FORBIDDEN
    assert quick.get("/v1/alerts")["items"] == []
    assert send("Disk").status == 200


@pytest.mark.parametrize(
    ("terms", "is_within"),
    [
        ({"prefix": "db/"}, True),
        ({"prefix": "db/cpu"}, True),
        ({"match": ["db/*/disk", "web/cpu"]}, True),
        ({"prefix": "d", "match": "db/a"}, True),
        ({"prefix": "db"}, False),
        ({"prefix": "web/cpu"}, False),
        ({"match": "web/cpu*"}, False),
        ({"match": ["db/a", "api/a"]}, False),
        ({"match": "*/disk"}, False),
        ({"match": "d[bx]/a"}, False),
        ({"labels": {"team": "db"}}, False),
    ],
)
def test_a_silence_is_set_seen_and_ended_only_if_all_it_mutes_is_named(quick, terms, is_within):
    key, body = quick.key("silence", alerts=["db/*", "web/cpu"]), {"duration": "1h", **terms}
    theirs = quick.post("/v1/silences", body)
    assert len(quick.get("/v1/silences", key=key)["items"]) == is_within
    ended = quick.call("DELETE", f"/v1/silences/{theirs['id']}", key=key)
    made = quick.post("/v1/silences", body, key=key)
    assert (ended.status, made.status) == ((204, 201) if is_within else (404, 403))


@pytest.mark.parametrize("route", LEASES)
def test_a_lease_answers_only_to_a_key_that_names_its_inbox(quick, route):
    quick.configure(inboxes={"default": {"type": "ses", "domain": "inbox.test"}})
    known = {"id": quick.post("/v1/inboxes/default/leases")["id"], "index": "0"}
    mine, other = (quick.key("inbox", inboxes=[each]) for each in ("default", "other"))
    assert attempt(quick, route, other, **known).outcome == FORBIDDEN
    assert attempt(quick, route, mine, **known).status in (200, 204, 404)


def test_the_longest_key_leaves_room_in_api_gateways_headers_for_the_longest_request(quick):
    team, apps = Team(quick), [name(99) + "*" for _ in range(MOST_NAMES)]
    maker = team.key(wide(100))
    for _ in range(3):
        maker = team.key(wide(100), by=maker, expires_in="1h")
    body = {"scopes": ["admin"], "name": wide(100), "expires_in": "1h", "apps": apps}
    keys = [team.key(wide(100), by=maker, expires_in="1h", apps=apps)]
    while keys[-1].status == 201:
        body["locks"] = [name() for _ in keys]
        keys.append(quick.post("/v1/keys", body, key=maker["key"]))
    assert "use prefixes, or several keys" in keys.pop()["detail"]
    line = f"DELETE /v1/locks/{name()}/holds/{name(28)}?reason={quote(wide(200))} HTTP/1.1"
    a_browsers_headers = 1000
    assert len(line) + len(keys[-1]["key"]) + a_browsers_headers <= 10_240
