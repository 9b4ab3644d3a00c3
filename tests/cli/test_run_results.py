"""What a tick says of a window that it did not run, and jobs that dibs.toml declares."""

import asyncio
import json
import os
import pickle
import pty
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest

from dibs import AsyncClient, DibsError, WindowFailed, current_run
from tests.support.gateway import gateway_before
from tests.support.live import cli, eventually, finish_cli, start_cli, unique

pytestmark = pytest.mark.usefixtures("own_home")

YEARLY = ("--cron", "@yearly")
ECHO = ("--", "echo", "ran")
SAY_WINDOW = ("--", "sh", "-c", "echo $DIBS_WINDOW_START")
DECLARED = {
    "retried": {"cron": "@yearly", "retries": 1},
    "stood-by": {"cron": "@yearly", "retries": 1},
    "timed": {"cron": "@yearly", "timeout": "1s"},
    "daily": {"cron": "0 0 * * *", "tz": "Asia/Tokyo"},
    "owing": {"every": "1s", "catch_up": "1h"},
}


@pytest.fixture(scope="module")
def dibs(cluster):
    return cluster({"jobs": DECLARED}, 1)[0]


def ended_job(dibs, result):
    with dibs.client.run(job := unique("job"), cron="@yearly", host="db-7") as turn:
        turn.hold.finish(result)
    return job


@pytest.mark.parametrize("result", ["failed", "cancelled"])
def test_a_failed_window_fails_every_tick_and_is_told_once_a_host(dibs, result, tmp_path):
    words = ("run", ended_job(dibs, result), *YEARLY, *ECHO)
    first, second, elsewhere = (cli(dibs, *words, env={"HOME": f"{tmp_path}/{h}"}) for h in "aab")
    assert {(each.returncode, each.stdout) for each in (first, second, elsewhere)} == {(1, "")}
    assert "db-7" in first.stderr and "--window" in first.stderr
    assert (second.stderr, elsewhere.stderr) == ("", first.stderr)


def test_neither_a_terminal_nor_a_host_that_cannot_write_misses_the_failure(dibs):
    words = ("run", ended_job(dibs, "failed"), *YEARLY, *ECHO)
    assert all("db-7" in cli(dibs, *words, env={"HOME": os.devnull}).stderr for _ in range(2))
    cli(dibs, *words)
    screen, terminal = pty.openpty()
    env = {**os.environ, "DIBS_URL": dibs.url, "DIBS_API_KEY": dibs.key}
    subprocess.run([sys.executable, "-m", "dibs", *words], env=env, stderr=terminal)
    os.close(terminal)
    with open(screen, "rb", buffering=0) as shown:
        assert b"db-7" in shown.read(1000)


@pytest.mark.parametrize(("result", "status"), [("succeeded", 0), ("failed", 1)])
def test_waiting_ends_with_the_result_of_a_run_that_outlasts_its_window(dibs, result, status):
    job, last_year = unique("job"), datetime.now(UTC) - timedelta(days=366)
    waiting = dibs.client.once(job, cron="@yearly", scheduled_at=last_year, wait=True)

    async def follow(hold):
        follower = asyncio.create_task(asyncio.to_thread(waiting(pytest.fail)))
        await asyncio.sleep(0.5)
        assert not follower.done()
        hold.finish(result)
        return await asyncio.gather(follower, return_exceptions=True)

    with dibs.client.run(job, cron="@yearly", scheduled_at=last_year) as turn:
        (outcome,) = asyncio.run(follow(turn.hold))
    assert isinstance(outcome, WindowFailed if status else type(None))


@pytest.mark.slow
@pytest.mark.parametrize(("result", "status"), [("succeeded", 0), ("failed", 1)])
def test_every_waiter_of_a_host_exits_with_the_result(dibs, result, status):
    job = unique("job")
    with gateway_before(dibs) as gateway, dibs.client.run(job, cron="@yearly") as turn:
        waiters = [start_cli(gateway, "run", job, *YEARLY, "--wait", *ECHO) for _ in range(2)]
        eventually(lambda: gateway.requests >= 6)
        turn.hold.finish(result)
        done = list(map(finish_cli, waiters))
    assert [(each.returncode, each.stdout) for each in done] == [(status, "")] * 2


def test_a_window_that_was_passed_over_is_no_success_for_a_waiter(dibs):
    job, now = unique("job"), datetime.now(UTC)

    def tick(days_ago, **more):
        then = now - timedelta(days=days_ago)
        return dibs.client.once(job, every="1d", scheduled_at=then, **more)(lambda: "ran")()

    assert [tick(2), tick(0), tick(1), tick(2, wait=True)] == ["ran", "ran", None, None]
    with pytest.raises(WindowFailed, match="had no run"):
        tick(1, wait=True)


def test_once_raises_for_a_failed_window_in_both_clients(dibs):
    job = ended_job(dibs, "failed")

    async def awaited():
        async with AsyncClient(dibs.url, dibs.key) as client:
            await client.once(job, cron="@yearly")(awaited)()

    for call in (
        dibs.client.once(job, cron="@yearly")(pytest.fail),
        lambda: asyncio.run(awaited()),
    ):
        with pytest.raises(WindowFailed, match="db-7") as raised:
            call()
        copy = pickle.loads(pickle.dumps(raised.value))
        assert (copy.status, copy.window_start.year) == ("failed", datetime.now(UTC).year)


def test_a_function_can_ask_for_its_window_and_fence(dibs):
    async def awaited():
        async with AsyncClient(dibs.url, dibs.key) as client:

            @client.once(unique("job"), cron=["@yearly", "0 0 1 1 *"])
            async def work():
                return current_run()

            return await work()

    for run in (
        dibs.client.once(unique("job"), cron="@yearly")(current_run)(),
        asyncio.run(awaited()),
    ):
        assert (run.fence, run.window_start.timetuple().tm_yday) == (1, 1)
    with pytest.raises(DibsError, match="only inside"):
        current_run()


def test_a_dry_run_shows_the_times_of_each_cron_and_claims_nothing(dibs):
    words = ("run", job := unique("job"), "--cron", "0 12 * * *", "--cron", "30 17 * * *")
    shown = cli(dibs, *words, "--dry-run").stdout
    preview = json.loads(cli(dibs, *words, "--dry-run", "--json").stdout)
    assert {each[11:16] for each in preview["next_windows"]} == {"12:00", "17:30"}
    assert f"Would run now: {preview['window']}" in shown
    assert job not in [each.job for each in dibs.client.jobs()]
    assert cli(dibs, *words, *SAY_WINDOW).stdout == preview["window"] + "\n"
    assert "Would run now: nothing." in cli(dibs, *words, "--dry-run", *ECHO).stdout
    assert "0 12 * * * and 30 17 * * * UTC" in cli(dibs, "job", "list").stdout


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--every", "1h", "--every", "2h"], "--every is given more than once"),
        ([*YEARLY, "--tz", "UTC", "--tz", "Asia/Tokyo"], "--tz is given more than once"),
        ([], "dibs.toml"),
    ],
)
def test_an_unclear_schedule_is_refused(dibs, options, cause):
    done = cli(dibs, "run", unique("job"), *options, *ECHO)
    assert (done.returncode, done.stdout, cause in done.stderr) == (2, "", True)


@pytest.mark.slow
def test_a_bare_line_makes_the_declared_retries(dibs):
    done = cli(dibs, "run", "retried", "--", "sh", "-c", "echo ran; test $DIBS_FENCE = 2")
    assert (done.returncode, done.stdout, done.stderr) == (0, "ran\nran\n", "")


@pytest.mark.slow
def test_a_bare_line_stands_by_for_the_declared_retries(dibs):
    with gateway_before(dibs) as gateway, dibs.client.run("stood-by") as turn:
        standby = start_cli(gateway, "run", "stood-by", *ECHO)
        eventually(lambda: gateway.requests >= 3)
        turn.hold.finish("failed")
        assert finish_cli(standby).stdout == "ran\n"


def test_a_line_that_disagrees_keeps_to_dibs_toml_and_warns(dibs):
    done = cli(dibs, "run", "timed", "--retries", 3, "--timeout", "1h", "--", "sleep", 60)
    assert (done.returncode, len(list(dibs.client.runs("timed")))) == (124, 1)
    assert "retries" in done.stderr and "`--timeout 1h` is ignored" in done.stderr
    shown = cli(dibs, "job", "show", "timed").stdout
    assert "Declared: in dibs.toml" in shown and "Timeout: 1s" in shown


def test_a_past_window_is_read_by_the_declared_schedule(dibs):
    done = cli(dibs, "run", "daily", "--window", "yesterday", *SAY_WINDOW)
    age = datetime.now(UTC) - datetime.fromisoformat(done.stdout.strip())
    assert (done.stdout[10:], age.days, done.stderr) == ("T15:00:00Z\n", 1, "")


def test_a_bare_once_catches_up_as_declared(dibs):
    windows = []
    work = dibs.client.once("owing")(lambda: windows.append(current_run().window_start))
    work()
    first = windows[-1]
    later = dibs.client.once("owing", scheduled_at=first + timedelta(seconds=3))
    eventually(lambda: datetime.now(UTC) > first + timedelta(seconds=3))
    later(work.__wrapped__)()
    assert [(each - first).seconds for each in windows if each > first][:3] == [1, 2, 3]


def test_dropping_gives_up_a_failed_window(dibs):
    with dibs.client.run(job := unique("job"), every="1d", catch_up="7d") as turn:
        turn.hold.finish("failed")
    assert "failed, with windows failed" in cli(dibs, "job", "list").stdout
    assert cli(dibs, "job", "drop", job, "--reason", "restored by hand").returncode == 0
    assert dibs.client.job(job).failed == []
    (event,) = eventually(lambda: [e for e in dibs.client.events() if e.action == "job.drop"])
    assert event.reason == "restored by hand"
