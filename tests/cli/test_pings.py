"""Pings over real HTTP: the command, the curl recipe, and a client made for Healthchecks.io."""

import os
import subprocess
from collections import Counter

import healthchecks_io
import pytest

from dibs.tools.local.server import Outgoing, serving
from tests.support.live import ROOT, cli, http, needs

NAMES = ("replaced", "client", "exits-0", "exits-3")


@pytest.fixture(scope="module")
def dibs(cluster):
    return cluster({"jobs": {name: {"every": "3650d"} for name in NAMES}}, 1)[0]


def recipe(url, script):
    needs("curl", "curl")
    command = [ROOT / "docs/recipes/ping.sh", "sh", "-c", script]
    env = {"PATH": os.environ["PATH"], "PING_URL": url}
    return subprocess.run(command, env=env, input="input", capture_output=True, text=True)


def test_the_command_prints_the_url_and_replaces_it(dibs):
    old = cli(dibs, "job", "ping-url", "replaced").stdout.strip()
    assert old == dibs.client.ping_url("replaced")
    new = cli(dibs, "job", "ping-url", "replaced", "--replace").stdout.strip()
    statuses = [http(dibs, "HEAD", each.removeprefix(dibs.url)).status for each in (old, new)]
    assert statuses == [404, 200]
    refused = cli(dibs, "job", "ping-url", "absent")
    assert refused.returncode == 1 and "[jobs.absent]" in refused.stderr


def test_a_client_for_healthchecks_io_works_unchanged(dibs):
    server, _, secret = dibs.client.ping_url("client").rpartition("/")
    with healthchecks_io.Client(ping_url=server) as client:
        answers = [
            client.start_ping(uuid=secret),
            client.success_ping(uuid=secret),
            client.fail_ping(uuid=secret, data="no disk"),
            client.exit_code_ping(7, uuid=secret),
        ]
        with pytest.raises(healthchecks_io.CheckNotFoundError):
            client.success_ping(uuid=secret[:-1])
    assert answers == [(True, "OK")] * 4
    assert [run.error for run in dibs.client.runs("client")] == [
        "It exited with status 7.",
        "It reported a failure.\nno disk",
        None,
    ]


@pytest.mark.parametrize(("code", "status"), [(0, "succeeded"), (3, "failed")])
def test_the_recipe_records_one_run_though_curl_sends_each_ping_twice(dibs, code, status):
    job, tries = f"exits-{code}", Counter()

    def lose_first_answer(incoming):
        tries[incoming.target] += 1
        answer = http(dibs, incoming.method, incoming.target)
        return Outgoing(answer.status if tries[incoming.target] > 1 else 503)

    with serving(lose_first_answer) as proxy:
        done = recipe(dibs.client.ping_url(job).replace(dibs.url, proxy), f"cat; exit {code}")
    assert (done.returncode, done.stdout, list(tries.values())) == (code, "input", [2, 2])
    assert "dibs_ping" not in done.stderr
    [run] = dibs.client.runs(job)
    assert run.status == status and run.started_at


@pytest.mark.slow
def test_the_recipe_runs_its_command_though_dibs_is_down():
    with serving(lambda _incoming: Outgoing(503, headers={"retry-after": "1"})) as url:
        done = recipe(url, "echo ran")
    assert (done.returncode, done.stdout) == (0, "ran\n")
