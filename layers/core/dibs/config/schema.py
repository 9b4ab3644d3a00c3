"""The whole of `dibs.toml`."""

from typing import Annotated, Self

from msgspec import Meta, field, structs

from dibs.config.channels import MOST_CHANNELS, Channel, Watchdog
from dibs.config.jobs import E2B, MOST_SCHEDULED, Scheduled
from dibs.config.publishes import Claims, Orchestrator
from dibs.config.section import Section
from dibs.model.fields import Name


class Config(Section, kw_only=True):
    claims: Claims = field(default_factory=Claims)
    orchestrator: Orchestrator | None = None
    channels: Annotated[dict[Name, Channel], Meta(max_length=MOST_CHANNELS)] = {}
    watchdog: Watchdog | None = None
    sandboxes: E2B | None = None
    jobs: Annotated[dict[Name, Scheduled], Meta(max_length=MOST_SCHEDULED)] = {}

    def over(self, defaults: Self) -> Self:
        """This configuration, with the sections that it leaves out taken from `defaults`."""
        missing = [name for name in self.__struct_fields__ if not getattr(self, name)]
        return structs.replace(self, **{name: getattr(defaults, name) for name in missing})
