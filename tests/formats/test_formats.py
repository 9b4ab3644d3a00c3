"""What a release stored must open, whole, in every later one. The samples' secrets are made up."""

import json
from datetime import datetime
from operator import itemgetter
from pathlib import Path

import pytest

from dibs import wiring
from dibs.claims.history import HistoryRow
from dibs.model.codec import plain
from dibs.model.effects import OwnAlert
from dibs.runtime.hints import WatchRow
from dibs.runtime.outbox.deliver import read_effect
from tests.support.pager import Pager, channel

SAMPLES = {
    int(path.stem): json.loads(path.read_text()) for path in Path(__file__).parent.glob("*.json")
}
OPEN_KEY = "dibs/deployment/shop"  # It fires in 1.json, and the channel `ops` has been told.

ROW_TYPES = {row.kind: row for feature in wiring.features() for row in feature.rows}
ROW_TYPES |= {row.kind: row for row in (HistoryRow, WatchRow)}


def kind_of(item):
    return item["pk"]["S"].partition("#")[0]


def restore_rows(world, samples, *kinds):
    world.clock.time = datetime.fromisoformat(samples["time"])
    for item in samples["rows"]:
        if not kinds or kind_of(item) in kinds:
            world.tap.store.put(item, None)


def restore_stores(world, samples):
    restore_rows(world, samples)
    world.aws.clients["ssm"].values = dict(samples["parameters"])
    world.aws.clients["s3"].objects = {k: text.encode() for k, text in samples["objects"].items()}
    world.services, world.admin = world.replica(), samples["key"]


def requeue(world, samples):
    world.tap.stream += map(tuple, samples["stream"])
    for message in samples["messages"]:
        world.queues.send(read_effect(wiring.features(), json.dumps(message))[1])


def is_within(old, new):
    """Whether `new` has all that `old` has. Only a job's empty `other_schedules` has gone."""
    if isinstance(old, str) and old[:1] in "{[" and old != new:
        return is_within(json.loads(old), json.loads(new))
    if isinstance(old, dict):
        if "SS" in old:
            return set(old["SS"]) == set(new["SS"])
        kept = {key: value for key, value in old.items() if (key, value) != ("other_schedules", [])}
        return all(key in new and is_within(value, new[key]) for key, value in kept.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(is_within, old, new))
    return old == new


def test_the_current_format_has_a_sample_of_every_row_and_message():
    samples = SAMPLES[max(row.current_format for row in ROW_TYPES.values())]
    # Only earlier releases write `receipts`, and the messages below. Their samples have them.
    assert set(map(kind_of, samples["rows"])) == set(ROW_TYPES) - {"receipts"}
    effects = {each.effect.tag() for use in wiring.features() for each in use.handlers}
    sent = {each["type"] for each in samples["messages"]}
    assert effects - sent == {"LateResolve", "DeferResolve", "KeepReceipt"}
    assert sent <= effects


@pytest.mark.parametrize("samples", SAMPLES.values(), ids=SAMPLES)
def test_every_row_and_message_is_read_without_loss(samples):
    for item in samples["rows"]:
        row = ROW_TYPES[kind_of(item)].from_raw_data(item)
        if row.format == row.current_format:  # The API's answers speak for the upgraded ones.
            assert is_within(item, row.serialize()), item["pk"]
    for message in samples["messages"]:
        assert is_within(message, plain(read_effect(wiring.features(), json.dumps(message))[1])), (
            message
        )


@pytest.mark.parametrize("samples", SAMPLES.values(), ids=SAMPLES)
def test_the_api_answers_from_the_old_stores_with_the_old_key(quick, samples):
    restore_stores(quick, samples)
    for path, old in samples["answers"]:
        new = quick.get(path).json
        if path == "/v1/alerts" and samples is SAMPLES[1]:  # 0.1.0 listed them by key.
            new["items"].sort(key=itemgetter("key"))
        assert is_within(old, new), path


def test_an_alert_of_the_first_release_is_listed_and_counted_as_firing(quick):
    restore_rows(quick, SAMPLES[1], "alert", "receipts")
    page = quick.get("/v1/alerts?firing=true")
    assert ([each["key"] for each in page["items"]], page["firing"]["P2"]) == ([OPEN_KEY], 1)


def test_an_upgrade_replays_no_alert_even_to_a_new_channel(quick):
    restore_rows(quick, SAMPLES[1], "alert", "receipts")
    quick.configure(channels={"ops": channel("ops"), "added": channel("added")})
    repeat = OwnAlert(id="repeat", key=OPEN_KEY, title="It failed again", at=quick.clock.now())
    quick.queues.send(repeat)  # This converts the row.
    quick.run_for("5m")
    assert (Pager(quick).view(OPEN_KEY)["suppressed"], quick.web.tried) == (1, [])
    Pager(quick).resolve(OPEN_KEY)
    quick.run_for("5m")
    assert [Pager(quick).told(name, OPEN_KEY) for name in ("ops", "added")] == [["resolved"], []]


@pytest.mark.parametrize(
    ("tags", "key", "told"),
    [
        (["Notify"], "cache", ["P2"]),
        (["Notify", "DeferResolve"], "cache", ["P2", "resolved"]),
        (["KeepReceipt", "LateResolve"], "db", ["resolved"]),
    ],
)
def test_what_the_first_release_queued_about_alerts_is_delivered(quick, tags, key, told):
    quick.clock.time = datetime.fromisoformat(SAMPLES[1]["time"])
    messages = {each["type"]: json.dumps(each) for each in SAMPLES[1]["messages"]}
    for tag in tags:
        quick.queues.send(read_effect(wiring.features(), messages[tag])[1])
        quick.run_for("1m")
    assert Pager(quick).told(key=key) == told
