"""Keys' records, and the names in them. Checking a key never looks here."""

from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from typing import Any, TypeVar

from msgspec import Struct, structs
from pynamodb.attributes import UnicodeAttribute

from dibs.model.events import Actor
from dibs.model.keys import KeyRecord, KeyStatus, KeyView
from dibs.model.problems import StoreUnreachable
from dibs.runtime.keys.keyring import Keyring
from dibs.store.rows import Json, Row, Strings
from dibs.store.table import Table

S = TypeVar("S", bound=Struct)


class KeyRow(Row):
    kind = "key"
    record = Json(KeyRecord, null=True)
    signer = UnicodeAttribute(null=True)
    """The id of the signing key."""
    ancestors = Strings(null=True)
    """The id of its maker, of that key's maker, and so on. They outlast those keys' records."""

    @property
    def listed(self) -> bool:
        return self.record is not None

    def view(self, keyring: Keyring, revoked: frozenset[str], now: datetime) -> KeyView:
        if self.name in revoked:
            status = KeyStatus.REVOKED
        elif self.record.expires_at and self.record.expires_at <= now:
            status = KeyStatus.EXPIRED
        elif all(key.id != self.signer for key in keyring.keys):
            status = KeyStatus.RETIRED
        else:
            status = KeyStatus.ACTIVE
        return KeyView(**structs.asdict(self.record), status=status)


def name_of(table: Table, key_id: str) -> str:
    """For a key that carries no name, as none did before 0.3.0: its record's name, or its id."""
    with suppress(StoreUnreachable):
        return _recorded_name(table, key_id) or key_id
    return key_id


def named(table: Table, actor: Actor) -> Actor:
    return structs.replace(actor, name=actor.name or name_of(table, str(actor.key_id)))


def with_actor(table: Table, thing: S, id_field: str = "key_id") -> S:
    """Something that has a key's id and an `actor`, with that filled in if it was missing."""
    fields: Any = thing
    if fields.actor or not (key_id := getattr(thing, id_field)):
        return thing
    return structs.replace(thing, actor=name_of(table, key_id))


@lru_cache(maxsize=1024)  # A record never changes.
def _recorded_name(table: Table, key_id: str) -> str | None:
    record = table.read(KeyRow.named(key_id)).record
    return record.name if record else None
