"""`--stop-grace`, on a stack whose claims are short enough to run out during one."""

import signal
import sys

import pytest

from tests.cli.nesting import DIBS, SCRIPT
from tests.support.live import cli, eventually, is_running


@pytest.fixture(scope="module")
def dibs(cluster):
    return cluster({"claims": {"heartbeat": "0.3s", "dead_after": "6s"}}, 1)[0]


@pytest.mark.parametrize("shape", ["publish {}", "run {}", "lock {}", "publish {} > lock"])
def test_a_command_has_the_grace_that_it_is_given(work, shape):
    work.start(shape.format("--stop-grace=20s"), cleanup=1.2)
    work.process.send_signal(signal.SIGINT)
    assert work.finish().returncode == 130 and work.has_cleaned_up


@pytest.mark.slow
@pytest.mark.parametrize("shape", ["lock --stop-grace=20s", "publish --stop-grace=20s > lock"])
def test_the_claim_is_kept_through_a_grace_longer_than_dead_after(work, shape):
    work.start(shape, cleanup=8)
    work.process.send_signal(signal.SIGINT)
    with work.client.lock(work.name, wait="30s"):
        assert work.has_cleaned_up
    assert work.finish().returncode == 130


@pytest.mark.slow
def test_a_cancelled_command_is_killed_before_its_claim_runs_out(work):
    work.start("publish --stop-grace=1m > lock", cleanup=50)
    work.cancel()
    with work.client.build(work.name, revision="next") as build:
        assert build.hold and not is_running(work.pid)
    done = work.finish()
    assert done.returncode == 143 and not work.holders()
    assert "killed before its --stop-grace" in done.stderr


def test_a_lost_claim_cuts_the_grace_short(work):
    work.start("lock --stop-grace=1m", cleanup=3)
    work.break_lock()
    assert work.finish().returncode == 75 and not work.has_cleaned_up


@pytest.mark.parametrize(
    "shape",
    [
        "publish --stop-grace=0.3s > lock --stop-grace=1m",
        "lock --stop-grace=0 > publish --stop-grace=1m",
        "publish --stop-grace=1m > lock --stop-grace=0.3s",
        "run --stop-grace=0.3s > publish --stop-grace=1m > lock",
    ],
)
def test_the_shortest_grace_counts_and_every_claim_is_freed(work, shape):
    work.start(shape, cleanup=30)
    work.process.terminate()
    assert work.finish().returncode == 143 and set(work.statuses()) == {"cancelled"}
    assert not work.has_cleaned_up


def test_a_script_is_killed_although_the_dibs_in_its_group_is_spared(work):
    inner = [*DIBS, *work.words("lock --stop-grace=1m"), sys.executable, "-Sc", SCRIPT, 30]
    script = 'trap "" TERM; env -u DIBS_HOLDS "$@"; touch went-on'
    work.launch("publish --stop-grace=0.3s", "sh", "-c", script, "sh", *inner)
    eventually(lambda: work.read("pid"))
    work.process.terminate()
    assert work.finish().returncode == 143 and work.status_of("lock") == "cancelled"
    assert work.read("went-on") is None


def test_a_rollback_takes_a_grace_but_only_with_a_command(dibs, work):
    work.run("publish", "true")
    words = ("redeploy", work.name, work.client.app(work.name).live.id, "--stop-grace=2m")
    assert cli(dibs, *words, "--", "printenv", "DIBS_STOP_GRACE").stdout == "2m\n"
    refused = cli(dibs, *words)
    assert refused.returncode == 2 and "--stop-grace goes with" in refused.stderr
