"""An app's build slot, as a state machine. Pure: it is told the time, and touches no store."""

from datetime import datetime, timedelta

from msgspec import Struct

from dibs.claims.state import ClaimRequest
from dibs.features.publishes.line import Line
from dibs.features.publishes.work import Build
from dibs.model.claims import Finish, Result
from dibs.model.problems import Code, Problem, problem
from dibs.model.publishes import Builder, BuildFinish, Doubt, Freeze, Queue, Status
from dibs.model.times import TO_THE_SECOND

BLOCKING_ALERT_AFTER = timedelta(hours=1)


class BuildRequest(ClaimRequest[Build], kw_only=True):
    pass


class Unpublished(Struct):
    id: str
    slug: str | None
    at: datetime


class App(Line, kw_only=True):
    slug: str | None = None
    live: Build | None = None
    failing: bool = False
    unpublished: Unpublished | None = None
    """Set from an unpublish until the next build starts."""
    freeze: Freeze | None = None
    blocking_since: datetime | None = None
    """Set once the running build has kept other work waiting for long enough to alert."""

    @property
    def is_listed(self) -> bool:
        return bool(self.holders or self.queue or (self.ended and not self.unpublished))

    @property
    def needs_attention(self) -> bool:
        return self.failing or self.freeze is not None

    @property
    def slugs(self) -> set[str]:
        """A rename holds the old slug and the new one until it ends."""
        pending = self.queue if self.unpublished else [*self.holders, *self.queue]
        return set(filter(None, [self.slug, *(each.slug for each in pending)]))

    def next_due(self) -> datetime | None:
        thaw = self.freeze.until if self.freeze else None
        # Frozen work can wait for longer than a revocation is kept, so each sweep looks at it.
        revocable = (each.created_at for each in self.queue if self.freeze and each.revocable_by)
        times = [super().next_due(), thaw, self._blocking_at(), *revocable]
        return min(filter(None, times), default=None)

    def has_begun(self, holder: Build) -> bool:
        return holder.has_begun

    def find(self, attempt_id: str) -> Build | None:
        is_live = self.live is not None and self.live.id == attempt_id
        return super().find(attempt_id) or (self.live if is_live else None)

    def pass_time(self, now: datetime) -> None:
        if self.freeze and self.freeze.until and self.freeze.until <= now:
            self.unfreeze(now)
        running = self.building
        if running and running.deadline and running.deadline <= now and not running.is_stopping:
            running.timed_out = True
            self.cancel(running.id, now)
        if (blocking_at := self._blocking_at()) and blocking_at <= now:
            self.blocking_since = blocking_at

    def admit(self, request: BuildRequest, now: datetime) -> Problem | None:
        wanted = request.attempt
        withdrawn = [each for each in self.withdrawn_if_silent if self.has_lapsed(each, now)]
        mark = self.mark(ignoring=[*withdrawn, *self.peers_of(wanted)])
        if refusal := self._refusal(wanted, mark):
            return refusal
        # Forced work that lowers the mark would renumber what it joined, under that one's caller.
        if not wanted.is_below(mark) and (other := self._doing(wanted, now)):
            return self._join(wanted, other, now)
        if not self.has_room_for(wanted):
            detail = f"The queue of {self.name} is full. Cancel some of it, or try again later."
            return problem(Code.LIMIT_REACHED, detail)
        self.start(request, now)
        return None

    def start(self, request: BuildRequest, now: datetime) -> None:
        self.pass_time(now)
        wanted = [each for each in (*self.holders, *self.waiting) if not each.is_stopping]
        request.attempt.slug = request.attempt.slug or (wanted[-1].slug if wanted else self.slug)
        self.join_queue(request, now)
        self.expire_lapsed(now)
        self._promote(now)
        request.attempt.awaits_caller = False  # If it has the slot, the answer tells its caller so.

    def finish(self, attempt_id: str, report: Finish, now: datetime) -> None:
        holder = self.holder(attempt_id)
        if holder and holder.awaits_caller and report.status is Result.CANCELLED:
            holder.error = report.error  # It left the queue just as its turn came.
            self.end(holder, Status.CANCELLED, now)
        else:
            if holder and isinstance(report, BuildFinish) and report.status is not Result.SUCCEEDED:
                holder.doubt = report.doubt
            super().finish(attempt_id, report, now)

    def expire(self, holder: Build, now: datetime) -> None:
        if holder.awaits_caller and not holder.is_called_off:
            holder.timed_out = holder.cancel_requested = False  # There was no build to time out.
            holder.error = "The build did not start: its caller was gone. Publish again."
            self.end(holder, Status.ABANDONED, now)
        elif holder.cancel_requested:
            if holder.has_begun:
                holder.error = "The builder never said that it stopped."
                holder.doubt = Doubt.WENT_SILENT
            self.end(holder, Status.CANCELLED, now)
        elif holder.heartbeat_at is None:
            self.fail_to_start(holder, holder.phase or "It was never sent the build", now)
        else:
            heard_at = f"{holder.heartbeat_at:{TO_THE_SECOND}}"
            holder.error = f"The builder was last heard from at {heard_at}."
            holder.doubt = Doubt.WENT_SILENT
            self.end(holder, Status.ABANDONED, now)

    def fail_to_start(self, holder: Build, cause: str, now: datetime) -> None:
        holder.phase = None
        holder.error = (
            f"The build did not start. {cause}. "
            "Check the orchestrator and its entry in dibs.toml, then publish again."
        )
        self.end(holder, Status.FAILED, now)

    def cancel(self, deployment_id: str, now: datetime, by: str | None = None) -> None:
        deployment = self.find(deployment_id)
        if deployment and not (deployment.ended or deployment.cancel_requested):
            deployment.cancel_requested, deployment.stopped_by = True, by
            if deployment in self.queue:
                self.end(deployment, Status.CANCELLED, now)
            else:
                deployment.count_change()

    def unpublish(self, event_id: str, now: datetime, by: str | None = None) -> None:
        for deployment in (*self.queue, *self.holders):
            self.cancel(deployment.id, now, by)
        self.unpublished = self.unpublished or Unpublished(event_id, self.slug, now)
        self.live = self.slug = None
        self.failing = False

    def unfreeze(self, now: datetime) -> None:
        self.freeze = None
        self._promote(now)

    def end(self, attempt: Build, status: str, now: datetime) -> None:
        """When a build ends, the next one gets its slot in the same write."""
        was_building = attempt is self.building
        if attempt.timed_out and status != Status.SUCCEEDED:
            status, attempt.ended_by_timeout = Status.FAILED, True
        attempt.explain_ending()
        super().end(attempt, status, now)
        if not was_building:
            return
        if self.unpublished:
            if status == Status.SUCCEEDED:
                # It shipped after the unpublish, so the orchestrator must be told again.
                self.unpublished = Unpublished(attempt.id, attempt.slug, now)
        elif status == Status.SUCCEEDED:
            if self.live and self.live.slug == attempt.slug:
                attempt.url = attempt.url or self.live.url
            self.live, self.slug, self.failing = attempt, attempt.slug, False
        elif status != Status.CANCELLED:
            self.failing = True
        self.blocking_since = None
        self._promote(now)

    def _refusal(self, wanted: Build, mark: int | None) -> Problem | None:
        if self.freeze and not wanted.rollback_to:
            until = f" until {self.freeze.until:{TO_THE_SECOND}}" if self.freeze.until else ""
            advice = "Publish once it is unfrozen; a rollback passes."
            detail = f"{self.name} is frozen{until}: {self.freeze.reason.rstrip('.')}. {advice}"
            return problem(Code.FROZEN, detail, expires_at=self.freeze.until)
        if wanted.is_below(mark) and not wanted.force:
            return problem(
                Code.OUTDATED,
                f"Sequence {mark} of {self.name} was already accepted, and {wanted.sequence} is "
                f"lower. {mark} counts even if its build failed, since part of it may be live. "
                f"To ship {wanted.sequence} anyway, use `--force` (`force` in a request).",
            )
        return None

    def _doing(self, wanted: Build, now: datetime) -> Build | None:
        """The accepted work that `wanted` should follow, because nothing would ship over it."""
        to_ship = self.to_ship(now)
        if wanted.rollback_to:
            to_ship = [each for each in to_ship if each.queue is Queue.LATEST]
        twins = [
            each
            for each in to_ship
            if wanted.queue is Queue.ALL
            and wanted.sequence is not None
            and each.sequence == wanted.sequence
        ]
        last = [each for each in to_ship[-1:] if not self.may_be_shipped_over(each)]
        for other in (*twins, *last):
            can_have_slug = wanted.slug in (None, other.slug) or other in self.queue
            needs_own_turn = wanted.built_by is Builder.CALLER and wanted.is_too_late_for(other)
            may_be_dropped = (
                wanted.queue is Queue.ALL and other.is_replaceable and other in self.queue
            )
            if wanted.asks_for(other) and can_have_slug and not (needs_own_turn or may_be_dropped):
                return other
        return None

    def _join(self, wanted: Build, other: Build, now: datetime) -> Problem:
        """`other` now stands for this request too."""
        other.slug = wanted.slug or other.slug
        if not wanted.is_below(other.sequence):
            other.sequence = wanted.raise_mark(other.sequence)
        self.expire_lapsed(now)
        stale = wanted.is_too_late_for(other)
        warning = " It began earlier, so later changes are not in it." if stale else ""
        detail = f"{self.name} is already being published. Follow that deployment.{warning}"
        return problem(Code.PUBLISH_IN_PROGRESS, detail, deployment_id=other.id, stale=stale)

    def _promote(self, now: datetime) -> None:
        allowed = (each for each in self.waiting if each.rollback_to or not self.freeze)
        if not self.holders and (started := next(allowed, None)):
            self.grant(started, now)
            started.status = Status.BUILDING
            started.awaits_caller = started.built_by is Builder.CALLER
            started.heartbeat_at = now if started.awaits_caller else None
            self.unpublished = None
            if self.live is None:
                self.slug = started.slug

    def _blocking_at(self) -> datetime | None:
        running, waiting = self.building, self.waiting
        if not (running and running.started_at and waiting) or self.freeze or self.blocking_since:
            return None
        # Superseded work counts, or a steady flow of publishes would keep the alert off for ever.
        since = max(running.started_at, min(each.created_at for each in self.queue))
        return None if running.timeout else since + BLOCKING_ALERT_AFTER
