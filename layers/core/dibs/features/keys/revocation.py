"""Revoking keys. The table decides; Parameter Store, which has no conditional write, mirrors it."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Self

from pynamodb.attributes import UnicodeAttribute

from dibs.config.schema import Config
from dibs.model.effects import Effect
from dibs.model.ids import digest
from dibs.model.problems import Code, Rejected
from dibs.runtime.keys.keyring import Revocations
from dibs.runtime.keys.signed import expiry_of
from dibs.runtime.services import Services
from dibs.store.rows import Json, Row

MOST_REVOKED = 400
"""As many ids as are sure to fit in one parameter."""
_RESEND_AFTER = timedelta(seconds=30)


class MirrorRevocations(Effect, kw_only=True, tag="MirrorRevocations"):
    @property
    def group(self) -> str:
        return "revocations"

    def describe(self) -> str:
        return "publish the list of revoked keys"


class RevokedRow(Row):
    kind = "revoked"
    revoked_at = Json(dict[str, datetime], null=True)
    mirrored = UnicodeAttribute(null=True)
    """The `fingerprint` of the ids that Parameter Store was last given."""

    @property
    def ids(self) -> frozenset[str]:
        return frozenset(self.revoked_at or ())

    @property
    def fingerprint(self) -> str:
        return digest(*sorted(self.ids))

    def effects(self, old: Self, config: Config) -> Iterator[Effect]:
        if self.ids != old.ids:
            yield MirrorRevocations(id=f"revocations-{self.version}")

    def next_due(self) -> datetime | None:
        is_behind = self.ids and self.mirrored != self.fingerprint
        return max(self.revoked_at.values()) + _RESEND_AFTER if is_behind else None


def revoke(services: Services, key_id: str) -> None:
    now = services.clock.now()
    oldest_signer = services.settings.keyring.keys[0]

    def still_matters(revoked_id: str, revoked_at: datetime) -> bool:
        expiry = expiry_of(revoked_id)
        return revoked_at >= oldest_signer.signs_from and (expiry is None or expiry > now)

    def decide(row: RevokedRow) -> None:
        revoked = {key_id: now} | (row.revoked_at or {})
        revoked = {each: at for each, at in revoked.items() if still_matters(each, at)}
        if len(revoked) > MOST_REVOKED:
            raise Rejected(
                Code.LIMIT_REACHED,
                f"{MOST_REVOKED} unexpired keys are revoked already. Retire their signing key "
                "with `dibs key rotate` and `dibs key retire`, which ends them all.",
            )
        if revoked != (row.revoked_at or {}):
            row.revoked_at = revoked

    services.table.change(services.table.read(RevokedRow.named("keys")), decide)


def sweep(services: Services, row: RevokedRow) -> None:
    services.outbox.send(MirrorRevocations(id=f"revocations-{row.version}"))


def mirror(services: Services, _effect: MirrorRevocations) -> None:
    """If the list has changed meanwhile, the row stays due, and is mirrored again."""
    pushed = services.table.read(RevokedRow.named("keys"))
    services.settings.push_revoked(Revocations(pushed.ids))

    def note(row: RevokedRow) -> None:
        row.mirrored = pushed.fingerprint

    services.table.change(pushed, note)
