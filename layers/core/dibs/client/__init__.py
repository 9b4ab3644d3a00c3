"""A typed client for the Dibs API. It imports no AWS library.

Each call is written once, in `calls`, as a generator of steps that does no I/O. `Client` takes
those steps by blocking, and `AsyncClient` by awaiting.
"""

from dibs.client.blocking import Client, Hold
from dibs.client.calls.once import current_run
from dibs.client.errors import (
    ClaimLost,
    DibsError,
    NoMail,
    Refused,
    UnexpectedMail,
    Unreachable,
    WindowFailed,
)

__all__ = [
    "ClaimLost",
    "Client",
    "DibsError",
    "Hold",
    "NoMail",
    "Refused",
    "UnexpectedMail",
    "Unreachable",
    "WindowFailed",
    "current_run",
]
