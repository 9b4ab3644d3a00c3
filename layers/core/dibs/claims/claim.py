"""A claim that its holder keeps by heartbeating.

taken      heartbeat    heartbeat                        free to take
  │────────────│────────────│─────── dead_after ───────────│──────────▶
"""

from datetime import datetime

from pynamodb.attributes import BooleanAttribute, UnicodeAttribute
from pynamodb.expressions.condition import Condition
from pynamodb.expressions.operand import Path, Value
from pynamodb.expressions.update import Action

from dibs.claims.attempts import Attempt, Attempts, newest
from dibs.claims.rows import Instant, Row
from dibs.claims.table import Table
from dibs.model.claims import Heartbeat, HeartbeatAnswer

# The list fills only if holder after holder dies while the sweep is not running.
_HAS_ROOM = Path("attempts[3]").does_not_exist()


class Claim(Row):
    holder = UnicodeAttribute(null=True)
    expires_at = Instant(null=True)
    stopping = BooleanAttribute(null=True)
    """The holder was asked to stop, and its heartbeats no longer buy it time."""
    attempts = Attempts(null=True)
    """The holder's attempt, then any that it took over from.

    Taking a claim reads nothing, so it cannot write down what became of the last holder.
    Whoever reads the row works that out from this list.
    """

    @classmethod
    def is_free(cls, now: datetime) -> Condition:
        unheld = cls.holder.does_not_exist()
        silent = cls.expires_at < now
        return unheld | (silent & _HAS_ROOM)

    @classmethod
    def is_held_by(cls, holder: str) -> Condition:
        return (cls.holder == holder) & cls.stopping.does_not_exist()

    @classmethod
    def awaits_handover(cls, holder: str) -> Condition:
        return cls.is_held_by(holder) & newest("heartbeat_at").does_not_exist()

    @classmethod
    def taking(cls, holder: str, work: str, until: datetime) -> list[Action]:
        attempt = [Attempt(work)]
        return [
            cls.holder.set(holder),
            cls.expires_at.set(until),
            cls.stopping.remove(),
            cls.attempts.set((cls.attempts | []).prepend(Value(attempt, cls.attempts))),
        ]

    @classmethod
    def renewing(cls, beat: Heartbeat, now: datetime, until: datetime) -> list[Action]:
        news = {"phase": beat.phase, "logs_url": beat.logs_url}
        return [
            cls.expires_at.set(until),
            *cls.reporting(heartbeat_at=now, **{name: text for name, text in news.items() if text}),
        ]

    @classmethod
    def reporting(cls, **progress: object) -> list[Action]:
        reports = newest("reports")
        return [
            reports.set(reports + 1),
            *(newest(name).set(value) for name, value in progress.items()),
        ]

    def is_vacant(self, now: datetime) -> bool:
        return self.holder is None or self.expires_at < now


def renew(
    table: Table, claim: Claim, holder: str, beat: Heartbeat, now: datetime, until: datetime
) -> HeartbeatAnswer | None:
    """One heartbeat, in one write. None if `holder` does not hold the claim."""
    last_beat = newest("heartbeat_at")
    # A heartbeat that was overtaken on the way must not shorten the claim.
    is_newest = last_beat.does_not_exist() | (last_beat <= now)
    row = table.update(
        claim, Claim.renewing(beat, now, until), Claim.is_held_by(holder) & is_newest
    ).row
    if row.holder != holder or row.is_vacant(now):
        return None
    return HeartbeatAnswer(cancel=bool(row.stopping))
