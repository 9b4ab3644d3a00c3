"""An exchanged key ends with its rule, and otherwise stands in for a stored one."""

import pytest

from dibs.config.packing import pack
from tests.support.shop import Shop


def claim(stack, key, **options):
    return stack.post("/v1/apps/shop/deployments", {"built_by": "caller"}, key=key, **options)


def test_it_makes_no_keys(stack, issuer):
    stack.trust(ci=issuer.rule(scopes=["operate"]))
    key = stack.exchange(issuer.token())["key"]
    assert stack.post("/v1/keys", {"scopes": ["read"]}, key=key).outcome == (403, "forbidden")


@pytest.mark.parametrize("is_added_again", [False, True])
def test_removing_its_rule_ends_it_and_stops_its_work(stack, issuer, is_added_again):
    key = stack.exchange(issuer.token())["key"]
    build = claim(stack, key)
    stack.trust()
    if is_added_again:
        stack.trust(ci=issuer.rule())
        assert stack.get("/v1/me", key=stack.exchange(issuer.token())["key"]).status == 200
    assert stack.get("/v1/me", key=key).status == 401
    assert Shop(stack).heartbeat(build)["cancel"] is True


def test_neither_an_edit_nor_expiry_stops_its_work(stack, issuer):
    key = stack.exchange(issuer.token())["key"]
    build = claim(stack, key)
    stack.trust(ci=issuer.rule(scopes=["build", "read"]), other=issuer.rule())
    for _ in range(10):
        stack.advance("4m")
        assert Shop(stack).heartbeat(build)["cancel"] is False
    assert "expired" in stack.get("/v1/me", key=key)["detail"]
    assert Shop(stack).finish(build)["actor"] == "octocat in acme/shop (via trust.ci)"


@pytest.mark.parametrize("had_rules", [False, True])
def test_a_function_that_has_not_seen_a_new_rule_honours_its_keys(stack, issuer, had_rules):
    if not had_rules:
        del stack.aws.clients["ssm"].values["/dibs/config"]
    behind = stack.replica()
    assert "new" not in behind.settings.config.trust and behind.settings.keyring
    stack.trust(new=issuer.rule())
    build = claim(stack, stack.exchange(issuer.token())["key"], on=behind)
    beat = f"/v1/apps/shop/deployments/{build['id']}/heartbeat"
    assert stack.post(beat, key=build["token"], on=behind)["cancel"] is False
    stack.trust()
    stack.advance("45s")
    assert stack.post(beat, key=build["token"], on=behind)["cancel"] is True


def test_a_push_by_a_release_that_knows_no_rules_ends_its_keys(stack, issuer):
    stack.advance("1h")
    key = stack.exchange(issuer.token())["key"]
    stack.aws.clients["ssm"].values["/dibs/config"] = pack(b"{}")
    stack.advance("45s")
    assert stack.get("/v1/me", key=key).status == 401


@pytest.mark.parametrize(
    ("path", "body", "field"),
    [
        ("/v1/alerts", {"key": "db", "title": "Full"}, "outcome"),
        ("/v1/silences", {"prefix": "db", "duration": "1h"}, "id"),
        ("/v1/inboxes/default/leases", {}, "id"),
        ("/v1/locks/migrate/holds", {}, "id"),
        ("/v1/apps/shop/deployments", {"built_by": "caller"}, "id"),
    ],
)
def test_a_resend_with_another_key_of_the_rule_takes_effect_once(stack, issuer, path, body, field):
    scopes = ["alert", "silence", "inbox", "lock", "build"]
    stack.trust(ci=issuer.rule(scopes=scopes), other=issuer.rule(scopes=scopes, audience="other"))

    def send(**changes):
        key = stack.exchange(issuer.token(**changes))["key"]
        return stack.post(path, body, key=key, headers={"idempotency-key": "run-7"})[field]

    first = send()
    assert send() == send(actor="hubot", run_attempt="2") == first
    if path.split("/")[2] in ("alerts", "silences", "inboxes"):
        assert send(aud="other") != first
