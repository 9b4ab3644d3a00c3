"""Each way that a command can end, under one `dibs` and under one inside another."""

import os
import signal
import time

import pytest

from tests.cli.test_supervision import is_paused, ps
from tests.support.live import eventually, is_running

NESTED = ["publish > lock", "lock > publish"]
OTHER_SHAPES = [pytest.param(each, marks=pytest.mark.slow) for each in ("lock", "run", NESTED[0])]
STOPS = [
    signal.SIGTERM,
    pytest.param(signal.SIGINT, marks=pytest.mark.slow),
    pytest.param(signal.SIGHUP, marks=pytest.mark.slow),
]


@pytest.fixture(scope="module")
def dibs(cluster):
    return cluster(None, 1)[0]


@pytest.mark.parametrize("shape", ["publish", *NESTED])
@pytest.mark.parametrize(("status", "result"), [(0, "succeeded"), (3, "failed")])
def test_a_command_that_ends_by_itself_decides_every_claim(work, shape, status, result):
    work.start(shape)
    work.exit(status)
    assert work.finish().returncode == status and set(work.statuses()) == {result}


@pytest.mark.parametrize(
    ("shape", "results"),
    [
        ("publish", ["cancelled"]),
        ("publish > lock", ["cancelled", "cancelled"]),
        ("lock > publish", ["failed", "cancelled"]),
    ],
)
def test_a_cancel(work, shape, results):
    work.start(shape, cleanup=0.3)
    work.cancel()
    assert (work.finish().returncode, work.statuses()) == (143, results)
    assert work.has_cleaned_up and work.read("stops") == "x"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("shape", "results"),
    [
        ("publish --timeout=4s", ["failed"]),
        ("publish --timeout=4s > lock", ["failed", "cancelled"]),
        ("lock > publish --timeout=4s", ["failed", "failed"]),
    ],
)
def test_a_timeout(work, shape, results):
    work.start(shape, cleanup=0.3)
    assert (work.finish().returncode, work.statuses()) == (124, results)
    assert work.has_cleaned_up and work.read("stops") == "x"


@pytest.mark.parametrize(
    ("shape", "results"),
    [
        ("lock", ["broken"]),
        ("publish > lock", ["failed", "broken"]),
        ("lock > publish", ["broken", "cancelled"]),
    ],
)
def test_a_lost_claim(work, shape, results):
    work.start(shape, cleanup=0.3)
    work.break_lock()
    assert (work.finish().returncode, work.statuses()) == (75, results)
    assert work.has_cleaned_up and work.read("stops") == "x"


@pytest.mark.parametrize("number", STOPS)
@pytest.mark.parametrize("shape", ["publish", *NESTED])
@pytest.mark.parametrize("send", [os.kill, pytest.param(os.killpg, marks=pytest.mark.slow)])
def test_a_signal_to_dibs_reaches_the_command_once(work, shape, number, send):
    """Terraform takes a second signal as an order to skip its cleanup."""
    work.start(shape, cleanup=0.3)
    send(work.process.pid, number)
    assert work.finish().returncode == 128 + number and set(work.statuses()) == {"cancelled"}
    assert work.has_cleaned_up and work.read("stops") == "x"


@pytest.mark.parametrize("number", STOPS)
@pytest.mark.parametrize("shape", ["publish", "lock > publish", *OTHER_SHAPES])
@pytest.mark.parametrize("first", ["dibs", "command"])
def test_a_signal_to_every_process_is_no_success(work, shape, number, first):
    work.start(shape)
    everyone = work.processes()
    if first == "command":
        os.kill(work.pid, number)
        while os.path.exists(f"/proc/{work.pid}"):
            time.sleep(0.001)
        everyone.remove(work.pid)
    work.signal_each(everyone, number)
    done = work.finish()
    assert done.returncode == 128 + number and set(work.statuses()) == {"cancelled"}
    assert "exited 0 after being stopped" in done.stderr
    assert "publish" not in shape or work.client.app(work.name).live is None


@pytest.mark.parametrize("shape", NESTED)
def test_an_inner_claim_is_freed_when_the_outer_dibs_is_killed(work, shape):
    work.start(shape, cleanup=30)
    work.process.kill()
    work.finish()
    assert work.statuses()[1] == "cancelled" and not work.has_cleaned_up


@pytest.mark.parametrize("shape", NESTED)
def test_the_outer_claim_fails_when_an_inner_dibs_is_killed(work, shape):
    work.start(shape, cleanup=30)
    os.kill(int(ps("ppid", ps("ppid", work.pid))), signal.SIGKILL)
    assert (work.finish().returncode, work.statuses()[0]) == (137, "failed")


def test_a_paused_inner_command_never_wakes_if_its_lock_was_broken(work):
    work.start("publish > lock")
    work.process.send_signal(signal.SIGSTOP)
    eventually(lambda: is_paused(work.pid), 10)
    time.sleep(0.6)  # The inner `dibs` has been silent for as long as counts as a pause.
    work.break_lock()
    work.process.send_signal(signal.SIGCONT)
    assert (work.finish().returncode, work.statuses()) == (75, ["failed", "broken"])
    assert work.read("stops") is None


@pytest.mark.slow
def test_an_inner_command_has_all_the_time_of_a_cancel(work):
    work.start("publish > lock", cleanup=7)
    work.cancel()
    eventually(lambda: not work.holders())
    assert work.has_cleaned_up and not is_running(work.pid)
    assert (work.finish().returncode, work.statuses()) == (143, ["cancelled"] * 2)


@pytest.mark.slow
@pytest.mark.parametrize("shape", NESTED)
def test_an_inner_claim_is_freed_when_the_default_grace_runs_out(work, shape):
    work.start(shape, cleanup=30)
    work.process.send_signal(signal.SIGINT)
    assert (work.finish().returncode, work.statuses()) == (130, ["cancelled"] * 2)
