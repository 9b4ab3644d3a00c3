"""The whole of `dibs.toml`."""

from datetime import timedelta
from typing import Annotated, Self

from msgspec import Meta, field, structs

from dibs.config.channels import MOST_CHANNELS, ConfiguredChannel, Watchdog
from dibs.config.inboxes import MOST_INBOXES, Check, Inbox
from dibs.config.inhibit import MOST_INHIBIT_RULES, InhibitRule
from dibs.config.jobs import E2B, MOST_SCHEDULED, ConfiguredJob
from dibs.config.publishes import Claims, CodeBuildOrchestrator, Orchestrator
from dibs.config.section import Section
from dibs.config.subscribers import MOST_SUBSCRIBERS, Subscriber
from dibs.config.trust import MOST_RULES, TrustRule
from dibs.model.codec import Invalid
from dibs.model.fields import Name


class Config(Section, kw_only=True, dict=True):
    has_default_channels = False
    """Set by `over`. It is no field, so dibs.toml cannot set it."""

    claims: Claims = field(default_factory=Claims)
    orchestrator: Orchestrator | None = None
    channels: Annotated[dict[Name, ConfiguredChannel], Meta(max_length=MOST_CHANNELS)] = {}
    inhibit: Annotated[dict[Name, InhibitRule], Meta(max_length=MOST_INHIBIT_RULES)] = {}
    subscribers: Annotated[dict[Name, Subscriber], Meta(max_length=MOST_SUBSCRIBERS)] = {}
    watchdog: Watchdog | None = None
    sandboxes: E2B | None = None
    jobs: Annotated[dict[Name, ConfiguredJob], Meta(max_length=MOST_SCHEDULED)] = {}
    inboxes: Annotated[dict[Name, Inbox], Meta(max_length=MOST_INBOXES)] = {}
    checks: Annotated[dict[Name, Check], Meta(max_length=MOST_SCHEDULED)] = {}
    trust: Annotated[dict[Name, TrustRule], Meta(max_length=MOST_RULES)] = {}

    def __post_init__(self) -> None:
        is_polled = isinstance(self.orchestrator, CodeBuildOrchestrator)
        if is_polled and self.claims.dead_after < timedelta(minutes=3):
            raise Invalid(
                "claims.dead_after", "must be at least 3m, as CodeBuild is polled each minute"
            )
        for name in self.jobs:
            if name.startswith("dibs."):
                raise Invalid(f"jobs.{name}", "must not start with `dibs.`; rename it")
        for name, check in self.checks.items():
            if check.inbox not in (*self.inboxes, "default"):
                raise Invalid(
                    f"checks.{name}.inbox", f"names no inbox; add [inboxes.{check.inbox}]"
                )

    def over(self, defaults: Self) -> Self:
        """This configuration, with the sections that it leaves out taken from `defaults`."""
        missing = {
            n: getattr(defaults, n) for n in Config.__struct_fields__ if not getattr(self, n)
        }
        merged = structs.replace(self, **missing | {"inboxes": defaults.inboxes | self.inboxes})
        merged.has_default_channels = not self.channels
        return merged
