"""Who gets a hint, and what it costs."""

import subprocess
import sys

import pytest
from botocore.exceptions import EndpointConnectionError

from dibs.runtime.hints import WatchRow
from tests.support.mail import through_ses

DEPLOYMENTS = "/v1/apps/shop/deployments"


class Build:
    def __init__(self, world, revision="a", **body):
        self.world = world
        body = {"built_by": "caller", "revision": revision, **body}
        self.answer = world.post(DEPLOYMENTS, body)
        self.path = f"{DEPLOYMENTS}/{self.answer['id']}"

    def watch(self):
        return self.world.sockets.open(self.world.get(self.path).headers["dibs-watch"])

    def report(self, what, **body):
        answer = self.world.post(f"{self.path}/{what}", body, key=self.answer["token"])
        assert answer.status == 200

    def calls_for(self, what, **body):
        self.world.tap.calls.clear()
        self.report(what, **body)
        return self.world.tap.calls.total()


def watches(world):
    return len(list(world.services.table.parts(WatchRow, "app#shop")))


def test_a_follower_hears_of_news_and_the_end_but_not_of_a_repeat(pushing):
    build = Build(pushing)
    socket = build.watch()
    for news in ({"phase": "one"}, {"phase": "two"}, {"logs_url": "https://logs.test/1"}):
        build.report("heartbeat", **news)
        assert socket.take_hints() == 1
        assert build.calls_for("heartbeat", **news) == build.calls_for("heartbeat") == 1
        assert socket.take_hints() == 0
    build.report("finish", status="succeeded")
    assert socket.take_hints() == 1
    assert "dibs-watch" not in pushing.get(build.path).headers


def test_a_build_that_nobody_watches_costs_no_call_even_after_one_that_was_watched(pushing):
    first = Build(pushing)
    first.watch()
    first.report("finish", status="succeeded")
    first.report("finish", status="succeeded")
    pushing.tap.calls.clear()
    second = Build(pushing, "b")
    assert second.calls_for("heartbeat", phase="one") == 1
    second.report("finish", status="succeeded")
    assert not pushing.tap.calls["query"]


def test_a_builder_hears_of_its_own_turn_and_cancel_only(pushing):
    first, second = Build(pushing), Build(pushing, "b")
    socket = pushing.sockets.open(second.answer.headers["dibs-watch"])
    first.report("heartbeat", phase="one")
    assert socket.take_hints() == 0
    first.report("finish", status="succeeded")
    assert socket.take_hints() == 1
    second.report("heartbeat")
    pushing.post(f"{second.path}/cancel")
    assert socket.take_hints() == 1


@pytest.mark.parametrize("end", [lambda world: world.sweep(), lambda world: Build(world, "b")])
def test_a_follower_hears_that_a_silent_build_was_ended(pushing, end):
    socket = Build(pushing).watch()
    pushing.advance("20m")
    end(pushing)
    assert socket.take_hints() == 1


def test_a_follower_hears_that_other_work_now_supersedes_its_own(pushing):
    _, replaced, between, newest = (Build(pushing, revision) for revision in "abcd")
    socket = replaced.watch()
    pushing.post(f"{between.path}/cancel")
    assert pushing.get(replaced.path)["superseded_by"] == newest.answer["id"]
    assert socket.take_hints() == 1


def test_a_socket_that_opens_during_a_change_is_not_forgotten_by_it(pushing):
    build, sockets = Build(pushing), []
    queued = Build(pushing, "b")
    pushing.tap.before("put", "app", lambda: sockets.append(queued.watch()))
    build.report("finish", status="succeeded")
    assert sockets[0].take_hints() == 1


def test_a_lost_reply_loses_no_hint(pushing):
    build = Build(pushing)
    socket = build.watch()
    pushing.tap.lose_reply("put", "app")
    build.report("finish", status="failed")
    assert socket.take_hints() == 1


def test_a_gone_socket_is_forgotten_unless_it_may_still_be_opening(pushing):
    build = Build(pushing)
    gone, kept = build.watch(), build.watch()
    gone.close()
    build.report("heartbeat", phase="one")
    assert watches(pushing) == 2
    pushing.advance("1m")
    build.report("heartbeat", phase="two")
    assert (watches(pushing), kept.hints) == (1, 2)


def test_a_hint_that_fails_does_not_fail_its_request(pushing, caplog):
    def fail(_socket):
        raise EndpointConnectionError(endpoint_url="")

    build, pushing.sockets.carry = Build(pushing), fail
    build.watch()
    build.report("finish", status="succeeded")
    assert "hint lost" in caplog.messages


def test_a_ticket_lasts_two_minutes_and_is_no_key_nor_a_key_a_ticket(pushing):
    url = Build(pushing).answer.headers["dibs-watch"]
    address, _, ticket = url.partition("?ticket=")
    assert pushing.get("/v1/me", key=ticket).outcome == (401, "unauthorized")
    for wrong in ("", "%C3%A9", ticket[:-4], pushing.admin, pushing.admin.removeprefix("dibs_")):
        assert not pushing.sockets.open(f"{address}?ticket={wrong}")
    pushing.advance("119s")
    assert pushing.sockets.open(url)
    pushing.advance("2s")
    assert not pushing.sockets.open(url)


def test_a_key_that_may_not_read_gets_no_ticket(pushing):
    refused = pushing.get(Build(pushing).path, key=pushing.key("read", apps=["blog"]))
    assert refused.status == 403 and "dibs-watch" not in refused.headers


def test_a_function_that_has_no_hint_to_send_does_not_load_the_sender():
    imports = "from dibs.handlers import alerts, heartbeat, jobs, locks, publish, wait"
    code = f"import sys; {imports}; sys.exit('dibs.runtime.hints' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_watcher_reads_once_a_minute(pushing):
    answer = pushing.get(f"{Build(pushing).path}?watching=true")
    assert answer.headers["dibs-poll-after"] == "60.00"


def test_a_lease_hears_of_its_own_mail_and_release_and_reads_at_its_end(pushing):
    pushing.configure(inboxes={"default": {"type": "ses", "domain": "inbox.test"}})
    own, other = (pushing.post("/v1/inboxes/default/leases", {"duration": "30s"}) for _ in "ab")
    miss = pushing.get(f"/v1/leases/{own['id']}/message?waited=1&watching=true")
    assert 31 < float(miss.headers["dibs-poll-after"]) <= 32
    socket = pushing.sockets.open(miss.headers["dibs-watch"])
    for lease, hints in ((other, 0), (own, 1)):
        through_ses(pushing, lease["address"], b"Subject: Hello\n\nHello")
        assert socket.take_hints() == hints
    pushing.call("DELETE", f"/v1/leases/{own['id']}")
    assert socket.take_hints() == 1
