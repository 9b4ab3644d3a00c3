"""The table, in terms of rows. Every write is to one item, and a refusal is a result."""

import heapq
import random
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from functools import lru_cache
from itertools import islice
from typing import Generic, TypeVar

from msgspec import Struct
from pynamodb.expressions.condition import Condition
from pynamodb.expressions.update import Action

from dibs import __version__
from dibs.config.schema import Config
from dibs.model.fields import Page, PageQuery
from dibs.model.problems import StoreUnreachable, UnreadableRow
from dibs.store.dynamodb import DynamoDB
from dibs.store.expressions import Arguments, Statement, parameter
from dibs.store.rows import Item, R, Row
from dibs.system.clock import Clock
from dibs.system.telemetry import log_fault

T = TypeVar("T")

_LAST_CHARACTER = "\U0010ffff"
# Each lost round means that another writer got through, so this serves about 100 at once.
_MOST_ROUNDS = 100
_EAGER_ROUNDS = 2
_WAKE = "relay"
"""What the stream's filter in template.yaml looks for."""


class Written(Struct, Generic[R], frozen=True):
    won: bool
    row: R
    """The row as this write left it or, if the write was refused, the row that refused it."""


class Table:
    """It derives each row's `wake`, `due_at` and listing from the row, so no feature sets them."""

    def __init__(
        self, store: DynamoDB, clock: Clock, shards: int, config: Callable[[], Config] = Config
    ) -> None:
        self._store = store
        self._clock = clock
        self._shards = shards
        self._config = config

    def read(self, row: R) -> R:
        return _loaded(row, self._store.get(row.key))

    def read_many(self, rows: Sequence[R], *, or_blank: bool = False) -> list[R]:
        """With `or_blank`, a row that cannot be read is taken for one that was never stored."""
        items = self._store.get_many([row.key for row in rows]) if rows else ()
        found = {(item["pk"]["S"], item["sk"]["S"]): item for item in items}
        load = _loaded_or_blank if or_blank else _loaded
        return [load(row, found.get((row.pk, row.sk))) for row in rows]

    def update(self, row: R, actions: Sequence[Action], when: Condition | None) -> Written[R]:
        return self._update(row, _stamped(Statement(actions, when), row.current_format), {})

    def execute(self, row: R, statement: Statement, arguments: Arguments) -> Written[R]:
        """Change attributes in place, where that has no effects and leaves the indexes right."""
        return self._update(row, _stamped_once(statement, row.current_format), arguments)

    def fast_write(self, expected: R, statement: Statement, arguments: Arguments) -> Written[R]:
        """Decide in one write, with no read. `expected` is what the write makes of a blank row."""
        due_at, listed = expected.next_due(), expected.listed
        return self.execute_indexed(expected, statement, arguments, due_at, listed)

    def execute_indexed(
        self,
        row: R,
        statement: Statement,
        arguments: Arguments,
        due_at: datetime | None,
        listed: bool,
    ) -> Written[R]:
        """`fast_write`, for a caller that knows where the write puts the row in the indexes."""
        # The old row is unknown here, so the relay has to work out whether there are effects.
        derived: dict[str, object] = {"wake": _WAKE} if row.has_effects() else {}
        if due_at:
            derived |= {"due_at": due_at, "due_shard": self._shard("due", row)}
        if listed:
            derived["list_shard"] = self._shard(row.kind, row)
        stamped = _stamped_once(statement, row.current_format, *derived)
        return self._update(row, stamped, arguments | derived)

    def put(self, row: R, when: Condition | None = None, old: R | None = None) -> Written[R]:
        """Store a whole row. Its effects are those of replacing `old`, by default a blank row."""
        if old and row.action == old.action:
            row.action = None
        may_wake = row.has_effects() or row.action
        wakes = may_wake and any(row.all_effects(old or row.blank(), self._config()))
        row.wake, row.due_at = _WAKE if wakes else None, row.next_due()
        row.due_shard = self._shard("due", row) if row.due_at else None
        row.list_shard = (row.index_partition or self._shard(row.kind, row)) if row.listed else None
        row.format, row.release = row.current_format, __version__
        next_version = {"version": {"N": str(row.version + 1)}}
        won, item = self._store.put(row.serialize() | next_version, when & _is_readable(row))
        row.version += won
        return Written(won, row if won else _loaded(row, item))

    def rewrite(self, row: R, old: R) -> Written[R]:
        """Store `row`, unless someone has written since `old` was read."""
        unchanged = Row.version == old.version if old.stored else Row.pk.does_not_exist()
        return self.put(row, unchanged, old)

    def delete(self, row: R, when: Condition | None = None) -> Written[R]:
        won, item = self._store.delete(row.key, when & _is_readable(row))
        return Written(won, _loaded(row, item))

    def change(self, row: R, decide: Callable[[R], T]) -> T:
        """Let `decide` assign to a copy of the row, and store that if nobody wrote in between.

        Otherwise `decide` runs again, on the row that refused the write. That row may hold
        this very change, if a reply was lost, so `decide` must recognise its own work.
        If it assigns nothing, nothing is written.
        """
        for round_number in range(_MOST_ROUNDS):
            changed = row.copy()
            outcome = decide(changed)
            if _values(changed) == _values(row):
                return outcome
            written = self.rewrite(changed, row)
            if written.won:
                return outcome
            row = written.row
            if round_number >= _EAGER_ROUNDS:
                self._clock.sleep(random.uniform(0, min(0.02 * round_number, 0.2)))
                row = self.read(row)
        raise StoreUnreachable(f"Too many writers are contending for {row.pk}")

    def parts(
        self,
        kind: type[R],
        name: str,
        where: Condition | None = None,
        *,
        backwards: bool = False,
        page_size: int = 100,
    ) -> Iterator[R]:
        """The rows that share a name, in the order of their sort keys."""
        same_name = Row.pk == kind.named(name).pk
        wanted = same_name if where is None else same_name & where
        items = self._store.query(None, wanted, backwards=backwards, page_size=page_size)
        return map(kind.from_raw_data, items)

    def names(
        self, kind: type[Row], prefix: str = "", after: str | None = None, page_size: int = 1000
    ) -> Iterator[str]:
        """The names in the `list` index, in order. The index may lag: these are candidates."""
        lowest = kind.named(max(prefix, after or "")).pk
        highest = kind.named(prefix + _LAST_CHARACTER).pk
        if lowest > highest:
            return iter(())
        shards = (
            self._store.query(
                "list",
                (Row.list_shard == f"{kind.kind}#{shard}") & Row.pk.between(lowest, highest),
                backwards=False,
                page_size=page_size,
            )
            for shard in range(self._shards)
        )
        keys = heapq.merge(*((item["pk"]["S"] for item in shard) for shard in shards))
        return (name for key in keys if (name := key.partition("#")[2]) != after)

    def page(self, kind: type[R], query: PageQuery, prefix: str = "") -> Page[R]:
        names = self.names(kind, prefix, query.after, query.limit + 2)
        return self.page_of(kind, names, query.limit)

    def page_of(self, kind: type[R], names: Iterable[str], limit: int) -> Page[R]:
        """The first `limit` of `names` as rows, without those that have left the list."""
        wanted = list(islice(names, limit + 1))
        rows = self.read_many([kind.named(name) for name in wanted[:limit]])
        more = len(wanted) > limit
        return Page([row for row in rows if row.listed], wanted[limit - 1] if more else None)

    def indexed(self, index: str, kind: type[Row], where: Condition) -> Iterator[Item]:
        """The entries of an index that shares the `list` index's shards, in no order."""
        for shard in range(self._shards):
            yield from self.index_entries(index, f"{kind.kind}#{shard}", where)

    def index_entries(
        self,
        index: str,
        partition: str,
        where: Condition,
        *,
        backwards: bool = False,
        page_size: int = 10_000,
    ) -> Iterator[Item]:
        wanted = (Row.list_shard == partition) & where
        return self._store.query(index, wanted, backwards=backwards, page_size=page_size)

    def due(self, now: datetime) -> Iterator[tuple[str, str]]:
        """The keys of rows that may be due, oldest first. The index may lag."""
        shards = (
            self._store.query(
                "due",
                (Row.due_shard == f"due#{n}") & (Row.due_at <= now),
                backwards=False,
                page_size=1000,
            )
            for n in range(self._shards)
        )
        for item in heapq.merge(*shards, key=lambda item: float(item["due_at"]["N"])):
            yield item["pk"]["S"], item["sk"]["S"]

    def _update(self, row: R, statement: Statement, arguments: Arguments) -> Written[R]:
        won, item = self._store.update(row.key, statement, arguments)
        return Written(won, _loaded(row, item))

    def _shard(self, prefix: str, row: Row) -> str:
        return f"{prefix}#{zlib.crc32(row.pk.encode()) % self._shards}"


def _stamped(statement: Statement, current: int, *derived: str) -> Statement:
    """What each update sets and insists on: its expressions fit a row of one format only."""
    attributes = Row.get_attributes()
    stamps: list[Action] = [attributes[n].set(parameter(n, attributes[n])) for n in derived]
    if "wake" not in derived:
        stamps.append(Row.wake.remove())
    stamps.append(Row.action.remove())  # The stream has it, and each write pays for the whole row.
    stamps += [Row.version.add(1), Row.format.set(current), Row.release.set(__version__)]
    is_current = Row.format.does_not_exist() | (Row.format == current)
    return Statement([*statement.actions, *stamps], statement.when & is_current)


_stamped_once = lru_cache(_stamped)


def _is_readable(row: Row) -> Condition:
    return Row.format.does_not_exist() | (Row.format <= row.current_format)


def _values(row: Row) -> dict[str, object]:
    return {name: value for name, value in row.attribute_values.items() if value is not None}


def _loaded(row: R, item: Item | None) -> R:
    return row.from_raw_data(item) if item else row.blank()


def _loaded_or_blank(row: R, item: Item | None) -> R:
    try:
        return _loaded(row, item)
    except UnreadableRow:
        log_fault("row unreadable")
        return row.blank()
