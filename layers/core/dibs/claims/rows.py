"""What every row of the table has."""

from datetime import UTC, datetime
from typing import Any, ClassVar, Self, TypeVar

from pynamodb.attributes import Attribute, UnicodeAttribute
from pynamodb.constants import NUMBER, STRING
from pynamodb.models import Model

from dibs.model.codec import decode, encode

T = TypeVar("T")
Item = dict[str, dict[str, Any]]

FORMAT = 1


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

    pk = UnicodeAttribute(hash_key=True)
    sk = UnicodeAttribute(range_key=True)
    format = Count(default=FORMAT)
    version = Count(default=0)
    """Rises with every write, so that a rewrite can insist on the row that it saw."""
    wake = UnicodeAttribute(null=True)
    """Present after a write that may have effects; the stream's filter drops all other writes."""
    due_at = Instant(null=True)
    """From when the sweep looks at this row."""
    due_shard = UnicodeAttribute(null=True)
    list_shard = UnicodeAttribute(null=True)
    ttl = WholeSeconds(null=True)
    """When DynamoDB may tidy the row away. That can take days, so nothing relies on it."""

    @classmethod
    def named(cls, name: str, part: str = "-", **attributes: Any) -> Self:
        return cls(f"{cls.kind}#{name}", part, **attributes)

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
    def key(self) -> Item:
        return {"pk": {STRING: self.pk}, "sk": {STRING: self.sk}}

    def blank(self) -> Self:
        return type(self)(self.pk, self.sk)


R = TypeVar("R", bound=Row)
