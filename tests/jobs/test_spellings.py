"""Full names in schedules, ISO 8601 durations, and the syntaxes that are refused."""

import pytest

from dibs.model.codec import Invalid
from dibs.model.durations import Duration
from dibs.model.schedules import Schedule


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("30 6 * * thursday", "30 6 * * thu"),
        ("0 0 1 March *", "0 0 1 Mar *"),
        ("0 9 * June-AUGUST/2,Sept Monday-Friday", "0 9 * Jun-AUG/2,Sep Mon-Fri"),
        ("0 9 * November-February Saturday-Sunday,tues", "0 9 * 11-12,1-2 6,0,tue"),
        ("0 9 * * wednesday#2", "0 9 * * wed#2"),
    ],
)
def test_days_and_months_may_be_named_in_full(written, meant):
    assert Schedule(cron=written).cron == meant


@pytest.mark.parametrize(
    ("cron", "cause"),
    [
        ("0 9 * * monsoon", "bad day-of-week"),
        ("0 9 * tuesday *", "bad month"),
        ("0 9 15W * *", "`W`, the nearest weekday.*such as `15`"),
        ("0 9 1,15w * *", "has `15w`"),
        ("*-*-* 03:00:00", "systemd.*five fields"),
        ("Mon..Fri 09:00", "systemd.*MON-FRI"),
        ("Sat *-*-1..7 18:00:00 Europe/Paris", "systemd"),
        ("*-*-01", "systemd"),
        ("*:0/15", "systemd"),
        ("OnCalendar=weekly", "systemd"),
        ("daily", r"systemd.*write `0 0 \* \* \*`"),
        ("Weekly", r"systemd.*write `0 0 \* \* MON`"),
    ],
)
def test_a_refusal_names_the_cause(cron, cause):
    with pytest.raises(Invalid, match=cause):
        Schedule(cron=cron)


@pytest.mark.parametrize("cron", ["15W", "quarterly", "semiannually", "minutely", "Mon..Fri"])
def test_what_a_refusal_says_to_write_is_taken(cron):
    with pytest.raises(Invalid) as refused:
        Schedule(cron="0 9 15W * *" if cron == "15W" else cron)
    advised = refused.value.cause.split("`")[-2]
    assert Schedule(cron=advised if " " in advised else f"0 9 * * {advised}").cron


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("PT45M", 2700), (" pt1h30m ", 5400), ("P1DT2H", 93_600), ("PT0.5S", 0.5), ("P2W", 1_209_600)],
)
def test_a_duration_may_be_in_iso_8601(text, seconds):
    assert Duration.parse(text).total_seconds() == seconds


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("P1M", "vary in length"),
        ("P1Y", "vary in length"),
        ("P1Y2M3DT4H", "vary in length"),
        ("PT0S", "between 1ms"),
        ("PT", "such as"),
        ("P1H", "such as"),
        ("P99999999999D", "such as"),
    ],
)
def test_an_iso_duration_that_is_refused_is_told_the_cause(text, cause):
    with pytest.raises(ValueError, match=cause):
        Duration.parse(text)
