"""Drives calls by awaiting, on asyncio."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine, Generator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from functools import cached_property, wraps
from typing import Any, Concatenate, ParamSpec, TypeVar
from weakref import WeakKeyDictionary

import httpx2

from dibs.client.drivers import http
from dibs.client.drivers.sockets import AsyncSocket
from dibs.client.errors import DibsError
from dibs.client.steps import Answer, Call, Connect, Emit, Listen, Pause, Send, Stream, resume

P = ParamSpec("P")
S = TypeVar("S")
T = TypeVar("T")


def _running_loop() -> asyncio.AbstractEventLoop:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        raise DibsError(
            "`AsyncClient` and `dibs_async_inbox` work only on asyncio, which is not running. "
            "Choose anyio's asyncio backend, or under trio use `Client` or `dibs_inbox`."
        ) from None


class Connections:
    """A client's kept-alive connections. Each event loop has its own."""

    @cached_property
    def _pools(self) -> WeakKeyDictionary[object, httpx2.AsyncClient]:
        return WeakKeyDictionary()

    async def aclose(self) -> None:
        """Close the connections. The client opens new ones if it is used again."""
        if pool := self._pools.pop(_running_loop(), None):
            await pool.aclose()

    def _pool(self) -> httpx2.AsyncClient:
        loop = _running_loop()
        if loop not in self._pools:
            self._pools[loop] = httpx2.AsyncClient(**http.OPTIONS)
        return self._pools[loop]

    async def _exchange(self, send: Send) -> Answer:
        pool = self._pool()
        with http.expecting_answer():
            return http.answer_of(await pool.request(**http.arguments(send)))


@asynccontextmanager
async def _call_socket() -> AsyncIterator[AsyncSocket]:
    __tracebackhide__ = True
    socket = AsyncSocket()
    try:
        yield socket
    finally:
        if socket.was_used:  # The call may have won a claim, which a cancel here would strand.
            await despite_cancel(socket.close())


async def advance(
    owner: Any, call: Generator[Any, Any, Any], socket: AsyncSocket
) -> Emit[Any] | StopIteration:
    """Take the call's steps until it emits or returns. `owner` is a client, a hold or an inbox."""
    __tracebackhide__ = True
    connections: Connections = getattr(owner, "_api", owner)
    outcome: object = None
    while True:
        try:
            step, outcome = resume(call, outcome), None
        except StopIteration as done:
            return done
        if isinstance(step, Emit):
            return step
        try:
            if isinstance(step, Pause):
                await asyncio.sleep(step.seconds)
            elif isinstance(step, Connect):
                await socket.connect(connections._pool(), step)
            elif isinstance(step, Listen):
                outcome = await socket.listen(step)
            elif step.method == "GET":
                outcome = await connections._exchange(step)
            else:  # It may win a claim, which could not be given back without the answer.
                outcome = await despite_cancel(connections._exchange(step))
        except (Exception, asyncio.CancelledError) as error:
            outcome = error


async def complete(owner: object, call: Call[T]) -> T:
    __tracebackhide__ = True
    async with _call_socket() as socket:
        done = await advance(owner, call, socket)
    assert isinstance(done, StopIteration), "Only a stream emits."
    result: T = done.value
    return result


async def despite_cancel(work: Coroutine[Any, Any, T]) -> T:
    """Finish `work` even if this task is cancelled meanwhile, and put the cancel off.

    The next await raises it, and that must not be the user's: see `raising_put_off_cancel`.
    """
    task, current = asyncio.ensure_future(work), asyncio.current_task()
    was_cancelled = False
    while not task.done():
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError:
            was_cancelled = True
    if was_cancelled and current:
        current.uncancel()
        current.cancel()
    return task.result()


async def raise_put_off_cancel() -> None:
    if (task := asyncio.current_task()) and task.cancelling():
        await asyncio.sleep(0)


@asynccontextmanager
async def raising_put_off_cancel() -> AsyncIterator[None]:
    """Goes around all that users await, so that no cancel is left over for their next await."""
    __tracebackhide__ = True
    _running_loop()
    try:
        yield
    except Exception:
        await raise_put_off_cancel()
        raise
    await raise_put_off_cancel()


async def clean_up(owner: object, call: Call[None]) -> None:
    """Give a claim back, with every resend that takes. A cancel meanwhile is raised afterwards."""
    async with raising_put_off_cancel():
        await despite_cancel(complete(owner, call))


def called(
    call: Callable[Concatenate[S, P], Call[T]],
) -> Callable[Concatenate[S, P], Coroutine[Any, Any, T]]:
    @wraps(call)
    async def method(self: S, /, *arguments: P.args, **options: P.kwargs) -> T:
        __tracebackhide__ = True
        async with raising_put_off_cancel():
            return await complete(self, call(self, *arguments, **options))

    return method


def iterated(
    stream: Callable[Concatenate[S, P], Stream[T]],
) -> Callable[Concatenate[S, P], AsyncIterator[T]]:
    @wraps(stream)
    async def method(self: S, /, *arguments: P.args, **options: P.kwargs) -> AsyncIterator[T]:
        steps = stream(self, *arguments, **options)
        async with _call_socket() as socket:
            while True:
                async with raising_put_off_cancel():
                    step = await advance(self, steps, socket)
                if not isinstance(step, Emit):
                    break
                yield step.item
        await raise_put_off_cancel()

    return method


def held(
    claim: Callable[Concatenate[S, P], Call[tuple[T, Any]]],
) -> Callable[Concatenate[S, P], AbstractAsyncContextManager[T]]:
    """For a call that returns what its block is given, and the hold to keep, if it won one."""

    @wraps(claim)
    async def method(self: S, /, *arguments: P.args, **options: P.kwargs) -> AsyncIterator[T]:
        async with raising_put_off_cancel():
            given, hold = await complete(self, claim(self, *arguments, **options))
            async with hold or nullcontext():
                await raise_put_off_cancel()  # In the block, whose exit gives the claim back.
                yield given

    return asynccontextmanager(method)
