"""What is known of each key, for people to read. Checking a key never looks here."""

from datetime import datetime, timedelta

from msgspec import structs
from pynamodb.attributes import UnicodeAttribute

from dibs.model.keys import KeyRecord, KeyRequest, KeyStatus, KeyView, NewKey
from dibs.runtime.keys.keyring import Keyring
from dibs.runtime.keys.signed import issue_key
from dibs.store.rows import Json, Row
from dibs.store.table import Table

# A web page may take a key for each visit, and those would bury the rest.
_LONGEST_UNRECORDED = timedelta(hours=1)
_KEPT_AFTER_EXPIRY = timedelta(days=30)


class KeyRow(Row):
    kind = "key"
    record = Json(KeyRecord, null=True)
    signer = UnicodeAttribute(null=True)
    """The id of the signing key."""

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


def create(
    table: Table, keyring: Keyring, request: KeyRequest, by: str, now: datetime, seed: str = ""
) -> NewKey:
    """Issue a key, and record it before anyone has it."""
    key = issue_key(keyring, request, now, seed)
    if request.expires_in is None or request.expires_in > _LONGEST_UNRECORDED:
        record = KeyRecord(
            id=key.id,
            name=request.name,
            scopes=sorted(set(request.scopes)),
            apps=request.apps,
            created_by=by,
            created_at=now,
            expires_at=key.expires_at,
        )
        ttl = key.expires_at and key.expires_at + _KEPT_AFTER_EXPIRY
        row = KeyRow.named(key.id, record=record, signer=keyring.signer(now).id, ttl=ttl)
        table.put(row, Row.pk.does_not_exist())
    return key
