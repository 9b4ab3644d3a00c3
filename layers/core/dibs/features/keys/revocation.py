"""Revoking keys. The table decides; Parameter Store, which has no conditional write, mirrors it."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Self

from msgspec import Struct
from pynamodb.attributes import UnicodeAttribute

from dibs.config.schema import Config
from dibs.model.effects import Effect, to_log
from dibs.model.events import Actor, Kind, LoggedEvent
from dibs.model.ids import digest
from dibs.model.problems import Code, Rejected
from dibs.runtime.keys.keyring import Revocations
from dibs.runtime.keys.names import KeyRow
from dibs.runtime.keys.signed import expiry_of
from dibs.runtime.services import Services
from dibs.store.rows import Json, Row
from dibs.store.table import Table

MOST_REVOKED = 400
"""As many ids as are sure to fit in one parameter."""
_RESEND_AFTER = timedelta(seconds=30)
# Work outlives the key that began it, so an expired key stays on the list for this long. Any
# claim with such work is looked at every few minutes.
_WORK_STOPS_WITHIN = timedelta(days=1)
# An expired descendant may still have work, but a month of them could take every place.
_MOST_EXPIRED = 100


class MirrorRevocations(Effect, kw_only=True, tag="MirrorRevocations"):
    @property
    def group(self) -> str:
        return "revocations"

    def describe(self) -> str:
        return "publish the list of revoked keys"


class Revocation(Struct):
    actor: Actor
    names: dict[str, str]
    """Of the keys, by their ids."""
    ancestor: str | None = None
    """If they are revoked for coming from another key: its name."""


class RevokedRow(Row):
    kind = "revoked"
    revoked_at = Json(dict[str, datetime], null=True)
    latest = Json(Revocation, null=True)
    """For the event log, since one write can revoke many keys, and each has its own event."""
    mirrored = UnicodeAttribute(null=True)
    """The `fingerprint` of the ids that Parameter Store was last given."""

    @classmethod
    def only(cls) -> Self:
        return cls.named("keys")

    @property
    def ids(self) -> frozenset[str]:
        return frozenset(self.revoked_at or ())

    @property
    def fingerprint(self) -> str:
        return digest(*sorted(self.ids))

    def effects(self, old: Self, config: Config) -> Iterator[Effect]:
        if self.ids != old.ids:
            yield MirrorRevocations(id=f"revocations-{self.version}")
        if self.latest:
            yield from to_log(map(self._event, sorted(self.latest.names.keys() - old.ids)))

    def _event(self, key_id: str) -> LoggedEvent:
        latest, at = self.latest, self.revoked_at[key_id]
        detail = f"{key_id}, a descendant of {latest.ancestor}" if latest.ancestor else key_id
        name = latest.names[key_id]
        return latest.actor.event("key.revoke", Kind.KEY, name, at, detail, cause=key_id)

    def next_due(self) -> datetime | None:
        is_behind = self.ids and self.mirrored != self.fingerprint
        return max(self.revoked_at.values()) + _RESEND_AFTER if is_behind else None


def revoke(services: Services, revocation: Revocation) -> None:
    now = services.clock.now()
    oldest_signer = services.settings.keyring.keys[0]

    def still_matters(key_id: str, revoked_at: datetime) -> bool:
        expiry = expiry_of(key_id)
        is_over = expiry and expiry <= now and revoked_at + _WORK_STOPS_WITHIN <= now
        return revoked_at >= oldest_signer.signs_from and not is_over

    def decide(row: RevokedRow) -> None:
        new = [each for each in revocation.names if each not in row.ids]
        if not new:
            return
        kept = {each: at for each, at in (row.revoked_at or {}).items() if still_matters(each, at)}
        row.revoked_at = kept | dict.fromkeys(new, now)
        if len(row.revoked_at) > MOST_REVOKED:
            raise Rejected(
                Code.LIMIT_REACHED,
                f"{len(kept)} keys are revoked already, and {len(new)} more would pass the limit "
                f"of {MOST_REVOKED}. Retire their signing key with `dibs key rotate` and "
                "`dibs key retire`, which ends them all.",
            )
        row.latest = revocation

    services.table.change(services.table.read(RevokedRow.only()), decide)


def descendants_of(table: Table, key_id: str, now: datetime) -> list[KeyRow]:
    """The listed keys that come from a key, oldest first: all that last, and the last to expire."""
    rows = [r for r in table.read_many([*map(KeyRow.named, table.names(KeyRow))]) if r.listed]
    family, found = {key_id}, []
    for row in sorted(rows, key=lambda row: row.record.created_at):
        if not family.isdisjoint([row.record.created_by, *(row.ancestors or ())]):
            family.add(row.name)
            found.append(row)
    expired = sorted((at, r.name) for r in found if (at := r.record.expires_at) and at <= now)
    left_out = {name for _, name in expired[:-_MOST_EXPIRED]}
    return [row for row in found if row.name not in left_out]


def sweep(services: Services, row: RevokedRow) -> None:
    services.outbox.send(MirrorRevocations(id=f"revocations-{row.version}"))


def mirror(services: Services, _effect: MirrorRevocations) -> None:
    """If the list has changed meanwhile, the row stays due, and is mirrored again."""
    pushed = services.table.read(RevokedRow.only())
    services.settings.push_revoked(Revocations(pushed.ids))

    def note(row: RevokedRow) -> None:
        row.mirrored = pushed.fingerprint

    services.table.change(pushed, note)
