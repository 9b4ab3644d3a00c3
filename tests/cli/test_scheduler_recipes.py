"""The recipes for Kubernetes, systemd and Celery, each started again as its scheduler would."""

import os
import runpy
import shlex
import subprocess
import sys
from configparser import ConfigParser
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import yaml

from dibs import WindowFailed
from dibs.model.schedules import Schedule
from tests.support.live import ROOT, eventually, finish_cli, needs, unique

pytestmark = pytest.mark.usefixtures("own_home")

RECIPES = ROOT / "docs/recipes"
DIBS = str(Path(sys.executable).parent / "dibs")
CRONJOB = yaml.safe_load((RECIPES / "cronjob.yaml").read_text())
(CONTAINER,) = CRONJOB["spec"]["jobTemplate"]["spec"]["template"]["spec"]["containers"]
UNITS = ConfigParser(interpolation=None)
UNITS.read([RECIPES / "backup.service", RECIPES / "backup.timer"])
LINES = {
    "kubernetes": CONTAINER["command"] + CONTAINER["args"],
    "systemd": shlex.split(UNITS["Service"]["ExecStart"]),
}


@pytest.fixture(scope="module")
def dibs(cluster):
    return cluster({"claims": {"heartbeat": "0.5s", "dead_after": "3s"}}, 1)[0]


@pytest.fixture(params=LINES)
def start(request, dibs, tmp_path):
    """Starts the recipe's line on a new host, for a job of this test's own."""
    job, script = unique("backup"), tmp_path / "backup.sh"
    _, verb, _, *options, _ = LINES[request.param]

    def start(text):
        script.write_text(f"#!/bin/sh\n{text}\n")
        script.chmod(0o755)
        access = {"DIBS_URL": dibs.url, "DIBS_API_KEY": dibs.key}
        process = subprocess.Popen(
            [DIBS, verb, job, *options, script],
            env={**os.environ, **access, "HOME": str(tmp_path / unique("host"))},
            cwd=tmp_path,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        stack.enter_context(process)
        stack.callback(process.kill)
        return process

    with ExitStack() as stack:
        yield start


def schedule_of(line):
    return Schedule(cron=line[line.index("--cron") + 1], tz=line[line.index("--tz") + 1])


@pytest.mark.slow
def test_the_cronjob_fits_the_schema_of_kubernetes_and_has_the_times_of_dibs():
    import kubernetes_validate

    kubernetes_validate.validate(CRONJOB, "1.35", strict=True)
    spec = CRONJOB["spec"]
    assert Schedule(cron=spec["schedule"], tz=spec["timeZone"]) == schedule_of(LINES["kubernetes"])


@pytest.mark.skipif(sys.platform != "linux", reason="systemd is for Linux")
def test_systemd_accepts_the_units_and_has_the_times_of_dibs(tmp_path):
    analyze, units = needs("systemd-analyze", "systemd"), ["backup.service", "backup.timer"]
    for name in units:
        (tmp_path / name).write_text(
            (RECIPES / name).read_text().replace(LINES["systemd"][0], DIBS)
        )
    done = subprocess.run([analyze, "verify", *units], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, "backup." in done.stderr) == (0, False), done.stderr
    calendar = [analyze, "calendar", "--base-time=2027-03-01 12:00", UNITS["Timer"]["OnCalendar"]]
    window = schedule_of(LINES["systemd"]).window_after(datetime(2027, 3, 1, 12, tzinfo=UTC))
    assert f"{window:%Y-%m-%d %H:%M:%S} UTC" in subprocess.check_output(calendar, text=True)


@pytest.mark.slow
def test_a_restart_of_a_failed_window_fails_and_runs_nothing(start):
    first, restart = (finish_cli(start("echo ran; exit 7")) for _ in range(2))
    assert (first.returncode, first.stdout) == (7, "ran\nran\n")
    assert (restart.returncode, restart.stdout, "--window" in restart.stderr) == (1, "", True)
    final = UNITS["Service"]["RestartPreventExitStatus"].split()
    assert str(restart.returncode) in final


@pytest.mark.slow
@pytest.mark.parametrize("stop", ["terminate", "kill"])
def test_a_replacement_takes_the_retry_of_a_run_that_was_stopped(start, stop, tmp_path):
    script = "test $DIBS_FENCE = 2 || { touch started; exec sleep 60; }; echo done"
    first = start(script)
    eventually((tmp_path / "started").exists)
    getattr(first, stop)()
    assert first.wait() != 0
    replacement = finish_cli(start(script))
    assert (replacement.returncode, replacement.stdout) == (0, "done\n")


@pytest.mark.slow
@pytest.mark.parametrize(("failures", "state"), [(1, "SUCCESS"), (2, "FAILURE")])
def test_celery_ends_as_the_window_did_when_two_beats_send_it(
    cluster, monkeypatch, failures, state
):
    from celery import _state
    from celery.beat import Scheduler
    from celery.contrib.testing.worker import start_worker

    (dibs,), days = cluster({}, 1), []
    monkeypatch.setenv("DIBS_URL", dibs.url)
    monkeypatch.setenv("DIBS_API_KEY", dibs.key)
    monkeypatch.setenv("CELERY_BROKER_URL", "memory://")
    monkeypatch.setenv("CELERY_RESULT_BACKEND", "cache+memory://")
    # Celery would give this app the task of an earlier one.
    monkeypatch.setattr(_state, "_on_app_finalizers", set(_state._on_app_finalizers))
    recipe = runpy.run_path(RECIPES / "celery_tasks.py")
    app = recipe["app"]
    app.conf.broker_transport_options = {"polling_interval": 0.05}

    def send_digest(day):
        days.append(day)
        if len(days) <= failures:
            raise OSError("The mail server is down.")

    recipe["digest"]._orig_run.__wrapped__.__globals__["send_digest"] = send_digest
    with start_worker(app, perform_ping_check=False, shutdown_timeout=30):
        beats = [Scheduler(app), Scheduler(app)]
        tasks = [beat.apply_async(beat.schedule["digest"]) for beat in beats]
        results = [each.get(timeout=60, propagate=False) for each in tasks]
    assert [each.state for each in tasks] == [state] * 2
    assert all(isinstance(each, WindowFailed) == (state == "FAILURE") for each in results)
    job = dibs.client.job("digest")
    assert days == [job.last.window_start.date()] * 2
    times = beats[0].schedule["digest"].schedule
    start, wait, _ = times.remaining_delta(datetime.now(UTC))
    assert abs(start + wait - job.next_window) < timedelta(seconds=1)
