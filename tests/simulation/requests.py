"""Who sent a request, and who made a write."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True)
class Caller:
    name: str
    """As Dibs should show it."""
    key: str
    lineage: tuple = ()
    """The ids whose revocation should end the key."""
    origin: str | None = None


@dataclass(frozen=True)
class Request:
    caller: Caller
    token: str | None
    """A claim's token, if that was sent in place of the caller's key."""
    method: str
    path: str
    body: dict
    at: datetime

    @property
    def attempt_id(self):
        return next(iter(self.path.split("/")[5:]), None)

    @property
    def does_its_own_work(self):
        return self.path.endswith(("/runs", "/holds")) or self.body.get("built_by") == "caller"


@dataclass(frozen=True)
class Writer:
    request: Request | None
    """None for a worker."""
    at: datetime
    """When its request or its task began."""
