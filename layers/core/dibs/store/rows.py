"""What every row of the table has."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cache
from typing import Any, ClassVar, Self, TypeVar

from pynamodb.attributes import Attribute, UnicodeAttribute
from pynamodb.constants import LIST, NULL, NUMBER, STRING
from pynamodb.models import Model

from dibs import __version__
from dibs.config.schema import Config
from dibs.model.codec import decode, encode
from dibs.model.effects import Effect, to_log
from dibs.model.events import LoggedEvent
from dibs.model.problems import UnreadableRow

T = TypeVar("T")
Item = dict[str, dict[str, Any]]


class DamagedRow(UnreadableRow):
    """No version of Dibs can read it, so trying again does not help."""


class Count(Attribute[int]):
    attr_type = NUMBER

    def serialize(self, value: int) -> str:
        return str(value)

    def deserialize(self, value: str) -> int:
        return int(value)


class Instant(Attribute[datetime]):
    """Epoch seconds to the millisecond, which conditions can compare."""

    attr_type = NUMBER

    def serialize(self, value: datetime) -> str:
        return f"{value.timestamp():.3f}"

    def deserialize(self, value: str) -> datetime:
        return datetime.fromtimestamp(float(value), UTC)


class WholeSeconds(Instant):
    def serialize(self, value: datetime) -> str:
        return str(int(value.timestamp()))


class Strings(Attribute[list[str]]):
    """PynamoDB's own list copies the definition of its items each time that it is used."""

    attr_type = LIST

    def serialize(self, value: list[str]) -> list[dict[str, str]]:
        return [{STRING: each} for each in value]

    def deserialize(self, value: list[dict[str, str]]) -> list[str]:
        return [each[STRING] for each in value]


class Json(Attribute[T]):
    """A value that no condition looks into. One string is far cheaper to send than a map."""

    attr_type = STRING

    def __init__(self, kind: type[T], *, null: bool = False) -> None:
        super().__init__(null=null)
        self._kind = kind

    def serialize(self, value: T) -> str:
        return encode(value).decode()

    def deserialize(self, value: str) -> T:
        return decode(value, self._kind)


class Row(Model):
    """A row that was never stored reads as a blank one, with version 0."""

    kind: ClassVar[str]
    """The prefix of the partition key."""
    current_format: ClassVar[int] = 1
    """The format in which this version stores the kind."""

    pk = UnicodeAttribute(hash_key=True)
    sk = UnicodeAttribute(range_key=True)
    ttl = WholeSeconds(null=True)
    """When DynamoDB may delete the row. That can take days, so nothing relies on it."""
    action = Json(LoggedEvent, null=True)
    """What someone did in this write, for the event log. The stream shows each write by itself,
    so the next write drops it."""

    # The table sets the rest with each write.
    format = Count(null=True)
    release = UnicodeAttribute(null=True)
    """The version of Dibs that wrote the row, so that an older one can say what to deploy."""
    version = Count(default=0)
    """Rises with every write, so that a rewrite can insist on the row that it saw."""
    wake = UnicodeAttribute(null=True)
    """Present after a write that may have effects; the stream's filter drops all other writes."""
    due_at = Instant(null=True)
    due_shard = UnicodeAttribute(null=True)
    list_shard = UnicodeAttribute(null=True)

    def effects(self, old: Self, config: Config) -> Iterable[Effect]:
        """What follows from the change of `old` into this row. Pure."""
        return ()

    def all_effects(self, old: Self, config: Config) -> Iterator[Effect]:
        yield from self.effects(old, config)
        if self.action and self.action != old.action:
            yield from to_log([self.action])

    def next_due(self) -> datetime | None:
        """From when the sweep must look at this row. Pure."""
        return None

    @classmethod
    def has_effects(cls) -> bool:
        return cls.effects is not Row.effects

    @classmethod
    def upgrade(cls, item: Item) -> Item:
        """An item of an older format, in the current one."""
        raise ValueError(f"{cls.kind} has no older format")

    @classmethod
    def from_raw_data(cls, data: Item) -> Self:
        pk = data["pk"][STRING]
        with reading(pk):
            found = int(data["format"][NUMBER])
            if found > cls.current_format:
                raise UnreadableRow(_too_new(pk, found, data.get("release", {}).get(STRING)))
            return cls._decoded(cls.upgrade(data) if found < cls.current_format else data)

    @classmethod
    def _decoded(cls, item: Item) -> Self:
        stored_as, values = _attributes_of(cls), {}
        for key in item.keys() & stored_as.keys():
            name, attribute = stored_as[key]
            if NULL not in item[key]:
                values[name] = attribute.deserialize(item[key][attribute.attr_type])
        return cls._with(values)

    @classmethod
    def _with(cls, values: dict[str, Any]) -> Self:
        """PynamoDB's constructor visits every attribute of the model, given or not."""
        row = cls.__new__(cls)
        row.attribute_values = _defaults_of(cls) | values
        return row

    @classmethod
    def named(cls, name: str, part: str = "-", **attributes: Any) -> Self:
        row = cls._with({"pk": f"{cls.kind}#{name}", "sk": part})
        row._set_attributes(**attributes)
        return row

    @property
    def name(self) -> str:
        return self.pk.partition("#")[2]

    @property
    def stored(self) -> bool:
        return self.version > 0

    @property
    def listed(self) -> bool:
        """Whether this row belongs in the `list` index."""
        return False

    @property
    def index_partition(self) -> str | None:
        """Its `list_shard`, for a kind that is not spread over the shards."""
        return None

    @property
    def key(self) -> Item:
        return {"pk": {STRING: self.pk}, "sk": {STRING: self.sk}}

    def blank(self) -> Self:
        return self._with({"pk": self.pk, "sk": self.sk})

    def copy(self) -> Self:
        return self._with(self.attribute_values)


R = TypeVar("R", bound=Row)


@cache
def _attributes_of(kind: type[Row]) -> dict[str, tuple[str, Attribute[Any]]]:
    """With their names in Python, by their names in the table."""
    return {each.attr_name: (name, each) for name, each in kind.get_attributes().items()}


@cache
def _defaults_of(kind: type[Row]) -> dict[str, Any]:
    return kind().attribute_values


@contextmanager
def reading(pk: str) -> Iterator[None]:
    """A row that does not decode is a fault of the store's, and not of the request's."""
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError) as error:
        advice = "Restore it from the table's backup, or delete it"
        raise DamagedRow(f"The row {pk} is damaged. {advice}") from error


def _too_new(pk: str, found: int, release: str | None) -> str:
    is_named = release not in (None, __version__)
    wanted = f"Dibs {release}" if is_named else f"the version of Dibs that added format {found}"
    return (
        f"The row {pk} is in format {found}, which Dibs {__version__} cannot read, so it was "
        f"left as it is. Deploy {wanted}, or a later one"
    )
