"""What Dibs needs of a table. Every test runs on moto, on ministack and on the table in memory."""

from datetime import timedelta

import pytest
from pynamodb.attributes import UnicodeAttribute
from pynamodb.expressions.operand import Path

from dibs.model.problems import StoreUnreachable
from dibs.store.expressions import Statement, parameter
from dibs.store.rows import Instant, Row
from dibs.store.table import Table
from dibs.tools.local.demo.scene import at_once
from tests.conftest import fresh_table
from tests.support.memory import FakeClock

NOW = FakeClock().now()
MINUTE = timedelta(minutes=1)


class Note(Row):
    kind = "note"
    text = UnicodeAttribute(null=True)
    remind_at = Instant(null=True)

    @property
    def listed(self):
        return self.text != "hidden"

    def effects(self, old, config):
        return ["shout"] if self.text == "loud" != old.text else []

    def next_due(self):
        return self.remind_at


@pytest.fixture
def table(store):
    return Table(store, FakeClock(), shards=3)


def take(table, text, name="x"):
    return table.update(Note.named(name), [Note.text.set(text)], Note.text.does_not_exist())


def test_a_row_never_stored_reads_as_blank(table):
    assert not table.read(Note.named("a")).stored


def test_a_refused_write_returns_the_row_that_refused_it(table):
    assert take(table, "first").won
    refused = take(table, "second")
    assert (refused.won, refused.row.text, refused.row.version) == (False, "first", 1)


def test_a_statement_takes_new_values_and_names_each_time(table):
    text = parameter("text", Note.text)
    fill = Statement([Path("$field").set(text)], Path("$field").does_not_exist())

    def filled(name, field, text):
        return table.execute(Note.named(name), fill, {"$field": field, "text": text})

    assert [filled(name, "text", name * 2).row.text for name in "ab"] == ["aa", "bb"]
    assert (filled("a", "text", "late").won, filled("a", "other", "new").won) == (False, True)
    assert table.read(Note.named("a")).text == "aa"


def test_a_refused_write_to_no_row_creates_none(table):
    assert not table.update(Note.named("x"), [Note.text.set("a")], Note.text.exists()).won
    assert not table.read(Note.named("x")).stored


def test_only_a_change_that_has_effects_wakes_the_relay(table):
    def wakes(**fields):
        table.change(table.read(Note.named("a")), lambda row: row.attribute_values.update(fields))
        return table.read(Note.named("a")).wake is not None

    assert [wakes(text="soft"), wakes(text="loud"), wakes(remind_at=NOW)] == [False, True, False]


def test_a_change_is_decided_again_on_the_row_that_got_there_first(table):
    stale = table.read(Note.named("a"))
    table.put(Note.named("a", text="theirs"))

    def append(row):
        row.text = f"{row.text}+ours"

    table.change(stale, append)
    assert table.read(Note.named("a")).text == "theirs+ours"


def test_a_change_that_assigns_nothing_writes_nothing(table):
    table.put(Note.named("a", text="x"))
    assert table.change(table.read(Note.named("a")), lambda row: row.text) == "x"
    assert table.read(Note.named("a")).version == 1


def test_endless_contention_is_reported(table):
    def outrun(row):
        table.update(Note.named("a"), [], None)
        row.text = "never"

    with pytest.raises(StoreUnreachable, match="contending"):
        table.change(Note.named("a"), outrun)


def test_lists_merge_their_shards_in_order(table):
    names = [f"{prefix}{n}" for prefix in ("a", "b/", "é") for n in range(4)]
    for name in reversed(names):
        table.put(Note.named(name))
    table.put(Note.named("b/9", text="hidden"))
    assert list(table.names(Note, page_size=2)) == names
    assert list(table.names(Note, "b/", after="b/1")) == ["b/2", "b/3"]
    assert list(table.names(Note, "a", after="z")) == []
    page = table.page_of(Note, table.names(Note), limit=5)
    assert ([row.name for row in page.items], page.next) == (names[:5], "b/0")


def test_a_row_is_due_from_its_time_until_that_is_removed(table):
    table.put(Note.named("soon", remind_at=NOW))
    table.put(Note.named("later", remind_at=NOW + MINUTE))
    assert list(table.due(NOW)) == [("note#soon", "-")]
    table.put(Note.named("soon"))
    assert list(table.due(NOW)) == []


def test_parts_come_in_key_order_across_pages(table):
    for part in "bdac":
        table.put(Note.named("n", part))
    found = table.parts(Note, "n", Row.sk < "d", backwards=True, page_size=2)
    assert [row.sk for row in found] == ["c", "b", "a"]


def test_ttl_is_stored_in_whole_seconds(table, store):
    table.put(row := Note.named("a", ttl=NOW + timedelta(milliseconds=500)))
    assert store.get(row.key)["ttl"] == {"N": str(int(NOW.timestamp()))}


@pytest.mark.parametrize(
    ("shape", "member"),
    [
        ("PutItemInput", "Item"),
        ("UpdateItemInput", "ExpressionAttributeValues"),
        ("UpdateItemOutput", "Attributes"),
        ("ConditionalCheckFailedException", "Item"),
    ],
)
def test_the_sdk_takes_items_as_plain_json(ministack, shape, member):
    model = ministack.client("dynamodb").meta.service_model
    assert model.shape_for(shape).members[member].is_document_type


def test_sixteen_threads_get_one_winner(ministack):
    table = Table(fresh_table(ministack), FakeClock(), shards=1)
    for name in "abc":
        results = at_once(16, lambda index, name=name: take(table, f"racer {index}", name))
        assert sum(each.won for each in results) == 1
        assert len({each.row.text for each in results}) == 1
