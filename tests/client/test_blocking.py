"""`Client`, over real connections."""

import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress

import pytest

from dibs import AsyncClient, ClaimLost, Client, DibsError, Unreachable, __version__
from dibs.client.steps import Answer
from dibs.tools.local.server import Outgoing, serving
from tests.support.live import eventually

SIGN_IN = b"<!DOCTYPE html>\n<html>Sign in</html>"
foreign = pytest.mark.parametrize("body", [SIGN_IN, b'{"login": "required"}'], ids=["html", "json"])


class CannotFinish(Client):
    def _exchange(self, send):
        is_cut = send.url.endswith("/finish")
        return Answer(502, b"", {}) if is_cut else super()._exchange(send)


def test_both_clients_have_the_same_calls():
    def calls(kind):
        return {name for name in vars(kind) if not name.startswith("_")}

    assert calls(Client) == calls(AsyncClient)


def test_the_key_never_reaches_a_proxy_in_clear(monkeypatch):
    heard = []
    with socket.create_server(("127.0.0.1", 0)) as proxy:

        def refuse_all():
            with suppress(OSError):
                while True:
                    with proxy.accept()[0] as caller:
                        heard.append(caller.recv(65536))

        threading.Thread(target=refuse_all, daemon=True).start()
        for variable in ("http_proxy", "https_proxy"):
            monkeypatch.setenv(variable, f"http://127.0.0.1:{proxy.getsockname()[1]}")
        with pytest.raises(Unreachable):
            Client("https://dibs.test", "secret-key", patience=2).app("shop")
    assert len(heard) >= 3
    assert all(each.startswith(b"CONNECT dibs.test:443 ") for each in heard)
    assert b"secret-key" not in b"".join(heard)


def test_the_link_that_signs_in_serves_as_the_url(dibs):
    client = Client(f"{dibs.url}/#key={dibs.key}", dibs.key)
    assert client.alert("link", "It works").outcome == "accepted"
    assert dibs.key not in client.url


def test_an_answer_of_another_version_says_what_to_check():
    with (
        serving(lambda _: Outgoing(200, b'{"items": 1}', {})) as url,
        pytest.raises(DibsError, match=r"Check DIBS_URL.*upgrade the stack"),
    ):
        Client(url, "key", patience=0).app("shop")


@foreign
@pytest.mark.parametrize("call", ["unpublish", "unfreeze", "end_silence", "release", "resolve"])
def test_a_proxys_answer_is_not_taken_for_success(call, body):
    with (
        serving(lambda _: Outgoing(200, body, {})) as url,
        pytest.raises(Unreachable, match=f"answered 200, and not as Dibs {__version__} does"),
    ):
        getattr(Client(url, "key", patience=0), call)("shop")


@foreign
@pytest.mark.parametrize("status", [200, 302, 403, 404])
def test_an_alert_that_something_else_answers_goes_to_the_fallback(status, body, monkeypatch):
    told = []
    with (
        serving(lambda _: Outgoing(status, body, {})) as url,
        serving(lambda incoming: told.append(incoming.body) or Outgoing(200)) as fallback,
    ):
        monkeypatch.setenv("DIBS_FALLBACK_URL", fallback)
        assert Client(url, "key").alert("db/disk", "Disk is full").reason == "fallback"
    assert len(told) == 1 and b"Disk is full" in told[0]


def test_a_fallback_behind_the_same_sign_in_page_has_told_nobody(monkeypatch):
    with serving(lambda _: Outgoing(200, SIGN_IN, {})) as url:
        monkeypatch.setenv("DIBS_FALLBACK_URL", f"{url}/hook")
        with pytest.raises(Unreachable, match="DIBS_FALLBACK_URL answered with a web page"):
            Client(url, "key").alert("db/disk", "Disk is full")


@pytest.mark.parametrize(
    ("call", "terms", "advice"),
    [
        ("run", {"every": "1h"}, "`dibs job show .*` gives its start"),
        ("build", {}, "Nothing was built here.* publish again after that"),
        ("lock", {}, "`dibs unlock` frees it"),
    ],
)
def test_a_claim_that_may_have_landed_unheard_says_what_to_do(dibs, name, call, terms, advice):
    class Deaf(Client):
        def _exchange(self, send):
            super()._exchange(send)
            return Answer(502, b"", {})

    claim = getattr(Deaf(dibs.url, dibs.key, patience=0), call)
    with pytest.raises(Unreachable, match=advice) as failure, claim(name, **terms):
        pass
    assert failure.value.status == 502


@pytest.mark.parametrize(("result", "is_done"), [("succeeded", True), ("failed", False)])
def test_only_an_unreported_success_needs_no_other_run(dibs, name, result, is_done):
    with (
        CannotFinish(dibs.url, dibs.key).build(name) as build,
        pytest.raises(Unreachable) as failure,
    ):
        build.hold.finish(result)
    assert ("no need to run it again" in str(failure.value)) == is_done


@foreign
def test_a_hold_is_kept_and_released_although_a_proxy_answers_for_dibs(dibs, name, body):
    sent = []

    class Proxied(Client):
        def _exchange(self, send):
            sent.append(action := send.url.rpartition("/")[2])
            if action in ("heartbeat", "finish") and sent.count(action) == 1:
                return Answer(200, body, {})
            return super()._exchange(send)

    with Proxied(dibs.url, dibs.key).lock(name):
        eventually(lambda: sent.count("heartbeat") > 1)
    with Client(dibs.url, dibs.key).lock(name, wait=0) as next_hold:
        assert next_hold.fence == 2


def test_a_release_that_dibs_never_hears_of_is_warned_of(dibs, name, caplog):
    with CannotFinish(dibs.url, dibs.key).lock(name):
        pass
    assert f"`dibs unlock {name}`" in caplog.text


def test_one_connection_serves_many_calls():
    threads = []  # The server gives each connection a thread.
    with serving(lambda _: threads.append(threading.current_thread()) or Outgoing(204)) as url:
        client = Client(url, "key")
        for _ in range(3):
            client.request("GET", "/")
    assert threads == threads[:1] * 3


def test_a_forked_childs_exit_does_not_finish_its_parents_claim(dibs, name):
    script = f"""
import os, sys, dibs
client = dibs.Client("{dibs.url}", "{dibs.key}")
with client.build("{name}"):
    if not os.fork():
        client.app("{name}")
        sys.exit(0)
    os.wait()
    print(client.app("{name}").building.status)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "building\n"
    assert dibs.client.app(name).live


def test_a_holder_that_wakes_from_system_sleep_knows_that_its_claim_has_lapsed(dibs, name):
    with dibs.client.lock(name) as hold, pytest.MonkeyPatch.context() as patch:
        hold.check()
        wall = time.time()
        patch.setattr(time, "time", lambda: wall + 600)
        with pytest.raises(ClaimLost):
            hold.check()


def test_a_title_with_an_undecodable_file_name_is_sent(dibs, name):
    path = os.fsdecode(b"/data/caf\xe9.csv")
    assert (
        dibs.client.alert(name, f"Cannot read {path}", labels={"file": path}).outcome == "accepted"
    )
    assert next(dibs.client.alerts(name)).title == "Cannot read /data/caf\\udce9.csv"


def test_once_never_records_a_success_for_work_that_did_not_run(dibs, name):
    def lines():
        yield "work"

    once = dibs.client.once(name, every="1d")
    with pytest.raises(TypeError, match="before this work had run"):
        once(lines)
    with pytest.raises(TypeError):
        once(lambda: lines())()
    assert [each.status for each in dibs.client.runs(name)] == ["failed"]


def test_a_forked_child_is_told_that_it_misses_its_parents_heartbeats(dibs, name):
    with dibs.client.lock(name) as hold, pytest.MonkeyPatch.context() as patch:
        wall = time.time()
        patch.setattr(os, "getpid", lambda: 0)
        patch.setattr(time, "time", lambda: wall + 600)
        with pytest.raises(ClaimLost, match="forked"):
            hold.check()
