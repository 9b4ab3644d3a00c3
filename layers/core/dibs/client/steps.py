"""What a call can ask of whoever drives it, and how a call tells the time."""

import math
import time
from collections.abc import Generator, Mapping
from datetime import timedelta
from typing import Any, Generic, NamedTuple, TypeVar

from msgspec import Struct

from dibs.client.errors import DibsError
from dibs.model.durations import Duration

T = TypeVar("T")
Length = str | float | timedelta
"""A duration: seconds, a `timedelta`, or a string such as "5m"."""


class Send(Struct, frozen=True):
    """Make one request. The call is sent an `Answer`, or has `NoAnswer` thrown into it."""

    method: str
    url: str
    headers: Mapping[str, str]
    body: bytes | None
    timeout: float

    def __repr__(self) -> str:
        return f"Send({self.method})"  # The rest has secrets in it.


class Pause(Struct, frozen=True):
    seconds: float


class Connect(Struct, frozen=True):
    """Open the call's socket, in place of any that it has, or have `NoAnswer` thrown into it."""

    url: str
    timeout: float

    def __repr__(self) -> str:
        return "Connect()"  # The URL has a ticket in it.


class Listen(Struct, frozen=True):
    """Wait on the socket, for at most this long. The call is sent whether a hint came.

    If the socket has dropped, `NoAnswer` is thrown into it.
    """

    seconds: float


class Emit(Struct, Generic[T], frozen=True):
    """Hand one item to the user, who is iterating."""

    item: T


class Answer(NamedTuple):
    status: int
    body: bytes
    headers: Mapping[str, str]
    content: Any = None
    """The body of a success, as `request` decoded it."""


class NoAnswer(Exception):
    pass


Step = Send | Pause | Connect | Listen
Call = Generator[Step, Any, T]
Stream = Generator[Step | Emit[T], Any, None]


def resume(call: Generator[T, Any, Any], outcome: object) -> T:
    """Give a call its last step's outcome. Even an interrupt goes in, so that it can clean up."""
    return call.throw(outcome) if isinstance(outcome, BaseException) else call.send(outcome)


class Timer:
    """Counts from when it is made. The monotonic clock stops in system sleep, so both are read."""

    def __init__(self, limit: Length | None = None) -> None:
        self._monotonic, self._wall = time.monotonic(), time.time()
        self._limit = math.inf if limit is None else _seconds(limit)

    @property
    def elapsed(self) -> float:
        return max(time.monotonic() - self._monotonic, time.time() - self._wall)

    @property
    def left(self) -> float:
        return max(0, self._limit - self.elapsed)


def _seconds(length: Length) -> float:
    if isinstance(length, int | float):
        return length
    try:
        return Duration.parse(length).total_seconds() if length else 0
    except ValueError as error:
        raise DibsError(f"`{length}` {error}.") from None
