"""Once a minute: each feature's ticks, then every row that has fallen due."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from functools import partial

from dibs.runtime.feature import Feature, row_type_of
from dibs.runtime.services import Services
from dibs.system.telemetry import correlation_id, log_fault, record

Step = Callable[[], None]
Mapper = Callable[[Callable[[Step], bool], Sequence[Step]], Iterable[bool]]
"""`map`, or that of a pool of threads."""


class SweepIncomplete(Exception):
    pass


def sweep(
    services: Services, features: Sequence[Feature], scheduled_at: datetime, each: Mapper = map
) -> int:
    """Safe to run twice at once, since conditional writes decide. Returns the rows seen."""
    name = f"sweep-{scheduled_at:%Y%m%dT%H%M%SZ}"
    correlation_id.set(name)
    ticks = [
        partial(tick, services, scheduled_at) for feature in features for tick in feature.ticks
    ]
    ticked = list(each(partial(_survives, name), ticks))
    visited = list(each(partial(_survives, name), list(_visits(services, features))))
    record("sweep.due_rows", len(visited))
    if failures := (ticked + visited).count(False):
        raise SweepIncomplete(f"{failures} steps failed; the next sweep tries again")
    return len(visited)


def _visits(services: Services, features: Sequence[Feature]) -> Iterator[Step]:
    sweeps = {row: each for feature in features for row, each in feature.sweeps.items()}

    def visit(pk: str, sk: str) -> None:
        row = services.table.read(row_type_of(features, pk)(pk, sk))
        if row.due_at and row.due_at <= services.clock.now():
            sweeps[type(row)](services, row)

    return (partial(visit, *key) for key in services.table.due(services.clock.now()))


def _survives(sweep_name: str, step: Step) -> bool:
    """One bad row must not keep the sweep from the others."""
    correlation_id.set(sweep_name)
    try:
        step()
    except Exception:
        log_fault("sweep step failed")
        record("worker.failed", worker="sweep")
        return False
    return True
