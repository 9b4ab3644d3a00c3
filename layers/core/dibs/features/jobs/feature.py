from datetime import timedelta

from dibs.features.jobs import ping_routes, routes, workers
from dibs.features.jobs.effects import CatchUp, StartJob, StartUnclaimed
from dibs.features.jobs.reruns import LateRunRow
from dibs.features.jobs.rows import JobRow
from dibs.runtime.feature import EffectHandler, Feature

FEATURE = Feature(
    routes=[*routes.router, *ping_routes.router],
    rows=[JobRow, LateRunRow],
    handlers=[
        EffectHandler(StartJob, workers.start, workers.SCHEDULER.fail),
        EffectHandler(StartUnclaimed, workers.start_unclaimed, patience=timedelta(minutes=5)),
        EffectHandler(CatchUp, workers.catch_up),
    ],
    sweeps={JobRow: workers.SCHEDULER.sweep},
    ticks=[workers.tick],
)
