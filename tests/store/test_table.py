"""What Dibs needs of a table. Every test runs on moto, on ministack and on the table in memory."""

from datetime import timedelta

import pytest
from pynamodb.attributes import UnicodeAttribute

from dibs.claims.claim import Claim, renew
from dibs.claims.rows import Row
from dibs.claims.table import Table
from dibs.local.demo.scene import at_once
from dibs.model.claims import Heartbeat
from dibs.model.problems import StoreUnreachable
from tests.conftest import fresh_table
from tests.support.memory import FakeClock

NOW = FakeClock().now()
MINUTE = timedelta(minutes=1)


class Note(Row):
    kind = "note"
    text = UnicodeAttribute(null=True)

    @property
    def listed(self):
        return self.text != "hidden"


class Lock(Claim):
    kind = "lock"


@pytest.fixture
def table(store):
    return Table(store, FakeClock(), shards=3)


def take(table, holder, now=NOW):
    taking = Lock.taking(holder, f"work of {holder}", now + MINUTE)
    return table.update(Lock.named("x"), taking, Lock.is_free(now))


def test_a_row_never_stored_reads_as_blank(table):
    assert not table.read(Note.named("a")).stored


def test_a_refused_write_returns_the_row_that_refused_it(table):
    assert take(table, "first").won
    refused = take(table, "second")
    assert (refused.won, refused.row.holder, refused.row.version) == (False, "first", 1)


def test_a_refused_write_to_no_row_creates_none(table):
    assert renew(table, Lock.named("x"), "nobody", Heartbeat(), NOW, NOW + MINUTE) is None
    assert not table.read(Lock.named("x")).stored


def test_a_claim_is_free_only_after_its_expiry(table):
    take(table, "first")
    assert not take(table, "early", NOW + MINUTE).won
    taken = take(table, "late", NOW + MINUTE + timedelta(milliseconds=1))
    assert [each.work for each in taken.row.attempts] == ["work of late", "work of first"]


def test_a_heartbeat_touches_only_its_holders_attempt(table):
    take(table, "first")
    take(table, "second", later := NOW + 2 * MINUTE)
    assert renew(table, Lock.named("x"), "first", Heartbeat(), later, later + MINUTE) is None
    assert renew(table, Lock.named("x"), "second", Heartbeat(phase="p"), later, later + MINUTE)
    progress = [(a.phase, a.reports, a.heartbeat_at) for a in table.read(Lock.named("x")).attempts]
    assert progress == [("p", 1, later), (None, 0, None)]


def test_an_overtaken_heartbeat_does_not_shorten_the_claim(table):
    take(table, "first")
    for at in (NOW + MINUTE / 2, NOW):
        assert renew(table, Lock.named("x"), "first", Heartbeat(), at, at + MINUTE)
    assert table.read(Lock.named("x")).expires_at == NOW + 1.5 * MINUTE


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
    table.put(Note.named("soon", due_at=NOW))
    table.put(Note.named("later", due_at=NOW + MINUTE))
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


def test_sixteen_threads_get_one_winner(ministack):
    table = Table(fresh_table(ministack), FakeClock(), shards=1)
    for minutes in range(0, 6, 2):
        now = NOW + minutes * MINUTE
        results = at_once(16, lambda index, now=now: take(table, f"racer {index}", now))
        assert sum(each.won for each in results) == 1
        assert len({each.row.holder for each in results}) == 1
