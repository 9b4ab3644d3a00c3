"""A claim that its holder keeps by heartbeating.

taken      heartbeat    heartbeat                        free to take
  │────────────│────────────│─────── dead_after ───────────│──────────▶
"""

from datetime import datetime
from typing import Protocol, Self

from pynamodb.attributes import BooleanAttribute, ListAttribute, MapAttribute, UnicodeAttribute
from pynamodb.expressions.condition import Condition
from pynamodb.expressions.update import Action

from dibs.claims.rows import Count, Instant, Row
from dibs.claims.table import Table
from dibs.model.claims import Heartbeat, HeartbeatAnswer

# Reached only if holder after holder dies while the sweep is not running.
_MOST_UNSETTLED_ATTEMPTS = 4


class Progress(Protocol):
    heartbeat_at: datetime | None
    phase: str | None
    logs_url: str | None


class Attempt(MapAttribute[str, object]):
    """One holder's work, and the progress that it has reported since the row was rewritten."""

    work = UnicodeAttribute()
    reports = Count(default=0)
    heartbeat_at = Instant(null=True)
    phase = UnicodeAttribute(null=True)
    logs_url = UnicodeAttribute(null=True)
    trouble = UnicodeAttribute(null=True)
    """Why Dibs has not yet been able to hand the work over."""

    @classmethod
    def at(cls, work: str, so_far: Progress | None = None) -> Self:
        heartbeat_at = so_far.heartbeat_at if so_far else None
        trouble = so_far.phase if so_far and not heartbeat_at else None
        return cls(work=work, heartbeat_at=heartbeat_at, trouble=trouble)

    def report_into(self, work: Progress) -> None:
        work.logs_url = self.logs_url or work.logs_url
        if self.heartbeat_at:
            work.phase = self.phase or (work.phase if work.heartbeat_at else None)
            work.heartbeat_at = self.heartbeat_at
        elif self.trouble:
            work.phase, work.heartbeat_at = self.trouble, None


class Claim(Row):
    holder = UnicodeAttribute(null=True)
    expires_at = Instant(null=True)
    stopping = BooleanAttribute(null=True)
    """The holder was asked to stop, and its heartbeats no longer buy it time."""
    attempts = ListAttribute(of=Attempt, null=True)
    """The holder's attempt, then any that it took over from.

    Taking a claim reads nothing, so it cannot write down what became of the last holder.
    Whoever reads the row works that out from this list.
    """

    @classmethod
    def is_free(cls, now: datetime) -> Condition:
        unheld = cls.holder.does_not_exist()
        silent = cls.expires_at < now
        return unheld | (silent & cls.attempts[_MOST_UNSETTLED_ATTEMPTS - 1].does_not_exist())

    @classmethod
    def is_held_by(cls, holder: str) -> Condition:
        return (cls.holder == holder) & cls.stopping.does_not_exist()

    @classmethod
    def awaits_handover(cls, holder: str) -> Condition:
        return cls.is_held_by(holder) & cls.attempts[0]["heartbeat_at"].does_not_exist()

    @classmethod
    def taking(cls, holder: str, work: str, until: datetime) -> list[Action]:
        attempt = [Attempt.at(work)]
        return [
            cls.holder.set(holder),
            cls.expires_at.set(until),
            cls.stopping.remove(),
            cls.attempts.set((cls.attempts | []).prepend(attempt)),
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
        reports = cls.attempts[0]["reports"]
        return [
            reports.set(reports + 1),
            *(cls.attempts[0][name].set(value) for name, value in progress.items()),
        ]

    def is_vacant(self, now: datetime) -> bool:
        return self.holder is None or self.expires_at < now


def renew(
    table: Table, claim: Claim, holder: str, beat: Heartbeat, now: datetime, until: datetime
) -> HeartbeatAnswer | None:
    """One heartbeat, in one write. None if `holder` does not hold the claim."""
    last_beat = Claim.attempts[0]["heartbeat_at"]
    # A heartbeat that was overtaken on the way must not shorten the claim.
    is_newest = last_beat.does_not_exist() | (last_beat <= now)
    row = table.update(
        claim, Claim.renewing(beat, now, until), Claim.is_held_by(holder) & is_newest
    ).row
    if row.holder != holder or row.is_vacant(now):
        return None
    return HeartbeatAnswer(cancel=bool(row.stopping))
