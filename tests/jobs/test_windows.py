from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dibs.model.codec import Invalid, convert
from dibs.model.schedules import EARLY, Schedule

CRONS = [
    "* * * * *",
    "*/15 * * * *",
    "30 2 * * *",
    "30 1 * * *",
    "0 */4 * * *",
    "* * * 1 *",
    "0 0 29 2 *",
    "0 9 * * MON-FRI",
]
ZONES = ["UTC", "America/New_York", "Europe/London", "Australia/Lord_Howe", "Asia/Kathmandu"]
CLOCK_CHANGES = [
    (2027, 3, 14, 7),
    (2027, 11, 7, 6),
    (2027, 3, 28, 1),
    (2027, 10, 31, 1),
    (2027, 4, 3, 15),
    (2027, 10, 2, 15),
]

schedules = st.one_of(
    st.builds(dict, every=st.integers(10, 10**6)),
    st.builds(dict, cron=st.sampled_from(CRONS), tz=st.sampled_from(ZONES)),
).map(lambda fields: convert(fields, Schedule))
moments = st.builds(
    lambda change, seconds: datetime(*change, tzinfo=UTC) + timedelta(seconds=seconds),
    st.sampled_from(CLOCK_CHANGES),
    st.integers(-7200, 7200) | st.integers(-(10**7), 10**7),
)


@settings(derandomize=True, deadline=None, max_examples=400)
@given(schedules, moments)
def test_windows_tile_time_and_forgive_a_clock_three_seconds_off(schedule, moment):
    start = schedule.window_at(moment)
    assert start <= moment + EARLY < schedule.window_after(start)
    assert {schedule.window_at(start + timedelta(seconds=off)) for off in (-3, 0, 3)} == {start}


@pytest.mark.parametrize("cron", ["30 1 * * *", "30 2 * * *", "0 0 * * *"])
@pytest.mark.parametrize("day", [(2027, 3, 14), (2027, 11, 7)])
def test_a_daily_job_has_one_window_on_the_days_when_the_clocks_change(cron, day):
    zone = ZoneInfo("America/New_York")
    schedule, midnight = (
        Schedule(cron=cron, tz=zone.key),
        datetime(*day, tzinfo=zone).astimezone(UTC),
    )
    windows = {schedule.window_at(midnight + timedelta(minutes=n)) for n in range(0, 26 * 60, 10)}
    assert [each.astimezone(zone).day for each in windows].count(day[2]) == 1


def test_cron_as_people_write_it():
    assert Schedule(cron=" @Daily") == Schedule(cron="0  0\t* * * ") == Schedule(cron="0 0 * * *")


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({}, "every"),
        ({"every": "1m", "cron": "* * * * *"}, "every"),
        ({"every": "1d", "tz": "UTC"}, "tz"),
        ({"every": "1ms"}, "every"),
        ({"cron": "* * * *"}, "cron"),
        ({"cron": "0 0 * * * *"}, "cron"),
        ({"cron": "61 * * * *"}, "cron"),
        ({"cron": "0 0 30 2 *"}, "cron"),
        ({"cron": "* * * * *", "tz": "Mars/Olympus"}, "tz"),
        ({"cron": "* * * * *", "tz": "Europe"}, "tz"),
    ],
)
def test_a_bad_schedule_names_its_field(fields, field):
    with pytest.raises(Invalid) as refusal:
        convert(fields, Schedule)
    assert refusal.value.field == field
