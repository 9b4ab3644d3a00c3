"""Fetching an issuer's keys: seldom, briefly, and only from where it should."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from dibs.system.clock import Clock
from tests.support.issuer import issuing
from tests.support.live import eventually

UNREACHABLE = (503, "issuer_unreachable")


def test_a_rotated_key_is_found_and_the_withdrawn_one_ends(stack, issuer):
    old = issuer.token()
    assert [stack.exchange(old).status for _ in range(3)] == [201] * 3
    assert issuer.fetches == 1
    issuer.rotate()
    stack.advance("5s")
    assert [stack.exchange(each).status for each in (issuer.token(), old)] == [201, 401]


def test_a_withdrawn_key_ends_though_no_token_has_the_new_one(stack, issuer):
    old = issuer.token(exp=2**40)
    assert stack.exchange(old).status == 201
    issuer.rotate()
    stack.advance("5m")
    assert stack.exchange(old).status == 401


def test_unknown_key_ids_cause_one_fetch_in_five_seconds(stack, issuer):
    for number in range(20):
        assert stack.exchange(issuer.token(kid=f"made-up-{number}")).status == 401
        stack.advance("500ms")
    assert issuer.fetches == 2


def test_known_keys_outlast_an_outage_for_an_hour(stack, issuer):
    assert stack.exchange(issuer.token()).status == 201
    issuer.status = 500
    stack.advance("59m")
    assert stack.exchange(issuer.token()).status == 201
    stack.advance("1m")
    assert stack.exchange(issuer.token()).outcome == UNREACHABLE
    issuer.status = 200
    stack.advance("5s")
    assert stack.exchange(issuer.token()).status == 201


def test_an_issuer_that_hangs_holds_up_one_function_until_the_deadline(stack, issuer, caplog):
    stack.clock.within = Clock().within
    issuer.answers.clear()
    with ThreadPoolExecutor() as pool:
        first = pool.submit(stack.exchange, issuer.token())
        eventually(lambda: issuer.asked)
        others = [stack.exchange(issuer.token(), on=stack.replica()).outcome for _ in range(9)]
        assert (others, first.result(20).outcome) == ([UNREACHABLE] * 9, UNREACHABLE)
    assert stack.exchange(issuer.token(), on=stack.replica()).outcome == UNREACHABLE
    assert issuer.fetches == 1
    assert any("within 3 s" in getattr(each, "cause", "") for each in caplog.records)


def test_a_fetch_that_worked_keeps_no_other_function_waiting(stack, issuer):
    assert [stack.exchange(issuer.token(), on=stack.replica()).status for _ in "ab"] == [201, 201]


def test_an_exchange_works_with_the_table_down(stack, issuer):
    stack.tap.down = True
    assert stack.exchange(issuer.token()).status == 201


@pytest.mark.parametrize("field", ["issuer", "jwks_uri"])
def test_discovery_cannot_lead_to_another_private_address(stack, issuer, field):
    with issuing(issuer.now) as other:
        issuer.discovery = {field: f"{other.url}/keys"}
        assert (stack.exchange(issuer.token()).outcome, other.asked) == (UNREACHABLE, [])


def test_pasted_keys_need_no_fetch_and_serve_only_their_own_rule(stack, issuer):
    pasted, old = issuer.jwks, issuer.token()
    issuer.rotate()
    stack.trust(ci=issuer.rule(jwks=pasted))
    assert [stack.exchange(each).status for each in (old, issuer.token())] == [201, 401]
    assert not issuer.asked
    stack.trust(fetched=issuer.rule(), pasted=issuer.rule(jwks=pasted))
    assert "trust.pasted" in stack.get("/v1/me", key=stack.exchange(old)["key"])["name"]
