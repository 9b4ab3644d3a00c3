"""Everything outside the process that a feature may use."""

from collections.abc import Callable
from typing import Any, Protocol, TypeVar

from msgspec import Struct

from dibs.model.effects import Effect
from dibs.model.problems import StoreUnreachable
from dibs.runtime.settings import Settings
from dibs.store.table import Table
from dibs.system.aws import Aws
from dibs.system.clock import Clock

T = TypeVar("T")

TABLE_DEADLINE = 1.5
"""The seconds for which work that can go on without the table waits for it."""


class Outbox(Protocol):
    def send(self, effect: Effect) -> None: ...

    def postpone(self, effect: Effect, receipt_handle: str, seconds: float) -> None: ...


class MailReceiving(Struct, frozen=True):
    """The optional part of the stack that takes mail from SES. Empty where it is left out."""

    domain: str = ""
    bucket: str = ""
    rule_set: str = ""

    def takes(self, domain: str) -> bool:
        return self.domain in (domain, "*")


class Services(Struct, frozen=True):
    table: Table
    outbox: Outbox
    settings: Settings
    clock: Clock
    aws: Aws
    url: str
    """Where holders reach the API."""
    topic_arn: str
    """The stack's SNS topic."""
    longest_wait: float
    """The most seconds for which `?wait=` holds a request."""
    most_held: int | None = None
    """How many it may hold at once. None where reserved concurrency is the limit."""
    mail: MailReceiving = MailReceiving()
    socket_url: str = ""
    """Where waiters open their sockets. If it is empty, they poll."""
    _per_process: dict[type, Any] = {}

    def per_process(self, kind: type[T]) -> T:
        """This process's one instance of `kind`, which outlives a request."""
        if kind not in self._per_process:
            self._per_process.setdefault(kind, kind())
        instance: T = self._per_process[kind]
        return instance

    def with_table_deadline(self, work: Callable[[], T]) -> T:
        """Use the table, or raise `StoreUnreachable` by the deadline. The work may still land."""
        try:
            return self.clock.within(TABLE_DEADLINE, work)
        except TimeoutError as error:
            raise StoreUnreachable(f"The table gave {error}") from None
