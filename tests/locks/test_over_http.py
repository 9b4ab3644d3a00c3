"""The client and `dibs lock`, against two real runners."""

import json
import signal
import time

import pytest

from dibs.tools.local.demo.scene import at_once
from tests.support.live import cli, eventually, finish_cli, http, start_cli, unique

RACERS = 50


@pytest.fixture(scope="module")
def replicas(cluster):
    return cluster({})


@pytest.fixture
def dibs(replicas):
    return replicas[0]


@pytest.fixture
def name():
    return unique("lock")


def start_waiter(dibs, name, *command):
    """Returns once it is in line."""
    waiting = len(dibs.client.lock_status(name).waiters)
    process = start_cli(dibs, "lock", name, "--", *command)
    eventually(lambda: len(dibs.client.lock_status(name).waiters) > waiting)
    return process


@pytest.mark.parametrize("limit", [pytest.param(1, marks=pytest.mark.slow), 3])
def test_fifty_racers_all_get_a_turn_and_never_exceed_the_limit(replicas, name, limit):
    inside, crowds = set(), []

    def race(n):
        with replicas[n % 2].client.lock(name, limit=limit, wait="2m") as hold:
            inside.add(n)
            crowds.append(len(inside))
            eventually(lambda: len(crowds) >= limit)  # The first stay until every place is taken.
            time.sleep(0.02)
            inside.remove(n)
            return hold.fence

    assert sorted(at_once(RACERS, race)) == list(range(1, RACERS + 1))
    assert max(crowds) == limit
    holds = http(replicas[0], "GET", f"/v1/locks/{name}/holds?limit=100")["items"]
    assert [each["status"] for each in holds] == ["succeeded"] * RACERS


def test_the_command_gets_a_rising_fence_and_dibs_exits_with_its_status(replicas, name):
    done = [
        cli(dibs, "lock", name, "--", "sh", "-c", f"echo $DIBS_FENCE; exit {status}")
        for dibs, status in zip(replicas, (7, 0), strict=True)
    ]
    assert [(each.returncode, each.stdout) for each in done] == [(7, "1\n"), (0, "2\n")]


@pytest.mark.parametrize("patience", [["--no-wait"], ["--wait", "0.5s"]])
def test_giving_up_exits_75_runs_nothing_and_leaves_the_line(dibs, name, patience):
    with dibs.client.lock(name):
        done = cli(dibs, "lock", name, *patience, "--", "echo", "ran")
        assert (done.returncode, done.stdout) == (75, "")
        assert name in done.stderr
        assert dibs.client.lock_status(name).waiters == []


def test_another_limit_is_an_error_that_says_so(dibs, name):
    with dibs.client.lock(name, limit=2):
        done = cli(dibs, "lock", name, "--limit", 3, "--", "echo", "ran")
    assert (done.returncode, done.stdout) == (1, "")
    assert "in use with a limit of 2" in done.stderr


@pytest.mark.slow
def test_commands_run_in_order_of_arrival_and_sigterm_leaves_the_line(replicas, dibs, name):
    with dibs.client.lock(name):
        line = [start_waiter(replicas[n % 2], name, "printenv", "DIBS_FENCE") for n in range(3)]
        line[0].send_signal(signal.SIGTERM)
        stopped = finish_cli(line[0])
        assert (stopped.returncode, stopped.stdout) == (143, "")
        assert len(dibs.client.lock_status(name).waiters) == 2
    done = list(map(finish_cli, line[1:]))
    assert [(each.returncode, each.stdout) for each in done] == [(0, "2\n"), (0, "3\n")]


@pytest.mark.slow
def test_status_shows_a_stuck_holder_and_unlock_lets_the_next_one_in(dibs, name):
    stuck = http(dibs, "POST", f"/v1/locks/{name}/holds", {"owner": "ci-7"})
    waiter = start_waiter(dibs, name, "printenv", "DIBS_FENCE")
    (row,) = (each.split() for each in cli(dibs, "status").stdout.splitlines() if name in each)
    assert (row[:2], "(ci-7)" in row, row[-1]) == ([name, "1"], True, "1")
    broken = json.loads(cli(dibs, "unlock", name, "--json").stdout)
    assert (broken["id"], broken["status"]) == (stuck["id"], "broken")
    assert finish_cli(waiter).stdout == "2\n"
    assert cli(dibs, "unlock", name).stdout == f"{name} is not held\n"
    assert name not in cli(dibs, "status").stdout
