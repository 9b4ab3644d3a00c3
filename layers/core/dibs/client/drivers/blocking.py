"""Drives calls by blocking."""

import os
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from functools import cached_property, wraps
from threading import Lock
from typing import Any, Concatenate, ParamSpec, TypeVar

import httpx2

from dibs.client.drivers import http
from dibs.client.drivers.sockets import Socket
from dibs.client.steps import Answer, Call, Connect, Emit, Listen, Pause, Send, Stream, resume

P = ParamSpec("P")
S = TypeVar("S")
T = TypeVar("T")

_OPENING: dict[int, Lock] = {}


class Connections:
    """A client's kept-alive connections. A forked child opens its own."""

    @cached_property
    def _pools(self) -> dict[int, httpx2.Client]:
        return {}

    def close(self) -> None:
        """Close the connections. The client opens new ones if it is used again."""
        if pool := self._pools.pop(os.getpid(), None):
            pool.close()

    def _pool(self) -> httpx2.Client:
        with _OPENING.setdefault(os.getpid(), Lock()):  # Each new pool reads every CA certificate.
            if os.getpid() not in self._pools:
                self._pools[os.getpid()] = httpx2.Client(**http.OPTIONS)
            return self._pools[os.getpid()]

    def _exchange(self, send: Send) -> Answer:
        pool = self._pool()
        with http.expecting_answer():
            return http.answer_of(pool.request(**http.arguments(send)))


def drive(owner: Any, call: Generator[Any, Any, T]) -> Generator[Any, None, T]:
    """Take the call's steps, and yield what it emits. `owner` is a client, a hold or an inbox."""
    __tracebackhide__ = True
    connections: Connections = getattr(owner, "_api", owner)
    outcome: object = None
    with closing(Socket()) as socket:
        while True:
            try:
                step, outcome = resume(call, outcome), None
            except StopIteration as done:
                result: T = done.value
                return result
            if isinstance(step, Emit):
                yield step.item
                continue
            try:
                if isinstance(step, Pause):
                    time.sleep(step.seconds)
                elif isinstance(step, Connect):
                    socket.connect(connections._pool(), step)
                elif isinstance(step, Listen):
                    outcome = socket.listen(step)
                else:
                    outcome = connections._exchange(step)
            except BaseException as error:
                outcome = error


def complete(owner: object, call: Call[T]) -> T:
    __tracebackhide__ = True
    try:
        next(drive(owner, call))
    except StopIteration as done:
        result: T = done.value
        return result
    raise AssertionError("Only a stream emits.")


def called(call: Callable[Concatenate[S, P], Call[T]]) -> Callable[Concatenate[S, P], T]:
    @wraps(call)
    def method(self: S, /, *arguments: P.args, **options: P.kwargs) -> T:
        __tracebackhide__ = True
        return complete(self, call(self, *arguments, **options))

    return method


def iterated(
    stream: Callable[Concatenate[S, P], Stream[T]],
) -> Callable[Concatenate[S, P], Iterator[T]]:
    @wraps(stream)
    def method(self: S, /, *arguments: P.args, **options: P.kwargs) -> Iterator[T]:
        return drive(self, stream(self, *arguments, **options))

    return method


def held(
    claim: Callable[Concatenate[S, P], Call[tuple[T, Any]]],
) -> Callable[Concatenate[S, P], AbstractContextManager[T]]:
    """For a call that returns what its block is given, and the hold to keep, if it won one."""

    @wraps(claim)
    def method(self: S, /, *arguments: P.args, **options: P.kwargs) -> Iterator[T]:
        given, hold = complete(self, claim(self, *arguments, **options))
        with hold or nullcontext():
            yield given

    return contextmanager(method)
