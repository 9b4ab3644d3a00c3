"""Effects: the work that follows from a decision, as it travels through the queues."""

from datetime import datetime
from enum import StrEnum

from msgspec import Struct

from dibs.model.alerts import Severity


class Lane(StrEnum):
    """The queues. They are separate so that a flood in one delays neither of the others."""

    WORK = "work"
    URGENT = "urgent"
    ALERTS = "alerts"


class Effect(Struct, kw_only=True, tag=True):
    """The class's name and its fields are a stored format: see docs/architecture.md."""

    id: str
    """The same whenever this effect is derived again, so that receivers can drop repeats."""
    format: int = 1

    @property
    def lane(self) -> Lane:
        return Lane.WORK

    @property
    def group(self) -> str:
        """Effects of one group are performed in order, and wait for no other group."""
        raise NotImplementedError

    def describe(self) -> str:
        """Completes the sentence "Dibs could not …"."""
        raise NotImplementedError


class OwnAlert(Effect, kw_only=True):
    """Raises one of Dibs's own alerts or, with no title, resolves it. Any use may return this."""

    key: str
    at: datetime
    severity: Severity = Severity.P2
    title: str | None = None
    body: str | None = None

    @property
    def lane(self) -> Lane:
        return Lane.ALERTS

    @property
    def group(self) -> str:
        return f"own-alert {self.key}"

    def describe(self) -> str:
        return f"update its alert {self.key}"


class DeliveryFailed(Exception):
    """A destination did not take an effect. The message completes "… because it …"."""

    def __init__(
        self, cause: str, *, permanent: bool = False, retry_after: float = 0, said: str = ""
    ) -> None:
        super().__init__(cause)
        self.permanent = permanent
        self.retry_after = retry_after
        self.said = said
        """The destination's own words. They may quote a secret, so only an admin sees them."""
