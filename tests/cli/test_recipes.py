"""The manual's recipes, run as they are written."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from dibs.tools.local.demo.scene import at_once
from dibs.tools.local.emulator import await_port, free_port
from tests.support.issuer import issuing
from tests.support.live import ROOT, needs
from tests.support.world import SECRET

RECIPES = ROOT / "docs/recipes"


@pytest.fixture(scope="module")
def port():
    return free_port()


@pytest.fixture(scope="module")
def issuer(running):
    return running.enter_context(issuing())


@pytest.fixture(scope="module")
def dibs(cluster, port, issuer):
    orchestrator = {"type": "webhook", "url": f"http://127.0.0.1:{port}", "secret": SECRET}
    trust = {"shop-ci": issuer.rule(apps=["shop"])}
    return cluster({"orchestrator": orchestrator, "trust": trust}, 1)[0]


def script(path, line):
    path.write_text(f"#!/bin/sh\n{line}\n")
    path.chmod(0o755)


def shell(command, folder, **variables):
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    env = {"PATH": path, "HOME": str(folder), **variables}
    return subprocess.run(
        ["sh", "-c", command], cwd=folder, env=env, capture_output=True
    ).returncode


def test_github_actions_never_ships_an_older_commit_over_a_newer(dibs, issuer, tmp_path):
    job = yaml.safe_load((RECIPES / "deploy.yml").read_text())["jobs"]["deploy"]
    checkout, step = job["steps"][0], job["steps"][-1]["run"]
    assert checkout["with"] == {"fetch-depth": 0}
    needs("git", "git")
    commit = "git -c user.name=test -c user.email=test@example.com commit --allow-empty -m"
    history = f"git init && for n in 1 2 3; do {commit} $n && git tag sha$n; done"
    assert shell(history, tmp_path) == 0
    script(tmp_path / "deploy.sh", "echo $GITHUB_SHA >> shipped")
    assert (job["permissions"]["id-token"], list(job["env"])) == ("write", ["DIBS_URL"])
    access = {"DIBS_URL": dibs.url, **issuer.github_environment}

    def push(sha):
        command = f"git checkout {sha} && {step}"
        return shell(command, tmp_path, GITHUB_SHA=sha, GITHUB_ACTOR="release[bot]", **access)

    statuses = [push(sha) for sha in ("sha1", "sha3", "sha2")]
    assert (statuses, (tmp_path / "shipped").read_text()) == ([0, 0, 1], "sha1\nsha3\n")
    live = dibs.client.app("shop").live
    assert (live.sequence, live.requested_by, str(live.timeout)) == (3, "release[bot]", "30m")

    # A cancelled job signals the step's shell, and nothing else.
    script(tmp_path / "deploy.sh", "kill -TERM $STEP; sleep 20")
    step = f"export STEP=$$; {step}"
    assert push("sha3") == 128 + signal.SIGTERM
    assert dibs.client.app("shop").last.status == "cancelled"


def test_the_crontab_line_runs_on_one_of_three_hosts(dibs, tmp_path):
    command = (RECIPES / "crontab").read_text().splitlines()[-1].split(maxsplit=5)[5]
    key = dibs.client.create_key(["job"]).key
    (tmp_path / ".dibs").write_text(f"export DIBS_URL={dibs.url} DIBS_API_KEY={key}")
    script(tmp_path / "backup.sh", "echo ran >> log")
    assert at_once(3, lambda _: shell(command, tmp_path)) == [0, 0, 0]
    assert (tmp_path / "log").read_text() == "ran\n"


def test_the_orchestrator_builds_and_reports(dibs, port, tmp_path):
    script(tmp_path / "build.sh", 'echo $1 $REVISION $FENCE >> built; test "$REVISION" = good')
    command, env = (
        [sys.executable, RECIPES / "orchestrator.py", str(port)],
        {**os.environ, "ORCHESTRATOR_SECRET": SECRET},
    )
    with subprocess.Popen(command, cwd=tmp_path, env=env) as orchestrator:
        try:
            await_port(f":{port}")
            ended = [
                dibs.client.wait(
                    "blog", dibs.client.publish("blog", revision=each).deployment.id, timeout=30
                )
                for each in ("good", "bad")
            ]
        finally:
            orchestrator.kill()
    assert [each.status for each in ended] == ["succeeded", "failed"]
    assert (tmp_path / "built").read_text() == "blog good 1\nblog bad 2\n"
