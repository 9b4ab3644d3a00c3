"""What `dibs publish -- COMMAND` ships and says, under the default heartbeat."""

import json
import os
import signal
import subprocess
import sys
import time

import pytest

from tests.support.live import cli, eventually, finish_cli, start_cli, unique

SHIP = ("--", "sh", "-c", 'echo "$DIBS_REVISION" >> shipped')
SLOW = ("--", "sh", "-c", "touch began; sleep 25; echo slow >> shipped")


@pytest.fixture(scope="module")
def dibs(cluster):
    return cluster(None, 1)[0]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def shipped(folder):
    (folder / "shipped").touch()
    return lambda: (folder / "shipped").read_text().split()


@pytest.fixture
def app():
    return unique("app")


@pytest.fixture
def queue(dibs, app):
    def start(*words):
        process = start_cli(dibs, "publish", app, *words)
        assert "queued" in process.stderr.readline()
        return process

    return start


def test_an_edit_during_a_build_ships_once_for_three_callers(dibs, app, folder, shipped):
    with dibs.client.build(app):
        time.sleep(2)
        (folder / "site").write_text("edited\n")
        deploy = ("--", "sh", "-c", "cat site >> shipped")
        callers = [start_cli(dibs, "publish", app, *deploy) for _ in range(3)]
        assert sum("queued" in each.stderr.readline() for each in callers) == 1
    assert [finish_cli(each).returncode for each in callers] == [0, 0, 0]
    assert shipped() == ["edited"]


def test_a_superseded_command_runs_if_its_successor_is_cancelled(dibs, app, queue, shipped):
    with dibs.client.build(app, revision="v1", sequence=1):
        second = queue("--revision=v2", "--sequence=2", *SHIP)
        third = queue("--revision=v3", "--sequence=3", *SHIP)
        assert "superseded" in second.stderr.readline()
        assert cli(dibs, "cancel", app, dibs.client.app(app).queued.id).returncode == 0
    assert [finish_cli(each).returncode for each in (second, third)] == [0, 1]
    assert shipped() == ["v2"]


@pytest.mark.parametrize(("later", "status"), [(["--sequence=3"], 0), ([], 1)])
def test_only_a_higher_sequence_counts_for_a_superseded_command(
    dibs, app, queue, shipped, later, status
):
    with dibs.client.build(app, revision="v1"):
        second = queue("--revision=v2", "--sequence=2", *SHIP)
        third = queue("--revision=v3", *later, *SHIP)
    second, third = finish_cli(second), finish_cli(third)
    assert (second.returncode, third.returncode, shipped()) == (status, 0, ["v3"])
    assert ("revision v3 shipped in its place" in second.stdout) == bool(status)


def test_a_rollback_needs_the_command_and_replaces_queued_work(dibs, app, queue, shipped):
    good = json.loads(cli(dibs, "publish", app, "--revision=v0", "--json", *SHIP).stdout)["id"]
    refused = cli(dibs, "redeploy", app, good)
    assert refused.returncode and f"dibs redeploy {app} {good} -- COMMAND" in refused.stderr
    with dibs.client.build(app, revision="v1"):
        second = queue("--revision=v2", *SHIP)
        rollback = start_cli(dibs, "redeploy", app, good, *SHIP)
        assert "queued" in rollback.stderr.readline()
    second, rollback = finish_cli(second), finish_cli(rollback)
    assert (second.returncode, rollback.returncode, shipped()) == (1, 0, ["v0", "v0"])
    assert "the rollback to revision v0 shipped" in second.stdout


def test_queue_all_ships_every_commit_in_order(dibs, app, queue, shipped):
    with dibs.client.build(app, revision="v1", sequence=1):
        callers = [
            queue("--queue=all", f"--revision=v{n}", f"--sequence={n}", *SHIP) for n in "243"
        ]
    assert [finish_cli(each).returncode for each in callers] == [0, 0, 0]
    assert shipped() == ["v2", "v3", "v4"]


def test_a_link_is_kept_until_another_is_given(dibs, app):
    for option in (["--url=https://shop.example.com"], []):
        assert cli(dibs, "publish", app, *option, "--", "true").returncode == 0
        assert dibs.client.app(app).live.url == "https://shop.example.com"
    assert cli(dibs, "publish", app, "--url=shop", "--", "true").returncode == 2
    assert cli(dibs, "publish", app, "--url=https://shop.example.com").returncode == 2
    assert len(list(dibs.client.deployments(app))) == 2


def test_a_timeout_ends_the_command_and_fails(dibs, app, shipped):
    done = cli(dibs, "publish", app, "--timeout=1s", *SLOW)
    last = dibs.client.app(app).last
    assert (done.returncode, last.status, shipped()) == (124, "failed", [])
    assert "timed out after 1s" in last.error and last.error in done.stderr


def test_a_timeout_that_dibs_notices_first_is_not_called_a_cancel(dibs, app):
    script = f"""
import dibs, dibs.cli.process
with dibs.Client("{dibs.url}", "{dibs.key}").build("{app}", timeout="1s") as build:
    dibs.cli.process.run_holding(build.hold, ["sleep", "25"], {{}})
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stderr == "dibs: Dibs asked for the command to stop.\n"
    assert "timed out after 1s" in dibs.client.app(app).last.error


def test_a_freeze_refuses_new_work_and_keeps_queued_work(dibs, app, queue, shipped):
    with dibs.client.build(app, revision="v1"):
        waiting = queue("--revision=v2", *SHIP)
        assert cli(dibs, "freeze", app, "--reason=Sale week", "--for=1h").returncode == 0
    refused = cli(dibs, "publish", app, "--revision=v3", *SHIP)
    assert (refused.returncode, "Sale week" in refused.stderr) == (1, True)
    assert (dibs.client.app(app).queued.revision, shipped()) == ("v2", [])
    assert cli(dibs, "unfreeze", app).returncode == 0
    assert (finish_cli(waiting).returncode, shipped()) == (0, ["v2"])


def test_a_cancel_is_heard_without_a_heartbeat(dibs, app, folder, shipped):
    builder = start_cli(dibs, "publish", app, *SLOW)
    eventually((folder / "began").exists)
    done = cli(dibs, "cancel", app, dibs.client.app(app).building.id)
    assert (done.returncode, "cancelled" in done.stdout) == (0, True)
    assert (finish_cli(builder).returncode, shipped()) == (143, [])


def test_a_broken_lock_is_heard_without_a_heartbeat(dibs, app, folder, shipped):
    holder = start_cli(dibs, "lock", app, *SLOW)
    eventually((folder / "began").exists)
    dibs.client.break_hold(app, dibs.client.lock_status(app).holders[0].id)
    assert finish_cli(holder).returncode and shipped() == []


def test_a_cancel_of_a_build_that_has_failed_came_too_late(dibs, app):
    cli(dibs, "publish", app, "--", "false")
    done = cli(dibs, "cancel", app, dibs.client.app(app).last.id)
    assert (done.returncode, done.stdout.count("too late")) == (0, 1)


def test_both_sides_say_that_a_cancel_came_too_late(dibs, app, folder):
    # The builder is stopped while its command ends, so it cannot hear of the cancel first.
    script = "kill -STOP $BUILDER; touch ended"
    publish = f"BUILDER=$$ exec \"$0\" -m dibs publish {app} -- sh -c '{script}'"
    env = {**os.environ, "DIBS_URL": dibs.url, "DIBS_API_KEY": dibs.key}
    command = ["sh", "-c", publish, sys.executable]
    builder = subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True)
    try:
        eventually((folder / "ended").exists)
        canceller = start_cli(dibs, "cancel", app, dibs.client.app(app).building.id)
        eventually(lambda: dibs.client.app(app).building.cancel_requested)
    finally:
        builder.send_signal(signal.SIGCONT)
    built, cancelled = finish_cli(builder), finish_cli(canceller)
    assert (built.returncode, cancelled.returncode) == (0, 1)
    assert "too late" in built.stderr and "too late" in cancelled.stdout
    again = cli(dibs, "cancel", app, dibs.client.app(app).live.id)
    assert (again.returncode, again.stdout.count("too late")) == (1, 1)
