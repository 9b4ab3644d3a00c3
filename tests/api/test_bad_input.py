"""Bad input gets a problem that names the field, and writes nothing."""

import pytest

from tests.support.shop import Shop

PUBLISH = "/v1/apps/shop/deployments"


def nested(levels):
    return {"a": nested(levels - 1)} if levels else 1


@pytest.mark.parametrize(
    ("path", "body", "field", "advice"),
    [
        (PUBLISH, {"slugg": "x"}, "slugg", "slug, revision, source"),
        (PUBLISH, {"slug": "my shop"}, "slug", "DNS label"),
        (PUBLISH, {"slug": "shop\n"}, "slug", "DNS label"),
        (PUBLISH, {"slug": "x" * 64}, "slug", "DNS label"),
        (PUBLISH, {"revision": ""}, "revision", "1 to 256"),
        (PUBLISH, {"revision": 7}, "revision", "expected `str"),
        (PUBLISH, {"sequence": -1}, "sequence", ">= 0"),
        (PUBLISH, {"sequence": 10**40}, "sequence", "<="),
        (PUBLISH, {"sequence": True}, "sequence", "expected `int"),
        (PUBLISH, {"source": []}, "source", "expected `object"),
        (PUBLISH, {"source": {"a": "x" * 5000}}, "source", "4,096 bytes"),
        (PUBLISH, {"source": nested(17)}, "source", "16 levels"),
        (PUBLISH, {"built_by": "me"}, "built_by", "one of orchestrator, caller"),
        (PUBLISH + "?force=1", {}, "force", "not a known parameter"),
        ("/v1/apps/my%20shop/deployments", {}, "app", "letters, digits"),
        ("/v1/keys", {}, "scopes", "is required"),
        ("/v1/keys", {"scopes": ["root"]}, "scopes[0]", "one of publish"),
        ("/v1/keys", {"scopes": ["read"], "apps": []}, "apps", "length >= 1"),
        ("/v1/keys", {"scopes": ["read"], "apps": ["*-x"]}, "apps[0]", "prefix"),
        ("/v1/keys", {"scopes": ["alert"], "apps": ["x"]}, "scopes", "names no alert"),
        ("/v1/keys", {"scopes": ["read"], "expires_in": "soon"}, "expires_in", "such as 90s"),
        ("/v1/keys", {"scopes": ["read"], "expires_in": 0}, "expires_in", "between"),
    ],
)
def test_the_field_is_named(quick, path, body, field, advice):
    answer = quick.post(path, body)
    assert (answer.outcome, answer["field"]) == ((400, "invalid_request"), field)
    assert f"`{field}`" in answer["detail"] and advice in answer["detail"]
    assert answer.headers["content-type"] == "application/problem+json"
    assert not quick.tap.calls


@pytest.mark.parametrize(
    "body",
    [
        b"{",
        b"[]",
        b"null",
        b'{"revision": "\xff"}',
        b'{"revision": "\\ud800"}',
        b'{"source":{"a":' + b"[" * 60_000,
    ],
    ids=range(6),
)
def test_a_body_that_is_no_json_object_is_refused(quick, body):
    assert quick.post(PUBLISH, body).outcome == (400, "invalid_request")
    assert not quick.tap.calls


@pytest.mark.parametrize("body", [b"", b" \n", b"\xef\xbb\xbf{}\r\n", b'{"slug": null}'])
def test_a_body_as_people_save_it_is_accepted(quick, body):
    assert quick.post(PUBLISH, body).status == 201


def test_a_large_body_is_refused_unread(quick):
    assert quick.post(PUBLISH, b" " * 70_000).outcome == (413, "too_large")


@pytest.mark.parametrize("query", ["wait=soon", "wait=-1", "wait=nan", "since=1.5", "snice=1"])
def test_a_bad_query_is_named(quick, query):
    shop = Shop(quick)
    assert shop.read(shop.publish(), f"?{query}")["field"] == query.partition("=")[0]


def test_a_holders_links_must_be_http_and_its_long_texts_are_clipped(quick):
    shop = Shop(quick)
    claim = shop.claim()
    assert shop.heartbeat(claim, logs_url="javascript:alert(1)")["field"] == "logs_url"
    assert shop.heartbeat(claim, phase="x" * 5000).status == 200
    ended = shop.finish(claim, "failed", error="e" * 50_000)
    assert (len(ended["phase"]), len(ended["error"])) == (200, 2000)


def test_with_the_table_down_a_publish_is_refused(quick):
    quick.tap.down = True
    assert Shop(quick).publish().outcome == (503, "store_unreachable")
