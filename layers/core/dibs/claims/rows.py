"""How a claim is stored: its state, and what the fast paths have written beside it since."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, ClassVar, Generic, Self, TypeVar

from msgspec import Struct, structs
from pynamodb.attributes import BooleanAttribute, UnicodeAttribute
from pynamodb.constants import MAP
from pynamodb.expressions.condition import Condition
from pynamodb.expressions.operand import Path
from pynamodb.expressions.update import Action

from dibs.claims import format1, format2
from dibs.claims.packing import pack, unpack
from dibs.claims.progress import PREFIX, STORED, Progress, attribute_for
from dibs.claims.state import Claim, ClaimRequest, tag_of
from dibs.model.claims import Attempt
from dibs.model.codec import decode, encode
from dibs.model.verify import is_verify_name
from dibs.runtime.keys.names import with_actor
from dibs.store.expressions import Arguments, parameter
from dibs.store.rows import Count, Instant, Item, Row, Strings, reading
from dibs.store.table import Table

S = TypeVar("S", bound=Claim[Any])

UNTIL_REWRITTEN = datetime(9999, 1, 1, tzinfo=UTC)
NOW = parameter("now", Instant())

# `accepted` fills only if holder after holder dies while the sweep is not running.
_HAS_ROOM = Path("accepted[3]").does_not_exist()
_FEW_ENDED = 10


class FastPath(Struct, frozen=True, eq=False):
    """When a request may be granted without reading the row. `admit` must agree with it.

    Make each one once, with parameters, and its update is built only once too.
    """

    when: Condition
    actions: Sequence[Action] = ()
    """These keep the feature's own copies true."""
    joins_holders: bool = False
    """Otherwise it replaces the holder, if there is one."""


class ClaimRow(Row, Generic[S]):
    """It has no TTL, so that its fence never starts again."""

    current_format = 3
    state_type: ClassVar[type[Claim[Any]]]
    request_type: ClassVar[type[ClaimRequest[Any]]]
    attempt_type: ClassVar[type[Attempt]]
    attempt_noun: ClassVar[str]
    attempts_path: ClassVar[str]
    """Where its attempts are in the API, with `{}` for its name."""
    history_kept_for: ClassVar[timedelta | None] = None

    state = UnicodeAttribute(null=True)
    accepted = Strings(null=True)
    """The requests that the fast path has granted since `state` was written, oldest first."""

    # Copies of the state, for conditions to test.
    holder_ids = Strings(null=True, attr_name="holder")
    vacant_at = Instant(null=True)
    """Exact only for a claim with one holder at a time."""
    queue_length = Count(null=True)
    tags = Strings(null=True)
    has_many_ended = BooleanAttribute(null=True)
    """Then the next grant must be a rewrite, which makes room by archiving them."""

    until = Instant(null=True)
    """Present only while the claim needs attention, which puts it in the `firing` index."""
    watched_until = Instant(null=True)
    """Until then, someone may have a socket open for one of its attempts."""

    @classmethod
    def fast_path(cls, request: Any) -> tuple[FastPath, Arguments]:
        raise NotImplementedError

    def copy_for_fast_path(self, state: S) -> None:
        """Set the feature's own attributes that `fast_path` tests."""

    def present(self, table: Table, attempts: list[Any]) -> list[Any]:
        """Stored attempts as the API shows them."""
        return [with_actor(table, each) for each in attempts]

    @classmethod
    def has_fewer_holders_than(cls, count: int) -> Condition:
        return Path(f"{cls.holder_ids.attr_name}[{count - 1}]").does_not_exist()

    @classmethod
    def is_vacant(cls) -> Condition:
        """For a claim with one holder at a time: it has none, or that one's claim has lapsed."""
        return cls.has_fewer_holders_than(1) | ((cls.vacant_at < NOW) & _HAS_ROOM)

    @property
    def progress(self) -> dict[str, Progress]:
        """By the name of each holder's attribute."""
        found: dict[str, Progress] = self.attribute_values.get("progress", {})
        return found

    @progress.setter
    def progress(self, value: dict[str, Progress]) -> None:
        self.attribute_values["progress"] = value

    @property
    def listed(self) -> bool:
        return self.load().is_listed and not is_verify_name(self.name)

    def next_due(self) -> datetime | None:
        return self.load().next_due()

    def is_watched(self, now: datetime) -> bool:
        return self.watched_until is not None and now <= self.watched_until

    def path_of(self, attempt_id: str) -> str:
        return f"{self.attempts_path.format(self.name)}/{attempt_id}"

    def load(self) -> S:
        """The state, with the grants and the heartbeats that were written since."""
        kind: Any = self.state_type
        with reading(self.pk):
            state: S = decode(unpack(self.state), kind) if self.state else kind(name=self.name)
            accepted = [decode(unpack(each), self.request_type) for each in self.accepted or ()]
        state.tags = (self.tags or [])[len(accepted) :]
        for holder in state.holders:
            self._catch_up(state, holder)
        for request in accepted:
            state.start(request, request.at)
            self._catch_up(state, request.attempt)
        return state

    def store(self, state: S) -> None:
        self.state, self.accepted = pack(encode(structs.replace(state, tags=[]))), None
        # With no map to update, the heartbeats of a holder that must stop go to the rules.
        self.progress = {
            attribute_for(each.id): Progress.of(each, state.expiries[each.id])
            for each in state.holders
            if not each.is_stopping
        }
        if not (state.holders or state.queue):
            self.watched_until = None
        for each in state.holders if self.watched_until else ():
            if progress := self.progress.get(attribute_for(each.id)):
                progress.remember_news(each)
        self.holder_ids = [each.id for each in state.holders]
        self.vacant_at = max(state.expiries.values(), default=None)
        self.queue_length = len(state.queue) or None
        self.has_many_ended = len(state.ended) > _FEW_ENDED or None
        under_way = (tag_of(each.id) for each in (*state.holders, *state.queue))
        self.tags = list(dict.fromkeys([*state.tags, *under_way])) or None
        self.until = UNTIL_REWRITTEN if state.needs_attention else None
        self.copy_for_fast_path(state)

    def _catch_up(self, state: S, holder: Attempt) -> None:
        if news := self.progress.get(attribute_for(holder.id)):
            state.expiries[holder.id] = news.until
            news.update(holder)

    @classmethod
    def upgrade(cls, item: Item) -> Item:
        return format2.upgrade_claim(cls.from_format1(item) if item["format"]["N"] == "1" else item)

    @classmethod
    def from_format1(cls, item: Item) -> Item:
        raise ValueError(f"{cls.kind} has no format 1")

    @classmethod
    def replayed(cls, item: Item, replay: format1.Replay) -> Item:
        """A row of format 1, in format 2."""
        new = format1.upgrade(item, replay)
        if new is item:
            return item
        state = new["state"]["S"]
        tags = [tag_of(each) for each in decode(state, dict[str, Any])["recent"]]
        return new | {"state": {"S": pack(state.encode())}, "tags": {"L": cls.tags.serialize(tags)}}

    @classmethod
    def from_raw_data(cls, data: Item) -> Self:
        row = super().from_raw_data(data)
        maps = {name: value for name, value in data.items() if name.startswith(PREFIX)}
        with reading(row.pk):
            row.progress = {name: STORED.deserialize(value[MAP]) for name, value in maps.items()}
        return row

    def serialize(self, null_check: bool = True) -> Item:
        maps = {name: {MAP: STORED.serialize(each)} for name, each in self.progress.items()}
        return super().serialize(null_check) | maps
