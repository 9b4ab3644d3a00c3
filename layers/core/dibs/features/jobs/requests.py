"""A request to run one window of a job. Pure."""

from datetime import datetime
from enum import StrEnum

from dibs.claims.state import ClaimRequest
from dibs.model.ids import new_id
from dibs.model.jobs import Run, RunStatus, Terms


class Starter(StrEnum):
    CALLER = "caller"
    TICK = "tick"
    """Dibs starts the run from dibs.toml."""
    DECLARED = "declared"
    """A caller starts the run, on the terms of dibs.toml."""
    RECONCILER = "reconciler"
    """Its windows are shorter than its period, so those with no run are not missed."""

    @property
    def is_configured(self) -> bool:
        return self in (Starter.TICK, Starter.DECLARED)


class WindowRequest(ClaimRequest[Run], kw_only=True):
    terms: Terms
    starter: Starter
    next_window: datetime
    backs_off: bool = False
    has_hosts_zone: bool = False

    @property
    def window(self) -> datetime:
        return self.attempt.window_start

    def move_to(self, window: datetime) -> None:
        self.attempt.window_start, self.next_window = window, self.terms.window_after(window)


def request_for(
    job: str,
    terms: Terms,
    scheduled_at: datetime,
    now: datetime,
    starter: Starter = Starter.CALLER,
    idempotency_key: str | None = None,
) -> WindowRequest:
    window = terms.window_at(scheduled_at)
    run = Run(
        id=new_id(now, idempotency_key),
        job=job,
        window_start=window,
        status=RunStatus.RUNNING,
        started_at=now,
        heartbeat_at=None if starter is Starter.TICK else now,
    )
    return WindowRequest(
        attempt=run,
        at=now,
        terms=terms.terms,
        starter=starter,
        next_window=terms.window_after(window),
        backs_off=starter is Starter.TICK,
    )
