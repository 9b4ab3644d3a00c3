"""What `dibs publish` does when a caller goes away, and says when it cannot know what shipped."""

import json
import signal

import pytest

from dibs.tools.local.dev_process import replica
from tests.support.live import cli, eventually, finish_cli, start_cli, unique

SHIP = ("--", "sh", "-c", 'echo "$DIBS_REVISION" >> shipped')
OBLIGING = ("--", "sh", "-c", "trap 'exit 0' TERM; touch began; sleep 25 & wait")
QUICK = {"claims": {"heartbeat": "1s", "dead_after": "5s"}}


@pytest.fixture(scope="module")
def dibs(cluster):
    return cluster(QUICK, 1, "--tick", "1s")[0]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def app():
    return unique("app")


@pytest.fixture
def start(dibs, app):
    def started(says, *words):
        process = start_cli(dibs, "publish", app, *words)
        assert says in process.stderr.readline()
        return process

    return started


@pytest.mark.parametrize(("stop", "status"), [("cancel", 143), ("signal", 143), ("timeout", 124)])
def test_a_command_that_exits_0_when_stopped_may_have_shipped(
    dibs, app, folder, start, stop, status
):
    timeout = ["--timeout=2s"] if stop == "timeout" else []
    builder, said = start("building", "--revision=a", *timeout, *OBLIGING), []
    eventually((folder / "began").exists)
    if stop == "cancel":
        follower = start("following", "--revision=a", *SHIP)
        said.append(cli(dibs, "cancel", app, dibs.client.app(app).building.id).stdout)
        followed = finish_cli(follower)
        said.append(followed.stdout)
        assert followed.returncode == 1 and "did not ship" not in followed.stderr
    elif stop == "signal":
        builder.terminate()
    built, view = finish_cli(builder), dibs.client.app(app)
    assert (built.returncode, view.live) == (status, None)
    assert (view.last.doubt, view.last.ended_by_timeout) == ("exited_0_when_stopped", status == 124)
    for text in (*said, built.stderr, view.last.error):
        assert "exited 0 after being stopped, and may have shipped. Publishing again" in text


@pytest.mark.slow
def test_a_follower_of_an_abandoned_build_says_what_was_last_known(dibs, app, start):
    with dibs.client.build(app, revision="a"):
        pass
    builder = start("building", "--revision=b", *OBLIGING)
    follower = start("following", "--revision=b", *SHIP)
    builder.kill()
    finish_cli(builder)
    done = finish_cli(follower)
    assert done.returncode == 1 and "did not ship" not in done.stderr
    assert "unknown whether" in done.stderr and "last known to be live is revision a" in done.stderr


@pytest.mark.slow
def test_json_says_how_a_build_ended_although_dibs_could_not_be_told(app, folder):
    script = "touch began; until [ -e down ]; do sleep 0.05; done"
    with replica({"claims": {"heartbeat": "1s", "dead_after": "8s"}}) as alone:
        builder = start_cli(alone, "publish", app, "--json", "--", "sh", "-c", script)
        eventually((folder / "began").exists)
    (folder / "down").touch()
    done = finish_cli(builder)
    shown = json.loads(done.stdout)
    assert (done.returncode, shown["status"], shown["recorded"]) == (0, "succeeded", False)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
@pytest.mark.slow
def test_a_follower_takes_over_from_a_caller_that_never_began(dibs, app, folder, start, number):
    with dibs.client.build(app, revision="a"):
        first = start("queued", "--revision=b", *SHIP)
        second = start("following", "--revision=b", *SHIP)
        first.send_signal(number)
        assert ("Stopping on SIGTERM" in finish_cli(first).stderr) == (number == signal.SIGTERM)
    assert (finish_cli(second).returncode, (folder / "shipped").read_text()) == (0, "b\n")


def test_a_follower_does_not_take_over_what_a_person_cancelled(dibs, app, folder, start):
    with dibs.client.build(app, revision="a"):
        callers = [start(says, "--revision=b", *SHIP) for says in ("queued", "following")]
        dibs.client.cancel(app, dibs.client.app(app).queued.id)
    assert [finish_cli(each).returncode for each in callers] == [1, 1]
    assert not (folder / "shipped").exists()


def test_a_follower_does_not_take_over_to_replace_newer_work(dibs, app, folder, start):
    with dibs.client.build(app, revision="a"):
        first, second = (start(says, "--revision=b", *SHIP) for says in ("queued", "following"))
        newer = start("queued", "--revision=c", *SHIP)
        first.terminate()
        assert [finish_cli(each).returncode for each in (first, second)] == [143, 1]
    assert (finish_cli(newer).returncode, (folder / "shipped").read_text()) == (0, "c\n")


@pytest.mark.slow
def test_a_timeout_exits_124_although_the_claim_ran_out_too(dibs, app, folder, start):
    builder = start("building", "--timeout=2s", *OBLIGING)
    eventually((folder / "began").exists)
    builder.send_signal(signal.SIGSTOP)
    try:
        last = eventually(lambda: dibs.client.app(app).last)
    finally:
        builder.send_signal(signal.SIGCONT)
    assert "timed out after 2s" in last.error
    assert finish_cli(builder).returncode == 124
