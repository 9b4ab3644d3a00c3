"""Each kind of caller and of wait, against `dibs dev`, with sockets that work, drop or fail."""

import os
import subprocess
import sys
import time
from contextlib import ExitStack
from smtplib import SMTP

import pytest

from tests.support.live import ROOT, eventually, http, unique
from tests.support.mail import compose
from tests.support.node import node_command
from tests.support.switchboard import switchboard_before

AGENT = """
import asyncio, os, sys
from mcp import ClientSession, StdioServerParameters, stdio_client
async def main():
    words = ["-m", "dibs", "mcp"]
    command = StdioServerParameters(command=sys.executable, args=words, env=dict(os.environ))
    async with stdio_client(command) as streams, ClientSession(*streams) as session:
        await session.initialize()
        wanted = dict(app="NAME", deployment_id="ID")
        print((await session.call_tool("wait_for_deployment", wanted)).structured_content)
asyncio.run(main())
"""


def python(code):
    return sys.executable, "-c", code


def blocking(body):
    return python(f"import time, dibs\nclient = dibs.Client()\n{body}")


def awaiting(body):
    lines = ["import asyncio, dibs", "async def main(client):", f" {body}"]
    return python("\n".join([*lines, "asyncio.run(main(dibs.AsyncClient()))"]))


def command(words):
    return sys.executable, "-m", "dibs", *words.split()


def javascript(body):
    node, *rest = node_command(body)
    return node, "--experimental-websocket", *rest


FOLLOW_JS = 'let last; for await (last of new Dibs().follow("NAME", "ID")); return last.status;'
MAIL_JS = """
const lease = await new Dibs().lease();
console.log(lease.address);
return (await lease.wait()).from;
"""
UNTIL_CANCELLED = "while not b.hold.cancelled: time.sleep(0.05)\n print('cancelled')"
FOLLOWERS = {
    "blocking": lambda: blocking('print(client.wait("NAME", "ID").status)'),
    "awaiting": lambda: awaiting('async for d in client.follow("NAME", "ID"): print(d.status)'),
    "command": lambda: command("publish NAME --revision first --json -- false"),
    "javascript": lambda: javascript(FOLLOW_JS),
    "agent": lambda: python(AGENT),
}
BUILDERS = {
    "blocking": blocking('with client.build("NAME", revision="b") as b: print("mine", b.hold)'),
    "awaiting": awaiting('async with client.build("NAME", revision="b") as b: print("mine")'),
    "command": command("publish NAME --revision b -- echo mine"),
}
HOLDERS = {
    "blocking": blocking(f'with client.build("NAME") as b:\n {UNTIL_CANCELLED}'),
    "awaiting": awaiting('async with client.build("NAME"): await asyncio.sleep(99)'),
    "command": command("publish NAME -- sleep 99"),
}
LOCKERS = {
    "blocking": blocking('with client.lock("NAME"): print("mine")'),
    "awaiting": awaiting('async with client.lock("NAME"): print("mine")'),
    "command": command("lock NAME -- echo mine"),
}
READERS = {
    "blocking": lambda: blocking('print(client.message("ID").sender)'),
    "awaiting": lambda: awaiting('print((await client.message("ID")).sender)'),
    "command": lambda: command("inbox wait ID --json"),
    "javascript": lambda: javascript(MAIL_JS),
}
slow = pytest.mark.slow


@pytest.fixture(scope="module")
def dibs(cluster):
    return cluster(None, 1)[0]


class Scene:
    def __init__(self, dibs, board, stack):
        self.dibs, self.board, self.name, self._stack = dibs, board, unique("name"), stack
        self._soon = 15  # Less than a heartbeat.

    def start(self, words, subject=""):
        words = [each.replace("NAME", self.name).replace('"ID"', f'"{subject}"') for each in words]
        self.process = subprocess.Popen(
            [subject if each == "ID" else each for each in words],
            env={**os.environ, "DIBS_URL": self.board.url, "DIBS_API_KEY": self.board.key},
            cwd=ROOT,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self._stack.enter_context(self.process)
        self._stack.callback(self.process.kill)

    def until_watching(self, since=0):
        """A waiter that then ends before the pause that it was given has heard a hint."""
        pause = eventually(lambda: self.board.watching_since(since), 60)[-1]
        self._soon = min(self._soon, pause - 1)

    def output(self):
        printed, _ = self.process.communicate(timeout=self._soon)
        eventually(lambda: not self.board.open)
        return printed

    def hold(self, path, body):
        """Takes a claim. Gives its id, and a function that finishes it."""
        held = http(self.dibs, "POST", path, body)
        finish = f"{path}/{held['id']}/finish"
        http(self.dibs, "POST", f"{path}/{held['id']}/heartbeat", {}, held["token"])
        return held["id"], lambda: http(
            self.dibs, "POST", finish, {"status": "succeeded"}, held["token"]
        )

    def build(self):
        body = {"built_by": "caller", "revision": "first"}
        return self.hold(f"/v1/apps/{self.name}/deployments", body)


@pytest.fixture
def scene(dibs):
    with switchboard_before(dibs) as board, ExitStack() as stack:
        yield Scene(dibs, board, stack)


@pytest.mark.parametrize("caller", FOLLOWERS)
def test_a_follower_hears_of_the_end(scene, caller):
    deployment, finish = scene.build()
    scene.start(FOLLOWERS[caller](), deployment)
    scene.until_watching()
    finish()
    assert "succeeded" in scene.output()
    assert scene.board.attempts == 1


@slow
@pytest.mark.parametrize("caller", FOLLOWERS)
def test_a_follower_whose_socket_is_refused_polls(scene, caller):
    deployment, finish = scene.build()
    scene.board.refuses = True
    scene.start(FOLLOWERS[caller](), deployment)
    eventually(lambda: scene.board.attempts >= 2, 60)
    finish()
    assert "succeeded" in scene.output()
    assert not scene.board.watching_since(0)


@slow
@pytest.mark.parametrize("caller", FOLLOWERS)
def test_a_follower_whose_socket_drops_polls_and_then_opens_another(scene, caller):
    deployment, finish = scene.build()
    scene.start(FOLLOWERS[caller](), deployment)
    scene.until_watching()
    before = len(scene.board.reads)
    scene.board.drop()
    scene.until_watching(before)
    assert not scene.board.reads[before][0], "the first read after the drop is a plain poll"
    finish()
    assert "succeeded" in scene.output()


@slow
@pytest.mark.parametrize("caller", BUILDERS)
def test_a_queued_builder_hears_of_its_turn(scene, caller):
    _, finish = scene.build()
    scene.start(BUILDERS[caller])
    scene.until_watching()
    finish()
    assert "mine" in scene.output()


@slow
@pytest.mark.parametrize("caller", HOLDERS)
def test_a_builder_hears_of_a_cancel_before_its_next_heartbeat(scene, caller):
    scene.start(HOLDERS[caller])
    scene.until_watching()
    client = scene.dibs.client
    client.cancel(scene.name, next(client.deployments(scene.name)).id)
    scene.output()
    assert next(client.deployments(scene.name)).status == "cancelled"


@slow
@pytest.mark.parametrize("caller", LOCKERS)
def test_a_waiter_hears_that_the_lock_is_free(scene, caller):
    _, release = scene.hold(f"/v1/locks/{scene.name}/holds", {})
    scene.start(LOCKERS[caller])
    scene.until_watching()
    release()
    assert "mine" in scene.output()


@slow
@pytest.mark.parametrize("caller", READERS)
def test_a_reader_hears_of_its_mail(scene, caller):
    lease = scene.dibs.client.lease()
    scene.start(READERS[caller](), lease.id)
    address = scene.process.stdout.readline().strip() if caller == "javascript" else lease.address
    scene.until_watching()
    with SMTP(scene.dibs.smtp) as smtp:
        smtp.sendmail("shop@example.com", address, compose())
    assert "@" in scene.output()
    assert scene.process.returncode == 0


@slow
def test_pings_keep_a_quiet_socket_and_find_one_that_has_died_silently(scene):
    deployment, finish = scene.build()
    often = "from dibs.client.drivers import frames\nframes._PING_EVERY = 1.5\n"
    scene.start(blocking(often + 'print(client.wait("NAME", "ID").status)'), deployment)
    scene.until_watching()
    before = len(scene.board.reads)
    time.sleep(6)
    assert len(scene.board.reads) == before
    scene.board.is_silent = True
    finish()
    assert "succeeded" in scene.output()


def test_a_wait_that_is_soon_over_loads_no_socket_library(scene):
    deployment, _ = scene.build()
    body = 'client.wait("NAME", "ID", timeout=1.5)\nimport sys\nprint("wsproto" in sys.modules)'
    scene.start(blocking(body), deployment)
    assert (scene.output(), scene.board.attempts) == ("False\n", 0)


@slow
def test_javascript_with_no_websocket_polls(scene):
    deployment, finish = scene.build()
    scene.start(node_command(f"delete globalThis.WebSocket; {FOLLOW_JS}"), deployment)
    eventually(lambda: len(scene.board.reads) > 5)
    finish()
    assert ("succeeded" in scene.output(), scene.board.attempts) == (True, 0)
