"""What the checks of one run share."""

import os
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from math import inf
from threading import Event, Semaphore
from typing import TypeVar

from dibs.client.blocking import Client
from dibs.client.errors import Refused
from dibs.model.problems import Code, Problem
from dibs.model.verify import KEY_PREFIX, NAME_PREFIX

T = TypeVar("T")

RACERS = 3
# A new account runs 10 functions at once. More racers would be throttled, and starve real callers.
_BUSY_CHECKS = 2
_POLL = 0.5
_BROKEN_PROMISE = "A fault in Dibs, or a proxy that caches or repeats requests. Read the logs."


class Failed(Exception):
    def __init__(self, seen: str, cause: str = _BROKEN_PROMISE) -> None:
        self.seen, self.cause = seen, cause


class Skipped(Exception):
    """The message says why the check could prove nothing."""


class Trial:
    """Its names are new, so that it meets neither another run nor what a killed one left."""

    def __init__(self, client: Client, timeout: float) -> None:
        self.client, self.timeout = client, timeout
        self.stopped, self.turns = Event(), Semaphore(_BUSY_CHECKS)
        self._id = os.urandom(6).hex()

    def name(self, what: str) -> str:
        return f"{NAME_PREFIX}{self._id}.{what}"

    def key(self, what: str) -> str:
        return f"{KEY_PREFIX}{self._id}/{what}"

    def post(self, kind: type[T], path: str, body: Mapping[str, object]) -> T:
        return self.client.fetch(kind, "POST", path, body)

    def wait_for(self, look: Callable[[], T | None], at_most: float = inf) -> T | None:
        """What `look` finds, or None once the time is up. Others have its turn in each pause."""
        deadline = time.monotonic() + min(self.timeout, at_most)
        while not (found := look()) and time.monotonic() < deadline:
            self.turns.release()
            self.stopped.wait(_POLL)
            self.turns.acquire()
            self.skip_if_stopped()
        return found

    def skip_if_stopped(self) -> None:
        if self.stopped.is_set():
            raise Skipped("It was interrupted.")


def race(call: Callable[[], T]) -> list[T]:
    with ThreadPoolExecutor(RACERS) as threads:
        return list(threads.map(lambda _: call(), range(RACERS)))


def or_refusal(code: Code, call: Callable[[], T]) -> T | Problem:
    try:
        return call()
    except Refused as refusal:
        if refusal.code != code:
            raise
        return refusal.problem


def expect(holds: object, otherwise: str) -> None:
    if not holds:
        raise Failed(otherwise)
