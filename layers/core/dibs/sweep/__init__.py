"""Once a minute: each use's tick, then every row that has fallen due. It knows no use."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from functools import partial

from dibs.outbox.use import Use, watcher_for
from dibs.services import Services
from dibs.telemetry import correlation_id, log_fault, record


class SweepIncomplete(Exception):
    pass


def sweep(services: Services, uses: Sequence[Use], scheduled_at: datetime) -> int:
    """Safe to run twice at once, since conditional writes decide. Returns the rows seen."""
    correlation_id.set(f"sweep-{scheduled_at:%Y%m%dT%H%M%SZ}")
    ticks = [partial(tick, services, scheduled_at) for use in uses for tick in use.ticks]
    outcomes = [_survives(tick) for tick in ticks]
    outcomes += [_survives(visit) for visit in _visits(services, uses)]
    record("sweep.due_rows", len(outcomes) - len(ticks))
    if not all(outcomes):
        raise SweepIncomplete(f"{outcomes.count(False)} steps failed; the next sweep tries again")
    return len(outcomes) - len(ticks)


def _visits(services: Services, uses: Sequence[Use]) -> Iterator[Callable[[], None]]:
    def visit(pk: str, sk: str) -> None:
        watcher = watcher_for(uses, pk)
        row = services.table.read(watcher.row(pk, sk))
        if watcher.sweep and row.due_at and row.due_at <= services.clock.now():
            watcher.sweep(services, row)

    return (partial(visit, *key) for key in services.table.due(services.clock.now()))


def _survives(step: Callable[[], None]) -> bool:
    """One bad row must not keep the sweep from the others."""
    try:
        step()
    except Exception:
        log_fault("sweep step failed")
        record("worker.failed", worker="sweep")
        return False
    return True
