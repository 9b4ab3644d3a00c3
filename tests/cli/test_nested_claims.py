"""What a command inherits from the `dibs` around it, and what it leaves behind."""

import os
import signal
import time

import pytest

from dibs.tools.local.dev_process import replica
from tests.cli.nesting import DIBS
from tests.cli.test_supervision import ps
from tests.support.live import cli, eventually


@pytest.fixture(scope="module")
def dibs(cluster):
    return cluster(None, 1)[0]


def test_a_lock_inside_a_deploy_keeps_both_fences(work):
    work.run("lock", "true")
    done = work.run("publish > lock", "printenv", "DIBS_FENCE", "DIBS_DEPLOYMENT_FENCE")
    assert done.stdout.split() == ["2", "1"]


@pytest.mark.parametrize(
    ("shape", "status"),
    [
        ("lock > lock", 2),
        ("lock > lock --wait=1h", 75),
        ("lock > publish > lock", 2),
        ("lock --limit=2 > lock --limit=2 > lock --limit=2", 2),
        ("publish > publish", 2),
        ("publish --revision=a > lock > publish --revision=b", 2),
        ("run --retries=1 > run --retries=1", 2),
    ],
)
def test_a_command_that_would_wait_for_itself_is_refused(work, shape, status):
    work.launch(shape, "touch", "ran")
    work.process.wait(20)
    done = work.finish()
    assert (done.returncode, work.read("ran")) == (status, None)
    assert "would wait for itself" in done.stderr


def test_a_follower_inside_the_build_that_it_follows_is_refused(work):
    work.launch("publish", *DIBS, "publish", work.name)
    assert work.process.wait(20) == 2 and "would wait for itself" in work.finish().stderr


def test_a_lock_with_room_can_be_taken_twice(work):
    assert work.run("lock --limit=2 > lock --limit=2", "printenv", "DIBS_SLOT").stdout == "2\n"


@pytest.mark.parametrize("kind", ["lock", "publish"])
def test_a_daemon_that_outlives_its_claim_can_claim_again(dibs, work, kind):
    inherited = {"DIBS_HOLDS": work.run(kind, "printenv", "DIBS_HOLDS").stdout.strip()}
    assert inherited["DIBS_HOLDS"]
    assert cli(dibs, *work.words(kind), "true", env=inherited).returncode == 0


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["lock", "publish"])
def test_the_same_name_on_another_stack_is_another_claim(work, kind):
    with replica(None) as other:
        there = ["env", f"DIBS_URL={other.url}", f"DIBS_API_KEY={other.key}"]
        assert work.run(kind, *there, *DIBS, *work.words(kind), "true").returncode == 0


@pytest.mark.parametrize("status", [0, 3])
def test_a_daemon_can_still_write_after_keep_output(work, status):
    daemon = "touch began; until [ -e go ]; do sleep 0.05; done; echo out; echo err >&2"
    script = f"setsid sh -c '{daemon}' & until [ -e began ]; do sleep 0.05; done; exit {status}"
    work.launch("run --keep-output", "sh", "-c", script)
    try:
        assert work.process.wait(20) == status
    finally:
        (work.folder / "go").touch()
    done = work.finish()
    assert (done.stdout, done.stderr) == ("out\n", "err\n")


def test_a_daemon_outlives_the_reader_of_kept_output(work):
    ticks = "for n in 1 2 3 4; do echo out; echo err >&2; sleep 0.1; done; touch lived"
    daemon = f"touch began; until [ -e go ]; do sleep 0.05; done; {ticks}"
    script = f"setsid sh -c '{daemon}' & until [ -e began ]; do sleep 0.05; done"
    work.launch("run --keep-output", "sh", "-c", script)
    try:
        assert work.process.wait(20) == 0
        work.process.stdout.close()
        work.process.stderr.close()
    finally:
        (work.folder / "go").touch()
    eventually((work.folder / "lived").exists, 10)


def test_a_signal_does_not_cut_off_a_release(valve, work):
    with replica(None, "--aws-endpoint", valve.url) as slow:
        work.dibs, work.client = slow, slow.client
        work.start("lock")
        guard = ps("ppid", work.pid)
        with valve.table("hang"):
            work.exit(0)
            eventually(lambda: not os.path.exists(f"/proc/{guard}"))
            time.sleep(0.3)
            work.process.send_signal(signal.SIGTERM)
        assert (work.finish().returncode, work.statuses()) == (0, ["succeeded"])
