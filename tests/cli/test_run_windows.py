"""`dibs run` in time zones, for past windows and with its output kept; and `dibs job`."""

import asyncio
import json
from datetime import UTC, datetime, timedelta

import pytest

from dibs import AsyncClient
from dibs.cli.commands import Failure
from dibs.cli.times import window_named
from dibs.model.claims import LONGEST_ERROR
from dibs.model.schedules import Schedule
from tests.support.live import cli, eventually, recording, unique

pytestmark = pytest.mark.usefixtures("own_home")

YEARLY = ("--cron", "@yearly")
DAILY = ("--every", "1d")
SAY_WINDOW = ("--", "sh", "-c", "echo $DIBS_WINDOW_START")


@pytest.fixture(scope="module")
def hooks(running):
    return running.enter_context(recording())


@pytest.fixture(scope="module")
def dibs(cluster, hooks):
    config = {
        "channels": {"ops": {"type": "webhook", **hooks.hook}},
        "jobs": {"report": {"cron": "0 0 * * *", **hooks.hook}},
    }
    return cluster(config, 1)[0]


def midnight(days_ago):
    return f"{datetime.now(UTC) - timedelta(days=days_ago):%Y-%m-%d}T00:00:00Z"


def job_last_run(dibs, days_ago):
    job, then = unique("job"), datetime.fromisoformat(midnight(days_ago))
    with dibs.client.run(job, every="1d", catch_up="7d", scheduled_at=then) as turn:
        assert turn.run
    return job


def test_cron_is_read_in_the_hosts_zone_and_another_zone_is_refused(dibs):
    words = ("run", unique("job"), *YEARLY)
    tokyo = cli(dibs, *words, *SAY_WINDOW, env={"TZ": "Asia/Tokyo"})
    assert tokyo.stdout.endswith("-12-31T15:00:00Z\n")
    berlin = cli(dibs, *words, *SAY_WINDOW, env={"TZ": "Europe/Berlin"})
    assert (berlin.returncode, berlin.stdout) == (1, "")
    assert "Asia/Tokyo" in berlin.stderr and "Europe/Berlin" in berlin.stderr
    nameless = cli(dibs, *words, *SAY_WINDOW, env={"TZ": "XYZ-3:17"})
    assert (nameless.returncode, "--tz" in nameless.stderr) == (2, True)
    told = cli(dibs, *words, "--tz", "Asia/Tokyo", *SAY_WINDOW, env={"TZ": "XYZ-3:17"})
    assert (told.returncode, told.stdout, told.stderr) == (0, "", "")


def test_catching_up_goes_oldest_first_and_a_later_success_hides_no_failure(dibs):
    script = f"echo $DIBS_WINDOW_START; test $DIBS_WINDOW_START != {midnight(2)} || exit 7"
    words = ("run", job_last_run(dibs, 3), *DAILY, "--catch-up", "7d", "--", "sh", "-c", script)
    done = cli(dibs, *words)
    assert (done.returncode, done.stdout.split()) == (7, [midnight(2), midnight(1), midnight(0)])


def test_once_runs_for_each_window_that_is_owed(dibs):
    calls = []

    def work():
        calls.append(None)
        return len(calls)

    async def awaited():
        return work()

    async def catch_up():
        async with AsyncClient(dibs.url, dibs.key) as client:
            return await client.once(job_last_run(dibs, 2), every="1d", catch_up="7d")(awaited)()

    guarded = dibs.client.once(job_last_run(dibs, 3), every="1d", catch_up="7d")(work)
    assert [guarded(), guarded(), asyncio.run(catch_up())] == [3, None, 5]


@pytest.mark.parametrize("days_ago", [-5, 4000])
def test_a_typed_window_that_is_out_of_range_is_not_blamed_on_the_clock(dibs, days_ago):
    done = cli(dibs, "run", unique("job"), *DAILY, "--window", midnight(days_ago), *SAY_WINDOW)
    assert done.returncode and "check the date" in done.stderr and "clock" not in done.stderr


def test_a_past_window_succeeds_twice_only_with_again(dibs):
    words = ("run", unique("job"), *DAILY)
    assert cli(dibs, *words, "--", "true").returncode == 0
    first, second, third = (
        cli(dibs, *words, "--window", "yesterday", *more, *SAY_WINDOW)
        for more in ([], [], ["--again"])
    )
    assert [each.returncode for each in (first, second, third)] == [0, 1, 0]
    assert first.stdout == third.stdout == midnight(1) + "\n"
    assert (second.stdout, "--again" in second.stderr) == ("", True)


@pytest.mark.parametrize(
    "text",
    ["2026-07-01", "2026/7/1 3:00", "2026-07-01T01:00Z", "2026-07-01 01:00:00 UTC"],
)
def test_a_window_is_named_as_people_type_it(text):
    schedule = Schedule(cron="0 3 * * *", tz="Europe/Berlin")
    assert window_named(text, schedule) == datetime(2026, 7, 1, 1, tzinfo=UTC)


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("03/04/2026", "Write it as"),
        ("2026-02-30", "Write it as"),
        ("", "Write it as"),
        ("2026-10-25 02:30", r"02:30:00\+02:00 or .*02:30:00\+01:00"),
        ("2026-10-25", "several windows"),
        ("2026-10-26", "no window"),
    ],
)
def test_an_unclear_time_is_never_guessed(text, advice):
    with pytest.raises(Failure, match=advice):
        window_named(text, Schedule(cron="30 * * * SUN", tz="Europe/Berlin"))


def test_output_reaches_the_alert_only_if_it_is_kept(dibs, hooks):
    kept, plain = unique("job"), unique("job")
    command = ("--", "sh", "-c", "seq 50000; sleep 0.1; printf 'disk \\377full' >&2; exit 3")
    options = ("--keep-output", "--severity", "p1")
    done = cli(dibs, "run", kept, *YEARLY, *options, *command, errors="replace")
    assert (done.returncode, len(done.stdout.split()), done.stderr) == (3, 50000, "disk \ufffdfull")
    error = dibs.client.job(kept).last.error
    assert len(error) == LONGEST_ERROR and error.endswith("50000\ndisk \ufffdfull")
    (alert,) = eventually(lambda: hooks.alerts(f"dibs/job/{kept}/"))
    assert (alert["severity"], error in alert["body"]) == ("P1", True)
    cli(dibs, "run", plain, *YEARLY, *command, errors="replace")
    assert dibs.client.job(plain).last.error == "The command exited with status 3."


def test_a_paused_job_is_skipped_until_it_is_resumed(dibs):
    job = job_last_run(dibs, 1)
    assert cli(dibs, "job", "pause", job, "--reason", "moving").stdout == f"{job} is paused\n"
    skipped = cli(dibs, "run", job, *DAILY, "--json", *SAY_WINDOW)
    assert (skipped.returncode, json.loads(skipped.stdout)["code"]) == (0, "paused")
    assert "moving" in cli(dibs, "job", "show", job).stdout
    rows = cli(dibs, "job", "list").stdout.splitlines()
    assert [row.partition("  paused ")[2] for row in rows if job in row] == ["by dibs dev"]
    assert cli(dibs, "job", "resume", job).returncode == 0
    assert cli(dibs, "run", job, *DAILY, *SAY_WINDOW).stdout == midnight(0) + "\n"


def test_a_configured_job_can_be_started_by_hand_but_not_deleted(dibs, hooks):
    eventually(lambda: not dibs.client.job("report").running)
    assert cli(dibs, "job", "run", "report", "--window", "yesterday").returncode == 0
    starts = lambda: [m.data["run"] for m in hooks.messages if m.type == "job.start"]  # noqa: E731
    eventually(lambda: midnight(1) in [run["window_start"] for run in starts()])
    refused = cli(dibs, "job", "delete", "report")
    assert (refused.returncode, refused.stdout, "dibs.toml" in refused.stderr) == (1, "", True)


def test_a_tick_that_loses_to_another_schedule_says_so_under_cron(dibs):
    job = unique("job")
    cli(dibs, "run", job, "--every", "10s", *SAY_WINDOW)
    done = cli(dibs, "run", job, *YEARLY, *SAY_WINDOW)
    assert (done.returncode, done.stdout, "every 10s" in done.stderr) == (0, "", True)


def test_a_rerun_of_a_past_window_is_not_shown_as_the_last_window(dibs):
    job = unique("job")
    cli(dibs, "run", job, *DAILY, *SAY_WINDOW)
    cli(dibs, "run", job, *DAILY, "--window", midnight(1), *SAY_WINDOW)
    assert f"Last window: {midnight(0)} succeeded" in cli(dibs, "job", "show", job).stdout
    assert midnight(1) not in cli(dibs, "job", "list").stdout.split(job)[1].splitlines()[0]
