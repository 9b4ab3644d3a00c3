"""Each kind of caller gets a key for its environment's token, and another when that expires."""

import asyncio
import os
import sys
from datetime import timedelta

import pytest
from mcp import ClientSession, StdioServerParameters, stdio_client

from dibs import AsyncClient, Client, DibsError, Refused
from dibs.tools.local.server import Outgoing, serving
from tests.support.live import cli
from tests.support.node import node, run
from tests.support.shop import Shop

ME = "octocat in acme/shop (via trust.ci)"
TESTS = """
import asyncio, os, pytest, urllib.request

@pytest.mark.dibs_inbox(duration="1h")
def test_mail(dibs_inbox, dibs_async_inbox):
    urllib.request.urlopen(os.environ["DIBS_URL"] + "/later")
    assert asyncio.run(dibs_async_inbox.messages()) == []
"""


class Gateway:
    """Serves the stack over HTTP. `/later` lets each key expire."""

    def __init__(self, stack):
        self.stack, self.exchanges, self.after = stack, 0, lambda _incoming, reply: reply

    def __call__(self, incoming):
        if incoming.target.endswith("/later"):
            self.stack.advance("16m")
            return Outgoing(200, b"{}", {"dibs-version": "0"})
        self.exchanges += incoming.target == "/v1/keys/exchange"
        headers = {"authorization": "", **incoming.headers}
        got = self.stack.call(incoming.method, incoming.target, incoming.body, headers=headers)
        return self.after(incoming, Outgoing(got.status, got.text.encode(), got.headers))


@pytest.fixture
def gateway(stack, issuer, monkeypatch):
    """Callers run in a GitHub job, unless a test gives them another token."""
    stack.trust(ci=issuer.rule(scopes=["build", "read", "silence", "inbox", "lock"]))
    with serving(gateway := Gateway(stack)) as url:
        for name, value in {"DIBS_URL": url, **issuer.github_environment}.items():
            monkeypatch.setenv(name, value)
        yield gateway


def blocking(method, path, body=None):
    with Client() as client:
        return client.request(method, path, body).content


def awaiting(method, path, body=None):
    async def ask():
        async with AsyncClient() as client:
            return (await client.request(method, path, body)).content

    return asyncio.run(ask())


def javascript(method, path, body=None):
    options = {"method": method, **({"body": body} if body else {})}
    script = f'return new Dibs().request("{path}", {options}).catch((e) => ({{error: e.message}}))'
    answer = node(script, os.environ["DIBS_URL"], key="")
    if "error" in answer:
        raise DibsError(answer["error"])
    return answer


@pytest.fixture(params=[blocking, awaiting, javascript])
def ask(request, gateway):
    return request.param


def test_a_key_comes_first_then_a_variable_a_file_and_github(
    ask, stack, issuer, monkeypatch, tmp_path
):
    (tmp_path / "token").write_text(issuer.token(actor="file") + "\r\n", "utf-8-sig")
    assert ask("GET", "/v1/me")["name"] == ME
    monkeypatch.setenv("DIBS_ID_TOKEN_FILE", str(tmp_path / "token"))
    assert ask("GET", "/v1/me")["name"].startswith("file in")
    monkeypatch.setenv("DIBS_ID_TOKEN", issuer.token(actor="variable"))
    assert ask("GET", "/v1/me")["name"].startswith("variable in")
    if ask is not javascript:
        monkeypatch.setenv("DIBS_API_KEY", stack.admin)
        assert ask("GET", "/v1/me")["name"] == "admin"


def test_a_resend_across_a_renewal_takes_effect_once(
    ask, gateway, stack, issuer, monkeypatch, tmp_path
):
    (tmp_path / "token").write_text(issuer.token())
    monkeypatch.setenv("DIBS_ID_TOKEN_FILE", str(tmp_path / "token"))

    def lose_the_first_reply(incoming, reply):
        if incoming.target != "/v1/silences" or gateway.exchanges > 1 or reply.status != 201:
            return reply
        stack.advance("16m")
        (tmp_path / "token").write_text(issuer.token())
        return Outgoing(502)

    gateway.after = lose_the_first_reply
    made = ask("POST", "/v1/silences", {"prefix": "db", "duration": "1h"})
    assert [each["id"] for each in stack.get("/v1/silences")["items"]] == [made["id"]]
    assert gateway.exchanges == 2


def test_an_exchange_that_fails_is_tried_again(ask, gateway):
    gateway.after = lambda _incoming, reply: Outgoing(503) if gateway.exchanges == 1 else reply
    assert (ask("GET", "/v1/me")["name"], gateway.exchanges) == (ME, 2)


@pytest.mark.parametrize(
    ("variable", "advice", "exchanges"),
    [
        ("DIBS_AUDIENCE", "meets no trust rule", 1),
        ("DIBS_ID_TOKEN", "meets no trust rule", 1),
        ("DIBS_ID_TOKEN_FILE", "Check DIBS_ID_TOKEN_FILE", 0),
        ("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "id-token: write", 0),
    ],
)
def test_a_wrong_setting_fails_at_once(ask, gateway, monkeypatch, variable, advice, exchanges):
    monkeypatch.setenv(variable, "wrong")
    with pytest.raises(DibsError, match=advice):
        ask("GET", "/v1/me")
    assert gateway.exchanges == exchanges


def test_a_traceback_shows_no_token(gateway, issuer, monkeypatch):
    monkeypatch.setenv("DIBS_ID_TOKEN", token := issuer.token(aud="vault"))
    with pytest.raises(Refused) as raised:
        blocking("GET", "/v1/me")
    shown = raised.getrepr(showlocals=True, funcargs=True, truncate_locals=False)
    assert str(shown).count(token[-40:]) == 1  # This test's own variable.


def build_for_forty_minutes(gateway, stack):
    """Revision `a` builds for as long as three keys last. Time passes with each poll."""
    shop, ends_at = Shop(stack), stack.clock.now() + timedelta(minutes=40)
    ahead = shop.claim(revision="a")

    def let_time_pass(incoming, reply):
        if incoming.method == "GET" and reply.status == 200 and not shop.view["live"]:
            shop.heartbeat(ahead)
            stack.advance("2m")
            if stack.clock.now() >= ends_at:
                shop.finish(ahead)
        if "dibs-poll-after" in reply.headers:
            reply.headers["dibs-poll-after"] = "0.01"
        return reply

    gateway.after = let_time_pass
    return shop


def test_the_command_waits_in_the_queue_for_longer_than_its_key_lasts(gateway, stack):
    shop = build_for_forty_minutes(gateway, stack)
    done = cli(None, "publish", "shop", "--revision", "b", "--", "echo", "shipped")
    assert (done.returncode, gateway.exchanges) == (0, 1), done.stderr  # It polls with its token.
    assert (shop.view["live"]["revision"], shop.view["live"]["actor"]) == ("b", ME)


def test_the_command_follows_a_build_through_several_keys(gateway, stack):
    shop = build_for_forty_minutes(gateway, stack)
    done = cli(None, "publish", "shop", "--revision", "a", "--", "echo", "shipped")
    assert (done.returncode, gateway.exchanges) == (0, 3), done.stderr
    assert shop.view["live"]["revision"] == "a"


def test_the_pytest_fixtures_renew_their_keys(gateway, tmp_path):
    (tmp_path / "test_mail.py").write_text(TESTS)
    assert "1 passed" in run(sys.executable, "-m", "pytest", "-q", cwd=tmp_path)
    assert gateway.exchanges > 1


def test_an_agent_needs_no_key(gateway, stack, issuer):
    stack.trust(ci=issuer.rule(scopes=["publish"]))
    build = stack.post("/v1/apps/shop/deployments", {"built_by": "caller"})
    path = f"/v1/apps/shop/deployments/{build['id']}"
    stack.post(f"{path}/finish", {"status": "succeeded"}, key=build["token"])
    command = StdioServerParameters(
        command=sys.executable, args=["-m", "dibs", "mcp"], env=dict(os.environ)
    )

    async def ask():
        async with stdio_client(command, sys.__stderr__) as pipes, ClientSession(*pipes) as agent:
            await agent.initialize()
            wanted = {"app": "shop", "deployment_id": build["id"]}
            return await agent.call_tool("wait_for_deployment", wanted)

    assert asyncio.run(ask()).structured_content["outcome"] == "succeeded"
