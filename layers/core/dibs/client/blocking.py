"""The client for code that blocks."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import wraps
from inspect import iscoroutinefunction
from typing import Any, ParamSpec, Self, TypeVar, Unpack

from dibs.client import api, calls, holding
from dibs.client.calls.once import as_current, check_has_run, check_runs_when_called, goes_on
from dibs.client.calls.runs import pinned
from dibs.client.calls.turns import When
from dibs.client.drivers.blocking import Connections, called, complete, held, iterated
from dibs.client.steps import Length

P = ParamSpec("P")
T = TypeVar("T")


class Hold(holding.BaseHold):
    """A context manager that heartbeats, and on exit reports how its block ended.

    Python cannot interrupt a block, so long work should call `check` between its steps.
    """

    confirm = called(holding.confirm)
    progress = called(holding.progress)
    finish = called(holding.finish)

    @staticmethod
    def from_webhook(data: Mapping[str, Any]) -> "Hold":
        """Take up the claim of a `deployment.start` or a `job.start`, or raise `ClaimLost`."""
        hold = holding.from_webhook(Client, data)
        hold.confirm()
        return hold

    def __enter__(self) -> Self:
        for call in holding.background(self):
            threading.Thread(target=complete, args=(self, call), daemon=True).start()
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        interrupted = isinstance(error, KeyboardInterrupt)
        complete(self, holding.finish_block(self, error, interrupted=interrupted))


class LeasedInbox(calls.leased.BaseInbox):
    wait = called(calls.leased.wait)
    messages = called(calls.leased.messages)
    expect_none = called(calls.leased.expect_none)
    raw = called(calls.leased.raw)
    attachment = called(calls.leased.attachment)


class Client(holding.Claimant[Hold], Connections):
    """`Client()` reads `DIBS_URL` and `DIBS_API_KEY`. Threads may share one.

    Losing a claim to another caller is a result. A request that Dibs rejects raises `Refused`,
    and one that it does not answer, after resends that are safe, raises `Unreachable`.
    """

    hold_type = Hold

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

    lease = called(calls.inboxes.lease)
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

    @contextmanager
    def inbox(
        self, name: str = "default", *, duration: Length | None = None, timeout: Length = "10m"
    ) -> Iterator[LeasedInbox]:
        """Hold a lease for the length of a block.

        with client.inbox() as inbox:
            sign_up(inbox.address)
            link = inbox.wait(subject="Confirm").link("Confirm")
        """
        inbox = LeasedInbox(self, self.lease(name, duration=duration, timeout=timeout))
        try:
            yield inbox
        finally:
            complete(self, calls.leased.leave(inbox))

    def once(
        self, job: str, **when: Unpack[When]
    ) -> Callable[[Callable[P, T]], Callable[P, T | None]]:
        """Make a function run once per window, however many hosts call it; the rest get None.

        If the window has failed for good, they get `WindowFailed`.
        """

        def decorate(work: Callable[P, T]) -> Callable[P, T | None]:
            check_runs_when_called(work, is_lazy=iscoroutinefunction(work))

            @wraps(work)
            def guarded(*arguments: P.args, **options: P.kwargs) -> T | None:
                terms, result = pinned(when), None
                while True:
                    with self.run(job, **terms) as turn:
                        if turn.run:
                            with as_current(turn.run):
                                result = check_has_run(work(*arguments, **options))
                    if not goes_on(job, terms, turn):
                        return result

            return guarded

        return decorate

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
