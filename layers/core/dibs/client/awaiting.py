"""The client for asyncio."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Mapping
from contextlib import asynccontextmanager
from functools import wraps
from inspect import iscoroutinefunction
from typing import Any, ParamSpec, Self, TypeVar, Unpack

from dibs.client import api, calls, holding
from dibs.client.calls.once import as_current, check_has_run, goes_on
from dibs.client.calls.runs import pinned
from dibs.client.calls.turns import When
from dibs.client.drivers.awaiting import (
    Connections,
    called,
    clean_up,
    complete,
    held,
    iterated,
    raise_put_off_cancel,
    raising_put_off_cancel,
)
from dibs.client.errors import ClaimLost
from dibs.client.steps import Length
from dibs.model.claims import Result
from dibs.model.inboxes import Lease

P = ParamSpec("P")
T = TypeVar("T")

_WATCH_EVERY = 0.1


class AsyncHold(holding.BaseHold):
    """Heartbeats during an `async with` block, and on exit reports how that ended.

    If the claim is lost or cancelled, the task is cancelled, and the block raises `ClaimLost`.
    """

    confirm = called(holding.confirm)
    progress = called(holding.progress)

    async def finish(self, result: Result, error: str | None = None) -> None:
        """Report the result, which frees the claim. Only the first call counts."""
        await clean_up(self, holding.finish(self, result, error))

    @staticmethod
    async def from_webhook(data: Mapping[str, Any]) -> "AsyncHold":
        """Take up the claim of a `deployment.start` or a `job.start`, or raise `ClaimLost`."""
        hold = holding.from_webhook(AsyncClient, data)
        try:
            await hold.confirm()
        except asyncio.CancelledError as error:
            await clean_up(hold, holding.finish_block(hold, error, interrupted=True))
            raise
        return hold

    async def __aenter__(self) -> Self:
        task = asyncio.current_task()
        assert task
        self._task = task
        self._cause: ClaimLost | None = None
        self._helpers = [
            *(asyncio.create_task(complete(self, call)) for call in holding.background(self)),
            asyncio.create_task(self._watch()),
        ]
        return self

    async def __aexit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        for each in self._helpers:
            each.cancel()
        was_cancelled = isinstance(error, asyncio.CancelledError)
        # As with `asyncio.timeout`, a cancel that someone else sent too stays a cancel.
        cause = self._cause if self._cause and not self._task.uncancel() and was_cancelled else None
        interrupted = not cause and (was_cancelled or isinstance(error, KeyboardInterrupt))
        await clean_up(self, holding.finish_block(self, cause or error, interrupted=interrupted))
        if cause:
            raise cause from error

    async def _watch(self) -> None:
        try:
            while not self._is_over:
                self.check()
                await asyncio.sleep(_WATCH_EVERY)
        except ClaimLost as cause:
            self._cause = cause
            self._task.cancel()


class AsyncLeasedInbox(calls.leased.BaseInbox):
    wait = called(calls.leased.wait)
    messages = called(calls.leased.messages)
    expect_none = called(calls.leased.expect_none)
    raw = called(calls.leased.raw)
    attachment = called(calls.leased.attachment)


class AsyncClient(holding.Claimant[AsyncHold], Connections):
    """`Client`, with `await`, `async for` and `async with`."""

    hold_type = AsyncHold

    request = called(api.request)
    fetch = called(api.fetch)

    publish = called(calls.publishes.publish)
    redeploy = called(calls.publishes.redeploy)
    build = held(calls.publishes.build)
    rebuild = held(calls.publishes.rebuild)
    follow = iterated(calls.following.follow)
    wait = called(calls.following.wait)
    outcome = called(calls.following.outcome)
    deployment = called(calls.publishes.deployment)
    deployments = iterated(calls.publishes.deployments)
    app = called(calls.publishes.app)
    apps = iterated(calls.publishes.apps)
    cancel = called(calls.publishes.cancel)
    unpublish = called(calls.publishes.unpublish)
    freeze = called(calls.publishes.freeze)
    unfreeze = called(calls.publishes.unfreeze)

    alert = called(calls.alerts.alert)
    ack = called(calls.alerts.ack)
    resolve = called(calls.alerts.resolve)
    alerts = iterated(calls.alerts.alerts)
    alert_counts = called(calls.alerts.alert_counts)
    alert_detail = called(calls.alerts.alert_detail)
    silence = called(calls.alerts.silence)
    silences = called(calls.alerts.silences)
    end_silence = called(calls.alerts.end_silence)
    test_channels = called(calls.alerts.try_channels)

    run = held(calls.runs.run)
    preview_run = called(calls.runs.preview_run)
    job = called(calls.jobs.job)
    ping_url = called(calls.pings.ping_url)
    jobs = iterated(calls.jobs.jobs)
    runs = iterated(calls.jobs.runs)
    pause_job = called(calls.jobs.pause_job)
    resume_job = called(calls.jobs.resume_job)
    start_job = called(calls.jobs.start_job)
    drop_owed = called(calls.jobs.drop_owed)
    delete_job = called(calls.jobs.delete_job)
    put_workspace = called(calls.jobs.put_workspace)
    workspace = called(calls.jobs.workspace)
    workspaces = iterated(calls.jobs.workspaces)
    delete_workspace = called(calls.jobs.delete_workspace)
    missing_workspaces = called(calls.reconciler.missing_workspaces)
    confirm_missing_workspaces = called(calls.reconciler.confirm_missing_workspaces)

    lock = held(calls.locks.lock)
    lock_status = called(calls.locks.lock_status)
    locks = iterated(calls.locks.locks)
    break_hold = called(calls.locks.break_hold)

    message = called(calls.inboxes.message)
    messages = called(calls.inboxes.messages)
    expect_none = called(calls.inboxes.expect_none)
    download = called(calls.inboxes.download)
    release = called(calls.inboxes.release)
    examine_inbox = called(calls.inboxes.examine_inbox)
    checks = iterated(calls.inboxes.checks)

    events = iterated(calls.events.events)

    create_key = called(calls.keys.create_key)
    keys = iterated(calls.keys.keys)
    revoke_key = called(calls.keys.revoke_key)

    async def lease(
        self, inbox: str = "default", *, duration: Length | None = None, timeout: Length = 0
    ) -> Lease:
        """Lease an address. If the inbox has only one, wait up to `timeout` for a turn."""
        leasing = calls.inboxes.lease(self, inbox, duration=duration, timeout=timeout)
        async with raising_put_off_cancel():
            won = await complete(self, leasing)
            try:
                await raise_put_off_cancel()
            except asyncio.CancelledError:
                await clean_up(self, calls.leased.leave(AsyncLeasedInbox(self, won)))
                raise
            return won

    @asynccontextmanager
    async def inbox(
        self, name: str = "default", *, duration: Length | None = None, timeout: Length = "10m"
    ) -> AsyncIterator[AsyncLeasedInbox]:
        """Hold a lease for the length of a block."""
        inbox = AsyncLeasedInbox(self, await self.lease(name, duration=duration, timeout=timeout))
        try:
            yield inbox
        finally:
            await clean_up(self, calls.leased.leave(inbox))

    def once(
        self, job: str, **when: Unpack[When]
    ) -> Callable[[Callable[P, Awaitable[T]]], Callable[P, Coroutine[Any, Any, T | None]]]:
        """Make a coroutine run once per window, however many hosts await it; the rest get None.

        If the window has failed for good, they get `WindowFailed`.
        """

        def decorate(work: Callable[P, Awaitable[T]]) -> Callable[P, Coroutine[Any, Any, T | None]]:
            if not iscoroutinefunction(work):
                raise TypeError("`AsyncClient.once` takes an `async def` that does not yield.")

            @wraps(work)
            async def guarded(*arguments: P.args, **options: P.kwargs) -> T | None:
                terms = pinned(when)
                result: T | None = None
                while True:
                    async with self.run(job, **terms) as turn:
                        if turn.run:
                            with as_current(turn.run):
                                result = check_has_run(await work(*arguments, **options))
                    if not goes_on(job, terms, turn):
                        return result

            return guarded

        return decorate

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()
