"""`dibs verify` on `dibs dev`, with a channel, a subscriber and an orchestrator that take all."""

import json
import signal

import pytest

from dibs import Client
from dibs.model.codec import encode
from dibs.model.problems import Code, problem
from dibs.tools.local.dev_process import replica
from dibs.tools.local.server import Outgoing, serving
from dibs.tools.verify import Check, push, verify
from dibs.tools.verify.trial import Trial
from tests.support.live import cli, finish_cli, http, recording, start_cli

ORIGIN = "https://app.example.com"


@pytest.fixture(scope="module")
def hooks(running):
    return running.enter_context(recording())


@pytest.fixture(scope="module")
def dibs(running, hooks):
    config = {
        "orchestrator": {"type": "webhook", **hooks.hook},
        "channels": {"all": {"type": "webhook", **hooks.hook}},
        "subscribers": {"all": hooks.hook},
    }
    options = ("--tick", "1s", "--parameter", f"AllowedOrigins={ORIGIN}")
    return running.enter_context(replica(config, *options))


def test_it_passes_tells_nobody_and_leaves_nothing_in_the_lists(dibs, hooks):
    done = cli(dibs, "verify", "--json", "--origin", ORIGIN)
    assert done.returncode == 0, done.stdout + done.stderr
    results = {each["check"]: each for each in json.loads(done.stdout)["checks"]}
    assert "no mail was sent" in results.pop("mail default")["detail"]
    assert [each["status"] for each in results.values()] == ["passed"] * 10
    assert hooks.messages == []
    for kind in ("apps", "jobs", "locks", "alerts"):
        assert http(dibs, "GET", f"/v1/{kind}").json["items"] == []


def test_an_origin_that_is_not_allowed_fails_with_its_cause(dibs):
    done = cli(dibs, "verify", "--origin", "https://other.example.com")
    assert done.returncode == 1
    assert "Likely cause: The stack's AllowedOrigins lacks" in done.stdout
    assert done.stdout.endswith("9 passed, 1 failed, 1 skipped.\n")


@pytest.mark.parametrize(
    ("has_header", "status", "detail"),
    [(True, "failed", "(403), so callers here are left to poll"), (False, "skipped", "poll")],
)
def test_it_says_so_if_callers_are_left_to_poll(dibs, has_header, status, detail):
    def proxy(incoming):
        if "upgrade" in incoming.headers:
            return Outgoing(403)
        body, key = json.loads(incoming.body or "null"), incoming.headers["authorization"][7:]
        answer = http(dibs, incoming.method, incoming.target, body, key)
        watch = {"dibs-watch": url.replace("http", "ws")} if has_header else {}
        return Outgoing(answer.status, answer.text.encode(), watch)

    with serving(proxy) as url:
        (result,) = verify(Trial(Client(url, dibs.key), 5), [Check("push", "Wait", push.hint)])
    assert result.status == status and detail in result.detail


def test_it_needs_an_admin_key_and_a_real_origin(dibs):
    reader = Client(dibs.url, dibs.key).create_key(["read"]).key
    assert "scope `admin`" in cli(dibs, "verify", env={"DIBS_API_KEY": reader}).stderr
    assert "no path or final slash" in cli(dibs, "verify", "--origin", f"{ORIGIN}/").stderr


def test_it_writes_nothing_to_a_stack_that_is_too_old_to_keep_it_quiet():
    asked = []
    with serving(lambda incoming: asked.append(incoming.method) or Outgoing(404)) as url:
        done = cli(None, "verify", env={"DIBS_URL": url, "DIBS_API_KEY": "key"})
    assert asked == ["GET"] and done.returncode and "upgrade the stack first" in done.stderr


def test_a_service_that_is_down_is_not_blamed_on_concurrency():
    down = problem(Code.STORE_UNREACHABLE, "The table did not answer.")
    check = Check("lists", "Admin", lambda trial, _: trial.client.app("shop"))
    with serving(lambda _: Outgoing(503, encode(down), {})) as url:
        (result,) = verify(Trial(Client(url, "key", patience=0), 1), [check])
    assert "AWS service" in result.cause and "concurrency" not in result.cause


def test_ctrl_c_ends_the_build_that_awaits_the_sweep(dibs):
    builds = []

    def without_a_sweep(incoming):
        """Passes each request on, and hides what the sweep has done."""
        body = json.loads(incoming.body) if incoming.body else None
        key = incoming.headers.get("authorization", "").removeprefix("Bearer ")
        answer = http(dibs, incoming.method, incoming.target, body, key)
        text = answer.text
        if incoming.method == "GET" and ".sweep/deployments/" in incoming.target:
            text = json.dumps(answer.json | {"cancel_requested": False})
            builds.append(incoming.target)
            if len(builds) == 1:
                process.send_signal(signal.SIGINT)
        return Outgoing(answer.status, text.encode())

    with serving(without_a_sweep) as url:
        process = start_cli(dibs, "verify", env={"DIBS_URL": url})
        done = finish_cli(process)
    assert done.returncode == 130 and "Not proved: " in done.stderr
    assert http(dibs, "GET", builds[0]).json["status"] == "succeeded"
