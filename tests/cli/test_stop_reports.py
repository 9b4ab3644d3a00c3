"""What the terminal and each claim say of a command that was stopped."""

import signal
import sys

import pytest

from tests.cli.nesting import DIBS, SCRIPT
from tests.support.live import eventually, finish_cli, start_cli

KILLED = "was killed when its grace ended"


@pytest.fixture(scope="module")
def dibs(cluster):
    return cluster(None, 1)[0]


@pytest.mark.parametrize(
    "shape", ["publish > lock", "publish > run > lock", "run > publish > lock"]
)
def test_an_inner_doubt_reaches_every_outer_claim(work, shape):
    work.start(shape)
    work.process.terminate()
    assert work.finish().returncode == 143
    assert work.attempt_of("publish")["doubt"] == "exited_0_when_stopped"
    assert all("exited 0 after being stopped" in error for error in work.errors())


def test_a_follower_hears_of_a_doubt_from_deep_in_a_script(work):
    inner = [*DIBS, *work.words("lock"), sys.executable, "-Sc", SCRIPT, 0]
    # Python closes the descriptors that it has inherited, and dies of SIGTERM before its child.
    script = "import subprocess, sys; subprocess.run(sys.argv[1:])"
    work.launch("publish --revision=a", sys.executable, "-Sc", script, *inner)
    eventually(lambda: work.read("pid"))
    follower = start_cli(work.dibs, "publish", work.name, "--revision=a", "--", "true")
    assert "following" in follower.stderr.readline()
    work.process.terminate()
    work.finish()
    said = finish_cli(follower).stderr
    assert "unknown whether this work shipped. Nothing is known to be live." in said


@pytest.mark.parametrize(("status", "doubt"), [(0, None), (1, "exited_0_when_stopped")])
def test_a_script_that_outlives_an_inner_doubt_is_in_doubt_unless_it_succeeds(work, status, doubt):
    inner = [*DIBS, *work.words("lock"), sys.executable, "-Sc", SCRIPT, 0]
    work.launch("publish", "sh", "-c", f'"$@"; exit {status}', "sh", *inner)
    eventually(lambda: work.read("pid"))
    work.break_lock()
    assert (work.finish().returncode, work.attempt_of("publish")["doubt"]) == (status, doubt)


def test_a_clean_stop_tells_of_no_doubt_and_no_kill(work):
    work.launch(
        "publish > lock", "sh", "-c", "trap 'exit 143' TERM; echo $$ > pid; sleep 25 & wait"
    )
    eventually(lambda: work.read("pid"))
    work.process.terminate()
    assert "killed" not in work.finish().stderr
    assert work.errors() == ["Stopped by SIGTERM."] * 2


@pytest.mark.parametrize(
    "shape",
    [
        "lock --stop-grace=0.5s",
        "publish --stop-grace=1s > lock",
        pytest.param("publish > lock", marks=pytest.mark.slow),
    ],
)
def test_a_cleanup_that_is_cut_short_is_reported(work, shape):
    work.start(shape, cleanup=30)
    work.process.send_signal(signal.SIGINT)
    said = work.finish().stderr
    assert KILLED in said and KILLED in work.errors()[0]
    for text in (said, *work.errors()):
        assert "Stopped by SIG" in text and "was killed" in text and "--stop-grace" in text


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["publish", "run"])
def test_a_cleanup_that_is_cut_short_after_a_timeout_is_reported(work, kind):
    work.start(f"{kind} --timeout=2s --stop-grace=1s", cleanup=30)
    done, (error,) = work.finish(), work.errors()
    assert done.returncode == 124 and KILLED in done.stderr
    assert "timed out after 2s" in error and KILLED in error


def test_an_inner_command_that_got_no_sigterm_is_not_said_to_have(work):
    work.start("publish > lock", cleanup=30)
    work.process.kill()
    work.finish()
    error = work.attempt_of("lock")["error"]
    assert "SIGTERM" not in error and "no time to clean up" in error
