"""Which tokens get a key, and what the others are told."""

import json
import logging
from datetime import datetime, timedelta

import jwt
import pytest

from dibs.system.telemetry import logger
from tests.support.issuer import AWS, GITHUB, GITLAB, KUBERNETES, issuing


def cause_of(refusal, caplog):
    """What the rule's owner finds in the logs under the refusal's reference."""
    assert refusal.outcome == (401, "unauthorized")
    words, _, reference = refusal["detail"].removesuffix(".").rpartition(" ")
    assert words == (
        "That OIDC token is not valid, or meets no trust rule. "
        "The stack's logs have the cause under"
    )
    lines = (each for each in caplog.records if each.message == "token refused")
    (cause,) = (each.cause for each in lines if each.correlation_id == reference)
    return cause


@pytest.mark.parametrize(
    ("shape", "algorithm", "claims", "name"),
    [
        (GITHUB, "RS256", {"repository_id": 123456, "ref": "refs/*"}, "octocat in acme/shop"),
        (GITHUB, "RS256", {"repository_owner_id": [7, "65 "]}, "octocat in acme/shop"),
        (GITLAB, "RS256", {"project_id": 20, "ref_protected": True}, "tanuki in acme/shop"),
        (GITLAB, "RS256", {"namespace_id": "72", "runner_id": "1"}, "tanuki in acme/shop"),
        (KUBERNETES, "RS256", {"sub": KUBERNETES["sub"]}, KUBERNETES["sub"]),
        (KUBERNETES, "RS256", {"kubernetes": {"io": {"namespace": "billing"}}}, KUBERNETES["sub"]),
        (AWS, "ES384", {"sub": AWS["sub"]}, AWS["sub"]),
    ],
)
def test_each_platforms_token_gets_a_named_key(stack, issuer, shape, algorithm, claims, name):
    issuer.rotate(algorithm)
    stack.trust(ci=issuer.rule(claims, apps=["shop"], issuer=f"{issuer.url}/"))
    made = stack.exchange(issuer.token(shape) + "\n")
    me = stack.get("/v1/me", key=made["key"])
    assert (me["name"], me["scopes"], me["apps"]) == (f"{name} (via trust.ci)", ["build"], ["shop"])
    lasts = datetime.fromisoformat(made["expires_at"]) - stack.clock.now()
    assert abs(lasts - timedelta(minutes=15)) < timedelta(seconds=2)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"aud": "vault"}, "trust.ci wants aud `dibs` but got `vault`"),
        ({"aud": None}, "wants aud `dibs`"),
        ({"exp": 1}, "expired"),
        ({"exp": None}, "no `exp`"),
        ({"nbf": 2**40}, "not valid yet"),
        ({"repository_id": "1234567"}, "wants repository_id `123456` but got `1234567`"),
        ({"ref": "refs/pull/7/merge", "event_name": "pull_request"}, "wants ref"),
        ({"event_name": "pull_request_target"}, "not name the event_name `pull_request_target`"),
        ({"event_name": "workflow_run"}, "does not name the event_name"),
    ],
)
def test_a_wrong_claim_is_refused_with_no_fetch(stack, issuer, caplog, changes, cause):
    assert cause in cause_of(stack.exchange(issuer.token(**changes)), caplog)
    assert not issuer.asked and not stack.tap.calls


def test_an_issuer_that_no_rule_names_is_never_asked(stack, issuer, caplog):
    with issuing(issuer.now) as other:
        assert "no rule has the issuer" in cause_of(stack.exchange(other.token()), caplog)
        posing = other.token(iss=issuer.url, kid=issuer.kid)
        assert "none of that issuer's keys" in cause_of(stack.exchange(posing), caplog)
        assert not other.asked


def test_only_a_public_key_algorithm_is_taken(stack, issuer, caplog):
    for algorithm, key in {"none": None, "HS256": "s" * 32}.items():
        token = jwt.encode(issuer.claims(), key, algorithm, {"kid": issuer.kid})
        assert "its algorithm" in cause_of(stack.exchange(token), caplog)
    with issuing(issuer.now) as other:
        other.rotate("ES384")
        token = other.token(iss=issuer.url, kid=issuer.kid)
    assert "none of that issuer's keys" in cause_of(stack.exchange(token), caplog)


@pytest.mark.parametrize("text", ["", "$DIBS_ID_TOKEN", "a.b.c", "é.é.é", "e30.W10."])
def test_what_is_no_token_is_refused(stack, issuer, caplog, text):
    assert cause_of(stack.exchange(text), caplog) == "it is not a JWT"


def test_an_event_that_a_stranger_can_cause_must_be_named_in_full(stack, issuer):
    token = issuer.token(event_name="pull_request_target")
    for event, status in {"pull_request*": 401, "pull_request_target": 201}.items():
        stack.trust(ci=issuer.rule({"repository_id": 123456, "event_name": event}))
        assert stack.exchange(token).status == status


@pytest.mark.parametrize("project_id", ["99", "20"], ids=["since 18.2.2", "before"])
def test_a_forks_merge_request_is_refused_though_it_runs_in_the_parent(stack, issuer, project_id):
    stack.trust(ci=issuer.rule({"project_id": 20, "ref": "main"}))
    fork = issuer.token(GITLAB, project_id=project_id, pipeline_source="merge_request_event")
    assert [stack.exchange(each).status for each in (issuer.token(GITLAB), fork)] == [201, 401]


def test_the_first_rule_that_a_token_meets_decides(stack, issuer):
    stack.trust(main=issuer.rule(), any=issuer.rule({"repository_owner_id": 65}, scopes=["read"]))
    tokens = issuer.token(), issuer.token(ref="refs/heads/idea")
    keys = [stack.exchange(each)["key"] for each in tokens]
    assert [stack.get("/v1/me", key=key)["scopes"] for key in keys] == [["build"], ["read"]]


def test_no_token_or_key_is_logged(stack, issuer, caplog):
    tokens = [issuer.token(), issuer.token(aud="vault"), issuer.token(kid="unknown")]
    with caplog.at_level(logging.INFO):
        answers = list(map(stack.exchange, tokens))
    text = json.dumps([logger.registered_formatter.format(each) for each in caplog.records])
    assert answers[0]["id"] in text and "token refused" in text
    for secret in (*tokens, answers[0]["key"]):
        assert not any(part in text for part in secret.split(".")[1:])
