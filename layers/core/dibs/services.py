"""Everything outside the process that a use case may touch."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

from dibs.aws import Aws
from dibs.claims.table import Table
from dibs.clock import Clock
from dibs.model.effects import Effect
from dibs.model.problems import StoreUnreachable
from dibs.settings import Settings

T = TypeVar("T")

TABLE_DEADLINE = 1.5
"""The seconds for which work that can go on without the table waits for it."""


class Outbox(Protocol):
    def send(self, effect: Effect) -> None: ...

    def postpone(self, effect: Effect, receipt_handle: str, seconds: float) -> None: ...


@dataclass(frozen=True)
class MailReceiving:
    """The optional part of the stack that takes mail from SES. Empty where it is left out."""

    domain: str = ""
    bucket: str = ""
    rule_set: str = ""

    def takes(self, domain: str) -> bool:
        return self.domain in (domain, "*")


@dataclass(frozen=True)
class Services:
    table: Table
    outbox: Outbox
    settings: Settings
    clock: Clock
    aws: Aws
    url: str
    """Where holders reach the API."""
    longest_wait: float
    """The most seconds for which `?wait=` holds a request."""
    mail: MailReceiving = MailReceiving()
    _kept: dict[type, Any] = field(default_factory=dict)

    def kept(self, kind: type[T]) -> T:
        """This process's one instance of `kind`, which outlives a request."""
        if kind not in self._kept:
            self._kept.setdefault(kind, kind())
        instance: T = self._kept[kind]
        return instance

    def promptly(self, work: Callable[[], T]) -> T:
        """Use the table, or raise `StoreUnreachable` by the deadline. The work may still land."""
        try:
            return self.clock.within(TABLE_DEADLINE, work)
        except TimeoutError as error:
            raise StoreUnreachable(f"The table gave {error}") from None
