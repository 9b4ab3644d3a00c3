"""What a key can be limited to, and which names a limit covers."""

from enum import StrEnum
from typing import Annotated

from msgspec import Meta

from dibs.model.fields import NAME_PATTERN, Input, shaped

MOST_NAMES = 32
_SEPARATORS = "-._"

NamePattern = Annotated[str, shaped(rf"{NAME_PATTERN}\*?", "a name, or a prefix such as acme-*")]
AlertPattern = Annotated[
    str, shaped(r"[^*\x00-\x1f\x7f]{1,200}\*?", "an alert's key, or a prefix such as db/*")
]
_SOME = Meta(min_length=1, max_length=MOST_NAMES)


class Limit(StrEnum):
    """The kinds of thing that a key can name. Each is a field of `Limits`."""

    APPS = "apps"
    JOBS = "jobs"
    LOCKS = "locks"
    ALERTS = "alerts"
    INBOXES = "inboxes"

    @property
    def noun(self) -> str:
        return "inbox" if self is Limit.INBOXES else self.removesuffix("s")

    def covers(self, pattern: str, name: str) -> bool:
        """The `*` of `acme-*` takes no further `-`, or it would take `acme-corp`'s names too."""
        prefix = self.prefix_of(pattern)
        if prefix and prefix[-1] in _SEPARATORS and self is not Limit.ALERTS:
            return name.rpartition(prefix[-1])[0] == prefix[:-1]
        return name.startswith(prefix) if prefix else name == pattern

    def prefix_of(self, pattern: str) -> str | None:
        """None if the pattern is one name. For alerts, `db/` means `db/*`, as it does elsewhere."""
        return pattern.removesuffix("*") if pattern.endswith(("*", "/")) else None


class Limits(Input, kw_only=True):
    """A key that names anything here touches nothing else."""

    apps: Annotated[list[NamePattern], _SOME] | None = None
    jobs: Annotated[list[NamePattern], _SOME] | None = None
    locks: Annotated[list[NamePattern], _SOME] | None = None
    alerts: Annotated[list[AlertPattern], _SOME] | None = None
    inboxes: Annotated[list[NamePattern], _SOME] | None = None

    @property
    def limits(self) -> dict[Limit, list[str]]:
        return {kind: patterns for kind in Limit if (patterns := getattr(self, kind))}


def describe(limits: dict[Limit, list[str]]) -> str:
    """Such as "the apps shop, blog and the lock migrate"."""
    return " and ".join(
        f"the {kind.noun if len(names) == 1 and not kind.prefix_of(names[0]) else kind} "
        + ", ".join(names)
        for kind, names in limits.items()
    )
