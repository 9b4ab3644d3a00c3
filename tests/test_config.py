from copy import deepcopy
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dibs.config.channels import PagerDutyChannel
from dibs.config.reader import ConfigError, check_config, parse_config, read_config
from dibs.config.schema import Config
from dibs.config.secrets import redacted
from dibs.model.alerts import Alert, Severity
from dibs.model.codec import Invalid, convert, decode, encode
from dibs.model.durations import Duration, spell
from dibs.tools.local.dev_process import as_toml
from tests.support.world import SECRET, hook

ORCHESTRATOR = """
[orchestrator]
type = "webhook"
url = "https://builds.example.com/t0ken"
secret = "${SECRET}"
"""
PAGER = """
[channels.pd]
type = "pagerduty"
routing_key = "${PD}"
"""


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8", **environment):
        (tmp_path / "dibs.toml").write_bytes(text.encode(encoding))
        return read_config(tmp_path / "dibs.toml", {"SECRET": SECRET, "PD": "k", **environment})

    return read


def test_every_section_is_optional(read):
    assert read("").claims.dead_after == timedelta(minutes=5)


@pytest.mark.parametrize(("text", "given"), [("", []), (ORCHESTRATOR, ["orchestrator"])])
def test_a_check_names_only_the_sections_that_the_file_has(tmp_path, text, given):
    (tmp_path / "dibs.toml").write_text(text)
    assert check_config(tmp_path / "dibs.toml", {}).given == given


def test_a_file_as_windows_saves_it_reads_the_same(read):
    saved = ORCHESTRATOR.replace("\n", "\r\n").replace("webhook", "Webhook")
    assert read(saved, "utf-8-sig", SECRET=f"{SECRET}\n") == read(ORCHESTRATOR)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[claims\n", r"not valid TOML.*line 1"),
        ("[claim]\n", r"`claim` is not a known field; the fields are claims, orchestrator"),
        ('[claims]\nheartbeat = "often"', r"`claims.heartbeat` must be a number of seconds"),
        ('[claims]\ndead_after = "45s"', r"`claims.dead_after` must be at least twice"),
        (ORCHESTRATOR.replace("SECRET", "UNSET"), r"`orchestrator.secret` needs .* UNSET"),
        (ORCHESTRATOR.replace("${SECRET}", "hunter2"), r"`orchestrator.secret` must be `whsec_`"),
        (ORCHESTRATOR.replace("https", "http"), r"`orchestrator.url` must use https"),
        (ORCHESTRATOR.replace("https://", ""), r"`orchestrator.url` must be a URL"),
        (ORCHESTRATOR.replace("url", "# url"), r"`orchestrator.url` is required"),
        (ORCHESTRATOR.replace("SECRET", "SECRET:-hunter2"), r"`orchestrator.secret` .* a default"),
        (PAGER.replace("{PD}", "hunter2"), r"`channels.pd.routing_key` .* braces"),
        (PAGER.replace("{PD}", "{hunter2"), r"`channels.pd.routing_key` .* braces"),
        (ORCHESTRATOR.replace("t0ken", "bot$TOKEN/x"), r"`orchestrator.url` .* braces"),
        (ORCHESTRATOR.replace("//", "//u:$PW@"), r"`orchestrator.url` .* braces"),
        (PAGER + 'match = "db/*|web/*"', r"`channels.pd.match` has a `\|`"),
        (PAGER.replace("{PD}", "{{ secrets.PD }}"), r"`channels.pd.routing_key` .* GitHub"),
        (PAGER.replace("${PD}", "{{ PD }}"), r"`channels.pd.routing_key` has a placeholder"),
        (PAGER.replace("${PD}", "%PD%"), r"`channels.pd.routing_key` has a placeholder"),
        (PAGER.replace("${PD}", "$(cat key)"), r"`channels.pd.routing_key` has a placeholder"),
        (ORCHESTRATOR.replace("t0ken", "{{TOKEN}}/x"), r"`orchestrator.url` has a placeholder"),
        (PAGER + 'match = "^db/"', r"`channels.pd.match` looks like a regular expression"),
        (PAGER + 'match = "db/.*"', r"`channels.pd.match` looks like a regular expression"),
        (PAGER + 'match = "db/* web/*"', r"`channels.pd.match` looks like two patterns"),
        (PAGER + 'match = "!staging/*"', r"`channels.pd.match` .* `exclude`"),
        (PAGER + 'match = "$ENV/*"', r"`channels.pd.match` .* variable"),
        (PAGER + 'match = " "', r"`channels.pd.match` is empty"),
        (PAGER + 'match = "db/*,web/*"', r"`channels.pd.match` has a `,`"),
        (PAGER + 'exclude = ["{db,web}/*"]', r"`channels.pd.exclude` has a `,`"),
        (PAGER + 'labels = {team = "pay, ops"}', r"`channels.pd.labels.team` has a `,`"),
        (ORCHESTRATOR + '\nproject = "site"', r"`orchestrator.project` is for another `type`"),
        (ORCHESTRATOR.replace("webhook", "pigeon"), r"`orchestrator.type` must be one of webhook"),
    ],
)
def test_a_mistake_is_refused_with_its_place_and_cause(read, text, message):
    with pytest.raises(ConfigError, match=rf"dibs.toml: .*{message}") as refusal:
        read(text)
    assert "t0ken" not in str(refusal.value) and "hunter2" not in str(refusal.value)


def test_a_comma_in_brackets_and_a_dollar_from_the_environment_are_meant(read):
    channel = read(PAGER + 'match = "a[,]b*"', PD="$KEY").channels["pd"]
    assert (channel.takes_key("a,b/c"), str(channel.routing_key)) == (True, "$KEY")


@pytest.mark.parametrize(
    ("pattern", "key"),
    [
        ("db/", "db/main/disk"),
        ("*/db/", "prod/db/disk"),
        ("db.*", "db.disk"),
        ("h/[::1]:80/", "h/[::1]:80/up"),
        ("[^]up", "^up"),
        ("http/* /cart", "http/GET /cart"),
        ("fn/$LATEST/*", "fn/$LATEST/errors"),
        ("!important", "!important"),
    ],
)
def test_a_pattern_takes_what_it_was_meant_to(read, pattern, key):
    channel = read(PAGER + f'match = "{pattern}"', PD="key").channels["pd"]
    assert channel.takes_key(key) and not channel.takes_key("web/disk")


def test_a_dollar_within_a_secret_or_in_a_query_is_only_a_dollar(read):
    config = read(PAGER.replace("${PD}", "pa$SWORD") + ORCHESTRATOR.replace("t0ken", "?$top=1"))
    assert str(config.channels["pd"].routing_key) == "pa$SWORD"
    assert str(config.orchestrator.url).endswith("?$top=1")


def test_a_stored_pattern_with_a_comma_still_opens():
    stored = {"channels": {"pd": {"type": "pagerduty", "routing_key": "$K", "match": ["a,b*"]}}}
    assert convert(stored, Config).channels["pd"].takes_key("a,b/c")


def test_a_number_may_be_quoted_or_come_from_the_environment(read):
    inbox = as_toml({"inboxes": {"i": EVERYTHING["inboxes"]["imap"] | {"port": "${PORT}"}}})
    assert read(inbox, PORT="1993").inboxes["i"].port == 1993


EVERYTHING = {
    "claims": {"heartbeat": 10, "dead_after": "5m"},
    "orchestrator": {"type": "codebuild", "project": "apps"},
    "channels": {
        "hook": {"type": "webhook", "match": ["db/*"], "min_severity": "p1", **hook("ops")},
        "mail": {"type": "email", "from": "a@x.test", "to": ["b@x.test"]},
    },
    "jobs": {"meter": {"cron": "0 3 * * *", "tz": "UTC", "retries": 1, **hook("meter")}},
    "inboxes": {
        "imap": {
            "type": "imap",
            "host": "x.test",
            "user": "u",
            "password": "p",
            "address": "u@x.test",
        }
    },
    "checks": {"signup": {"every": "1h", "inbox": "imap", "within": 60, **hook("signup")}},
}


def places(table, path=()):
    for key, value in table.items():
        yield (*path, key)
        yield from places(value, (*path, key)) if isinstance(value, dict) else ()


scalars = st.booleans() | st.integers() | st.floats(-1e9, 1e9) | st.text(max_size=12)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.sampled_from(list(places(EVERYTHING))), scalars | st.lists(scalars, max_size=2))
def test_any_value_anywhere_is_either_kept_faithfully_or_refused_with_its_place(place, value):
    document = table = deepcopy(EVERYTHING)
    for key in place[:-1]:
        table = table[key]
    table[place[-1]] = value
    try:
        config = parse_config(as_toml(document), {})
    except Invalid as refusal:
        assert refusal.field.startswith((place[0], "claims", "checks")) or "TOML" in refusal.cause  # noqa: PT017
    else:
        assert decode(encode(config), Config) == config
        assert decode(redacted(config), Config).channels.keys() == config.channels.keys()


def test_another_encoding_is_named(read):
    with pytest.raises(ConfigError, match="Save it as UTF-8"):
        read(ORCHESTRATOR, "utf-16")


def test_secrets_are_kept_only_in_the_whole_copy(read):
    config = read(ORCHESTRATOR)
    assert decode(encode(config), Config) == config
    assert decode(redacted(config), Config).orchestrator
    for shown in (redacted(config).decode(), repr(config)):
        assert "t0ken" not in shown and SECRET not in shown


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        (90, 90),
        ("90", 90),
        (0.5, 0.5),
        ("1h30m", 5400),
        (" 1H 30M ", 5400),
        ("1.5h", 5400),
        ("250ms", 0.25),
    ],
)
def test_durations(text, seconds):
    assert Duration.parse(text).total_seconds() == seconds


@pytest.mark.parametrize(
    "text", [0, -1, True, "", "m", "1h30", "-5m", "5 moons", "1,5h", 1e99, float("nan")]
)
def test_what_is_no_duration(text):
    with pytest.raises(ValueError, match="must be"):
        Duration.parse(text)


@settings(derandomize=True)
@given(st.integers(1, 3650 * 86_400_000))
def test_any_duration_reads_back_as_it_is_written(milliseconds):
    length = timedelta(milliseconds=milliseconds)
    assert Duration.parse(spell(length)) == length


@pytest.mark.parametrize(
    ("given", "taken"),
    [
        ({}, "P0 P1"),
        ({"min_severity": "P2"}, "P0 P1 P2"),
        ({"severity": ["P1", "P2"]}, "P1 P2"),
        ({"severity": "P3"}, "P3"),
    ],
)
def test_a_pager_takes_each_severity_that_it_is_given(given, taken):
    pager = convert({"type": "pagerduty", "routing_key": "k" * 32, **given}, PagerDutyChannel)
    alerts = (Alert(key="db", title="x", severity=each) for each in Severity)
    assert [each.severity for each in alerts if pager.takes(each)] == taken.split()


def test_a_severity_that_a_channel_would_never_take_is_refused():
    given = {"type": "pagerduty", "routing_key": "k" * 32, "severity": "P2", "min_severity": "P1"}
    with pytest.raises(Invalid, match="`severity` has P2, which `min_severity` rules out"):
        convert(given, PagerDutyChannel)
