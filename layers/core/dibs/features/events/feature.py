from dibs.features.events import routes, workers
from dibs.features.events.rows import EventRow
from dibs.model.effects import LogEvent
from dibs.runtime.feature import EffectHandler, Feature

FEATURE = Feature(
    routes=routes.router,
    rows=[EventRow],
    handlers=[EffectHandler(LogEvent, workers.log_event)],
    ticks=[workers.tick],
)
