"""Everything outside the process that a use case may touch."""

from dataclasses import dataclass
from typing import Protocol

from dibs.aws import Aws
from dibs.claims.table import Table
from dibs.clock import Clock
from dibs.model.effects import Effect
from dibs.settings import Settings


class Outbox(Protocol):
    def send(self, effect: Effect) -> None: ...

    def postpone(self, effect: Effect, receipt_handle: str, seconds: float) -> None: ...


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
