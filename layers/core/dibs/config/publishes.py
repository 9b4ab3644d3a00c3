"""The `[claims]` and `[orchestrator]` sections."""

from dibs.config.section import Section, Webhook
from dibs.model.claims import Timing
from dibs.model.codec import Invalid
from dibs.model.durations import Duration


class Claims(Section, kw_only=True):
    heartbeat: Duration = Duration(seconds=30)
    # Ten missed heartbeats: a restart or a network fault passes, and a dead holder is not
    # waited for all afternoon.
    dead_after: Duration = Duration(minutes=5)
    # Long enough for an orchestrator to be redeployed, short enough for a person to still care.
    start_within: Duration = Duration(minutes=5)

    def __post_init__(self) -> None:
        if self.dead_after < 2 * self.heartbeat:
            raise Invalid(
                "dead_after",
                f"must be at least twice `heartbeat` ({self.heartbeat}), "
                "or one late heartbeat would end a healthy holder",
            )

    @property
    def timing(self) -> Timing:
        return Timing(self.heartbeat.total_seconds(), self.dead_after.total_seconds())


class WebhookOrchestrator(Webhook, kw_only=True, tag="webhook"):
    pass


Orchestrator = WebhookOrchestrator
