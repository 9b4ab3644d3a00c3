"""What this version cannot read, because it is newer or damaged, is refused and kept."""

import json
from types import SimpleNamespace

import pytest

from dibs import wiring
from dibs.claims.history import HistoryRow
from dibs.claims.packing import pack
from dibs.features.alerts.delivery.format2 import ReceiptsRow
from dibs.features.alerts.delivery.rows import DeliveryRow
from dibs.features.alerts.rows import AlertRow
from dibs.features.alerts.silences import SilencesRow
from dibs.features.jobs.rows import JobRow
from dibs.features.locks.rows import LockRow
from dibs.features.publishes.rows import AppRow
from dibs.model.effects import MESSAGE_FORMAT
from dibs.model.problems import UnreadableRow
from dibs.runtime.outbox.deliver import deliver_batch
from dibs.runtime.outbox.relay import relay_batch
from dibs.runtime.sweep import SweepIncomplete
from dibs.store.expressions import Statement
from dibs.store.rows import Row
from tests.support.pager import Pager
from tests.support.shop import Shop

NEWER = {"format": {"N": "99"}, "release": {"S": "9.1.0"}, "novelty": {"S": "kept"}}
BODIES = {AppRow: {"built_by": "caller"}, JobRow: {"every": "1m"}, LockRow: {}}
each_claim = pytest.mark.parametrize("kind", BODIES, ids=lambda each: each.kind)


def overwrite(world, row, attributes):
    item = world.tap.store.get(row.key) | attributes
    world.tap.store.put(item, None)
    return world.tap.store.get(row.key)


def ask(world, row):
    return world.post(row.attempts_path.format(row.name), BODIES[type(row)])


def relay_stream(world):
    """Returns the records that Lambda would have to send again."""
    records = [
        {
            "eventID": str(number),
            "dynamodb": {"Keys": {}, "SequenceNumber": number, "OldImage": old, "NewImage": new},
        }
        for number, (old, new) in enumerate(world.tap.stream)
    ]
    world.tap.stream.clear()
    return world.invoke("Relay", relay_batch, wiring.features(), records)["batchItemFailures"]


WRITES = {
    "update": lambda table, row: table.update(row, [Row.ttl.remove()], None),
    "fast write": lambda table, row: table.fast_write(row, Statement([], Row.pk.exists()), {}),
    "put": lambda table, row: table.put(row),
    "rewrite": lambda table, row: table.rewrite(row.copy(), row),
    "delete": lambda table, row: table.delete(row),
}


@pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)
def test_no_kind_of_write_touches_a_newer_row(world, write):
    row = world.services.table.put(ReceiptsRow.named("db")).row
    newer = overwrite(world, row, NEWER)
    with pytest.raises(UnreadableRow, match=r"Deploy Dibs 9\.1\.0"):
        write(world.services.table, row)
    assert world.tap.store.get(row.key) == newer


@each_claim
def test_a_newer_claim_is_left_alone_and_the_answer_says_what_to_deploy(world, kind):
    row = kind.named("shop")
    held = ask(world, row)
    newer, path = overwrite(world, row, NEWER), row.path_of(held["id"])
    world.advance("6m")
    for answer in (
        ask(world, row),
        world.post(f"{path}/heartbeat", key=held["token"]),
        world.post(f"{path}/finish", {"status": "succeeded"}, key=held["token"]),
        world.get(row.attempts_path.format(row.name)),
    ):
        assert answer.outcome == (503, "store_unreachable")
        assert "Deploy Dibs 9.1.0" in answer["detail"]
    with pytest.raises(SweepIncomplete):
        world.sweep()
    assert world.tap.store.get(row.key) == newer


DAMAGE = {
    "not base64": {"state": {"S": "A"}},
    "not deflated": {"state": {"S": "////"}},
    "cut short": {"state": {"S": pack(b'{"name": "shop", "fence": 1234567}')[:8]}},
    "not JSON": {"state": {"S": pack(b"{")}},
    "a wrong field": {"state": {"S": pack(b'{"name": "shop", "fence": "high"}')}},
    "a wrong attribute": {"state": {"N": "1"}},
    "a wrong request": {"accepted": {"L": [{"S": pack(b"{}")}]}},
    "an impossible time": {"vacant_at": {"N": "1e30"}},
    "format 1": {
        "format": {"N": "1"},
        "holder": {"S": "a"},
        "attempts": {"L": [{"M": {"work": {"S": "[]"}, "reports": {"N": "0"}}}]},
    },
}


@each_claim
@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_claim_is_no_fault_of_the_request(quick, kind, damage):
    row = kind.named("shop")
    ask(quick, row)
    damaged = overwrite(quick, row, damage)
    for answer in (ask(quick, row), quick.get(row.attempts_path.format(row.name))):
        assert answer.outcome == (503, "store_unreachable")
        assert f"{row.pk} is damaged" in answer["detail"]
    assert quick.tap.store.get(row.key) == damaged


def test_damaged_history_is_no_fault_of_the_request(quick):
    shop = Shop(quick)
    first, *_ = (shop.ship() for _ in range(3))
    overwrite(quick, HistoryRow.named("app#shop", first["id"]), {"attempt": {"S": "{}"}})
    for answer in (shop.read(first), quick.get(f"{shop.path}/deployments")):
        assert answer.outcome == (503, "store_unreachable")
        assert first["id"] in answer["detail"]


def test_a_damaged_claim_holds_up_no_other_row_in_the_stream(quick):
    shop = Shop(quick)
    shop.ship()
    overwrite(quick, AppRow.named("shop"), DAMAGE["not JSON"])
    assert shop.publish().status == 503
    Pager(quick).fire()
    assert relay_stream(quick) == []
    assert Pager(quick).told() == ["P2"]


def test_a_newer_row_stays_in_the_stream_for_the_version_that_wrote_it(quick):
    Shop(quick).publish()
    quick.tap.stream[0] = (None, overwrite(quick, AppRow.named("shop"), NEWER))
    assert relay_stream(quick) == [{"itemIdentifier": 0}]


ALERT_FAULTS = {
    "newer alert": (AlertRow.named("db"), NEWER),
    "newer delivery": (DeliveryRow.named("ops", "db"), NEWER),
    "newer silences": (SilencesRow.named("all"), NEWER),
    "damaged alert": (AlertRow.named("db"), {"event": {"S": "{"}}),
    "damaged severity": (AlertRow.named("db"), {"severity": {"S": "?"}}),
    "damaged delivery": (DeliveryRow.named("ops", "db"), {"state": {"S": "{"}}),
    "damaged silences": (SilencesRow.named("all"), {"silences": {"S": "{"}}),
}


@pytest.mark.parametrize("severity", ["P0", "P1"])
@pytest.mark.parametrize(("row", "fault"), ALERT_FAULTS.values(), ids=ALERT_FAULTS)
def test_an_alert_whose_row_cannot_be_read_reaches_its_channel(quick, row, fault, severity):
    pager = Pager(quick)
    assert quick.post("/v1/silences", {"prefix": "other", "duration": "1h"}).status == 201
    pager.fire(dedupe_for="1h")
    assert pager.told() == ["P2"]
    overwrite(quick, row, fault)
    quick.advance("1m")
    assert pager.fire(severity=severity)["outcome"] == "accepted"
    assert pager.told() == ["P2", severity]


@pytest.mark.parametrize("tag", ["Notify", "AddedLater"])
def test_a_newer_message_stays_in_its_queue(quick, tag):
    Pager(quick).fire()
    quick.relay()
    (queued,) = quick.queues.of("Notify")

    def failures(body):
        counts = SimpleNamespace(
            approximate_first_receive_timestamp=quick.clock.now().timestamp() * 1000,
            approximate_receive_count=1,
        )
        record = SimpleNamespace(message_id="m", body=body, receipt_handle="r", attributes=counts)
        event = SimpleNamespace(records=[record])
        return quick.invoke("Deliver", deliver_batch, wiring.features(), event)["batchItemFailures"]

    newer = json.loads(queued.body) | {"type": tag, "format": MESSAGE_FORMAT + 1}
    assert (failures(json.dumps(newer)), quick.web.tried) == ([{"itemIdentifier": "m"}], [])
    quick.queues.messages.clear()
    assert (failures(queued.body), Pager(quick).told()) == ([], ["P2"])
