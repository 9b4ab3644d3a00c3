"""Dibs makes things happen once. This is its Python client; the service lives beside it."""

import gc
import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dibs.client import (
        ClaimLost,
        Client,
        DibsError,
        Hold,
        NoMail,
        Refused,
        UnexpectedMail,
        Unreachable,
        WindowFailed,
        current_run,
    )
    from dibs.client.awaiting import AsyncClient, AsyncHold

__version__ = "0.2.0"
__all__ = [
    "AsyncClient",
    "AsyncHold",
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

if "DIBS_TABLE" in os.environ:
    # In one of the stack's functions. Garbage collection during imports only slows a cold start.
    gc.set_threshold(100_000)


def __getattr__(name: str) -> Any:
    # Lazy, because the Lambda layer ships this package without its client, and asyncio is slow
    # to import.
    if name in __all__:
        module = "dibs.client.awaiting" if name.startswith("Async") else "dibs.client"
        return getattr(import_module(module), name)
    raise AttributeError(f"module 'dibs' has no attribute {name!r}")
