"""The configuration as a stack keeps it, with what its pushes have left."""

from datetime import datetime, timedelta
from typing import Self

from dibs.config.schema import Config
from dibs.model.events import LoggedEvent
from dibs.model.keys import RULE_PREFIX

MOST_EVENTS = 8
"""How many of its last changes a parameter remembers, until they are copied to the log."""
# AWS refuses a push from a machine whose clock is further out than this.
_PUSHERS_SKEW = timedelta(minutes=15)


class PushedConfig(Config, kw_only=True):
    pushes: list[LoggedEvent] = []
    stamp: int = 0
    """The time of the push in milliseconds, which only rises. 0 until there is a trust rule."""
    trusted_since: dict[str, int] = {}
    """For each trust rule, the stamp of the push that added it."""

    def replaced_by(self, config: Config, event: LoggedEvent | None, now: datetime) -> Self:
        stamp = max(_stamp_of(now), self.stamp + 1) if config.trust or self.stamp else 0
        return type(self)(
            **{name: getattr(config, name) for name in Config.__struct_fields__},
            pushes=[*self.pushes, event][-MOST_EVENTS:] if event else [],
            stamp=stamp,
            trusted_since={name: self.trusted_since.get(name, stamp) for name in config.trust},
        )

    def maker_for(self, rule: str) -> str:
        """What a rule's keys end with. A rule that is removed and added again is a new maker."""
        return f"{RULE_PREFIX}{rule}@{self.trusted_since.get(rule, 0)}"

    def has_removed(self, maker: str, read_at: datetime) -> bool:
        """A copy from before a rule was added lacks it too, and must not end its keys' work."""
        rule, _, added = maker.removeprefix(RULE_PREFIX).partition("@")
        # The time of the read counts too, since a push by an older `dibs` leaves no stamp.
        knows_until = max(self.stamp, _stamp_of(read_at - _PUSHERS_SKEW))
        return int(added) <= knows_until and self.trusted_since.get(rule) != int(added)


def _stamp_of(moment: datetime) -> int:
    return round(moment.timestamp() * 1000)
