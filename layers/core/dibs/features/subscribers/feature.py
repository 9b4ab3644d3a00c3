from dibs.claims.events import DeploymentEvent, EventLogged, RunEvent
from dibs.features.subscribers import workers
from dibs.runtime.feature import EffectHandler, Feature

FEATURE = Feature(
    handlers=[
        EffectHandler(DeploymentEvent, workers.send_deployment, workers.give_up),
        EffectHandler(RunEvent, workers.send_run, workers.give_up),
        EffectHandler(EventLogged, workers.send_logged, workers.give_up),
    ]
)
