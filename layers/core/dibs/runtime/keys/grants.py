"""What a bearer credential allows, and whose it is."""

from datetime import datetime, timedelta
from typing import Any

from msgspec import Struct

from dibs.model.keys import RULE_PREFIX, Scope, display_name
from dibs.model.limits import Limit, describe
from dibs.model.problems import Code, Rejected

# `operate` reads no mail, since that holds other people's login links.
_BEYOND_OPERATE = {Scope.ADMIN, Scope.INBOX}


class Grant(Struct, frozen=True):
    key_id: str | None = None
    scopes: frozenset[str] = frozenset()
    limits: dict[Limit, list[str]] = {}
    """Empty if the key is not limited."""
    name: str | None = None
    via: str | None = None
    """For a key that is unlisted or has no name: the name of the key or rule that it comes from."""
    makers: tuple[str, ...] = ()
    """What an unlisted key ends with: its maker and that one's, up to a listed key or a rule."""
    holds: str | None = None
    """For a claim token: the path of the one attempt that it may heartbeat and finish."""
    dead_after: timedelta = timedelta(0)
    """For a claim token: for how long its holder was told that a heartbeat keeps the claim."""
    unclaimed_window: datetime | None = None
    """For the token of a run that failed open: its window."""
    is_revoked: bool = False
    """For a claim token: the key that made the claim has been revoked."""

    @property
    def actor(self) -> str | None:
        return display_name(self.key_id or "", self.name, self.via)

    @property
    def lineage(self) -> tuple[str, ...]:
        """Revoking any of these ends the key."""
        return (self.key_id, *self.makers) if self.key_id else self.makers

    @property
    def sender(self) -> str:
        """Whose Idempotency-Keys are its own. A rule's keys are one sender, like a stored key."""
        origin = self.lineage[-1] if self.lineage else ""
        return origin.partition("@")[0] if origin.startswith(RULE_PREFIX) else self.key_id or ""

    @property
    def signature(self) -> dict[str, Any]:
        """The fields by which an attempt names the key that asked for it."""
        return {"key_id": self.key_id, "actor": self.actor, "key_makers": self.makers}

    def has(self, *any_of: Scope) -> bool:
        if Scope.OPERATE in self.scopes and not _BEYOND_OPERATE.issuperset(any_of):
            return True
        return not self.scopes.isdisjoint((Scope.ADMIN, *any_of))

    def covers(self, kind: Limit, name: str) -> bool:
        return not self.limits or any(kind.covers(p, name) for p in self.limits.get(kind, ()))

    def require(self, kind: Limit, name: str) -> None:
        if not self.covers(kind, name):
            raise self.out_of_limits()

    def out_of_limits(self) -> Rejected:
        detail = f"This key is limited to {describe(self.limits)}. Use another key."
        return Rejected(Code.FORBIDDEN, detail)
