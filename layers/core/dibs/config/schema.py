"""The whole of `dibs.toml`."""

from typing import Self

from msgspec import field, structs

from dibs.config.publishes import Claims, Orchestrator
from dibs.config.section import Section


class Config(Section, kw_only=True):
    claims: Claims = field(default_factory=Claims)
    orchestrator: Orchestrator | None = None

    def over(self, defaults: Self) -> Self:
        """This configuration, with the sections that it leaves out taken from `defaults`."""
        missing = [name for name in self.__struct_fields__ if not getattr(self, name)]
        return structs.replace(self, **{name: getattr(defaults, name) for name in missing})
