"""`dibs run` when a host dies, and when Dibs does."""

import asyncio
import time
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

import pytest

from dibs import AsyncClient, Client, Refused, Unreachable, WindowFailed
from dibs.client import host
from dibs.model.jobs import Terms
from tests.support.gateway import gateway_before
from tests.support.live import eventually, finish_cli, start_cli, unique

pytestmark = pytest.mark.usefixtures("own_home")

YEARLY = ("--cron", "@yearly")
YEAR = timedelta(days=366)
UNTIL_GO = "touch started; until test -e go; do sleep 0.05; done"


@pytest.fixture(scope="module")
def dibs(cluster):
    safe = {"cron": "@yearly", "idempotent": True, "timeout": "1h"}
    jobs = {"safe": safe, "unsafe": {"cron": "@yearly"}}
    return cluster({"claims": {"heartbeat": "0.5s", "dead_after": "3s"}, "jobs": jobs}, 1)[0]


@pytest.fixture
def gateway(dibs):
    with gateway_before(dibs) as gateway:
        yield gateway


@pytest.fixture
def start(tmp_path):
    """Starts `dibs run` for one job, on the host of that name."""
    job = unique("job")

    def start(target, name, script, *options):
        words = ("run", job, *options, "--", "sh", "-c", script)
        home = {"HOME": str(tmp_path / name)}
        process = stack.enter_context(start_cli(target, *words, env=home, cwd=tmp_path))
        stack.callback(process.kill)
        return process

    start.job = job
    with ExitStack() as stack:
        yield start


def ending(process):
    done = finish_cli(process)
    return done.returncode, done.stdout


@pytest.mark.slow
def test_one_standby_a_host_takes_over_from_a_host_that_dies(dibs, start, tmp_path):
    options = (*YEARLY, "--retries", 1)
    winner = start(dibs, "a", UNTIL_GO, *options)
    eventually((tmp_path / "started").exists)
    losers = [start(dibs, "b", "echo $DIBS_FENCE", *options) for _ in range(2)]
    eventually(lambda: any(each.poll() is not None for each in losers))
    winner.kill()
    assert sorted(map(ending, losers)) == [(0, ""), (0, "2\n")]
    assert (tmp_path / "b/.local/state/dibs").stat().st_mode & 0o777 == 0o700


def test_a_standby_leaves_in_silence_once_the_window_has_succeeded(dibs, gateway, start):
    with dibs.client.run(start.job, cron="@yearly", retries=1):
        standby = start(gateway, "b", "echo ran", "--tz", "UTC", *YEARLY, "--retries", 1)
        eventually(lambda: gateway.requests >= 2)
    done = finish_cli(standby)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_a_standby_leaves_when_its_window_ends(dibs, start):
    with dibs.client.run(start.job, every="2s", retries=1):
        assert ending(start(dibs, "b", "echo ran", "--every", "2s", "--retries", 1)) == (0, "")


def test_a_retry_backs_off_and_the_last_try_gives_the_status(dibs, start):
    assert ending(start(dibs, "a", "exit $((DIBS_FENCE + 4))", *YEARLY, "--retries", 1)) == (6, "")
    second, first = dibs.client.runs(start.job)
    assert second.started_at >= first.retry_at > first.finished_at


@pytest.mark.slow
def test_a_failure_that_another_host_makes_good_exits_0(dibs, start, tmp_path):
    failing = start(dibs, "a", "exit 5", "--tz", "UTC", *YEARLY, "--retries", 1)
    eventually(lambda: any(job.job == start.job and job.last for job in dibs.client.jobs()))
    with dibs.client.run(start.job, cron="@yearly", retries=1) as turn:
        assert turn.run.attempt == 2
    assert ending(failing) == (0, "")


@pytest.mark.slow
def test_outages_stop_no_idempotent_command_and_no_standby(dibs, start, tmp_path):
    """In one test, since each must outwait the client's patience."""
    idempotent = ("--tz", "UTC", *YEARLY, "--idempotent")
    with (
        gateway_before(dibs) as down,
        gateway_before(dibs) as failing,
        dibs.client.run(start.job, cron="@yearly", retries=1) as turn,
    ):
        standby = start(failing, "c", "echo took over $DIBS_FENCE", *idempotent, "--retries", 1)
        eventually(lambda: failing.requests)
        down.status, failing.status = 0, 502
        ticks = [start(down, name, "echo ran; exit 4", *idempotent) for name in "aab"]
        done = sorted(map(finish_cli, ticks), key=lambda each: each.returncode)
        # The tick that skips exits 1 if its host's run has failed by then.
        assert (done[0].returncode in (0, 1), done[0].stdout) == (True, "")
        assert [(each.returncode, each.stdout) for each in done[1:]] == [(4, "ran\n")] * 2
        assert "runs unclaimed" in done[-1].stderr
        eventually(lambda: failing.requests > 10)  # More than one request's resends.
        turn.hold.finish("failed")
        failing.status = None
        assert ending(standby) == (0, "took over 2\n")


@pytest.mark.slow
def test_an_idempotent_command_runs_on_until_dibs_says_its_claim_is_lost(
    dibs, gateway, start, tmp_path
):
    process = start(gateway, "a", UNTIL_GO, "--tz", "UTC", *YEARLY, "--idempotent")
    eventually((tmp_path / "started").exists)
    gateway.status = 503
    assert "so it runs on" in process.stderr.readline()

    def take_over():
        with dibs.client.run(start.job, cron="@yearly", retries=1) as turn:
            return turn.run

    eventually(take_over)
    time.sleep(0.5)
    assert process.poll() is None
    gateway.status = None
    assert ending(process) == (75, "")


def test_python_runs_unclaimed_once_and_never_on_a_4xx(gateway, caplog):
    client, job = Client(gateway.url, gateway.key, patience=0), unique("job")
    terms = {"cron": "@yearly", "idempotent": True}
    work = client.once(job, **terms)(lambda: "ran")
    for gateway.status, error in ((403, Refused), (429, Unreachable)):
        with pytest.raises(error):
            work()
    gateway.status = 500
    assert [work(), work()] == ["ran", None]
    assert "runs unclaimed" in caplog.text

    async def run_another():
        async with (
            AsyncClient(gateway.url, gateway.key, patience=0) as awaiting,
            awaiting.run(unique("job"), **terms) as turn,
        ):
            await turn.hold.progress("half way")
        return turn.run

    run = asyncio.run(run_another())
    assert (run.fail_open, run.fence, run.status) == (True, None, "succeeded")


def test_a_window_that_ran_with_a_claim_does_not_run_again_in_an_outage(gateway):
    client = Client(gateway.url, gateway.key, patience=0)
    work = client.once(unique("job"), cron="@yearly", idempotent=True)(lambda: "ran")
    assert work() == "ran"
    gateway.status = 500
    assert work() is None


def test_the_next_tick_says_that_a_run_failed_and_was_not_recorded(gateway):
    client, job = Client(gateway.url, gateway.key, patience=0), unique("job")
    terms = {"cron": "@yearly", "idempotent": True}
    gateway.status = 500
    with client.run(job, **terms) as turn:
        turn.hold.finish("failed")
    with client.run(job, **terms) as turn:
        assert turn.skipped.warn and "failed, and was not recorded" in turn.skipped.detail
    gateway.status = None
    assert client.once(job, **terms)(lambda: "ran")() == "ran"
    with client.run(job, **terms) as turn:
        assert not turn.skipped.warn


def test_a_window_that_failed_here_is_still_a_failure_in_an_outage(gateway):
    client = Client(gateway.url, gateway.key, patience=0)
    work = client.once(unique("job"), cron="@yearly", idempotent=True)(lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        work()
    gateway.status = 500
    with pytest.raises(WindowFailed, match="did not succeed"):
        work()


def test_a_host_that_only_lost_knows_what_is_declared_when_dibs_is_down(
    dibs, gateway, tmp_path, monkeypatch
):
    client, next_year = Client(gateway.url, gateway.key, patience=0), datetime.now(UTC) + YEAR
    for job in ("safe", "unsafe"):
        with dibs.client.run(job):
            pass
    monkeypatch.setenv("HOME", str(tmp_path / "loser"))
    host.note_declaration(client.url, "unsafe", Terms(cron="@yearly", idempotent=True), None)
    assert [client.once(job)(pytest.fail)() for job in ("safe", "unsafe")] == [None, None]
    gateway.status = 500
    with client.run("safe", scheduled_at=next_year) as turn:
        assert (turn.run.fail_open, str(turn.timeout)) == (True, "1h")
    with pytest.raises(Unreachable):
        client.once("unsafe", cron="@yearly", idempotent=True, scheduled_at=next_year)(
            pytest.fail
        )()
