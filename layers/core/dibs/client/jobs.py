"""Jobs and workspaces."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import wraps
from inspect import iscoroutinefunction
from typing import ParamSpec, TypedDict, TypeVar, Unpack

from msgspec import Struct

from dibs.client.errors import Refused
from dibs.client.hold import Hold
from dibs.client.transport import Length, Transport, fresh_key, path_to
from dibs.model.codec import decode, narrowed
from dibs.model.fields import Page
from dibs.model.jobs import HeldRun, JobView, Run
from dibs.model.problems import Code, Problem
from dibs.model.workspaces import Workspace

P = ParamSpec("P")
T = TypeVar("T")


class When(TypedDict, total=False):
    """A job's terms. It needs `every` or `cron`."""

    every: Length | None
    cron: str | None
    tz: str | None
    idempotent: bool
    retries: int
    grace: Length | None


class Turn(Struct):
    run: Run | None = None
    """The run, if this caller is the one to do it."""
    hold: Hold | None = None
    skipped: Problem | None = None
    """Otherwise, why not."""


class Jobs(Transport):
    @contextmanager
    def run(
        self, job: str, *, scheduled_at: datetime | None = None, **when: Unpack[When]
    ) -> Iterator[Turn]:
        """Claim the current window of a job, and heartbeat until the block ends.

        with client.run("meter", every="2m") as turn:
            if turn.run:
                bill(turn.run.window_start)
        """
        asked_at = time.monotonic()
        # Fixed here, so that a retry cannot slide into the next window.
        body = {**when, "scheduled_at": scheduled_at or datetime.now(UTC)}
        try:
            path = path_to("jobs", job, "runs")
            held = decode(self.request("POST", path, body, idempotency_key=fresh_key())[1], HeldRun)
        except Refused as refusal:
            if refusal.code not in (Code.ALREADY_RAN, Code.RUN_IN_PROGRESS):
                raise
            turn = Turn(skipped=refusal.problem)
        else:
            hold = Hold(self, f"{path}/{held.id}", held.token, held.timing, asked_at)
            hold.is_claimed = not held.fail_open
            turn = Turn(narrowed(held, Run), hold)
        if turn.hold is None:
            yield turn
            return
        with turn.hold:
            yield turn
        if turn.hold.answer:
            turn.run = decode(turn.hold.answer, Run)

    def once(
        self, job: str, **when: Unpack[When]
    ) -> Callable[[Callable[P, T]], Callable[P, T | None]]:
        """Make a function run once per window, however many hosts call it; the rest get None."""

        def decorate(work: Callable[P, T]) -> Callable[P, T | None]:
            if iscoroutinefunction(work):
                raise TypeError(
                    "`once` cannot await. Use `with client.run(…)` inside the function."
                )

            @wraps(work)
            def guarded(*arguments: P.args, **options: P.kwargs) -> T | None:
                with self.run(job, **when) as turn:
                    return work(*arguments, **options) if turn.run else None

            return guarded

        return decorate

    def jobs(self) -> Iterator[JobView]:
        return self._list(path_to("jobs"), Page[JobView])

    def runs(self, job: str) -> Iterator[Run]:
        return self._list(path_to("jobs", job, "runs"), Page[Run])

    def delete_job(self, job: str) -> None:
        self.request("DELETE", path_to("jobs", job))

    def put_workspace(self, workspace_id: str, sandbox_id: str, state: str) -> Workspace:
        body = {"sandbox_id": sandbox_id, "state": state}
        return decode(self.request("PUT", path_to("workspaces", workspace_id), body)[1], Workspace)

    def workspace(self, workspace_id: str) -> Workspace:
        return self._get(path_to("workspaces", workspace_id), Workspace)

    def workspaces(self) -> Iterator[Workspace]:
        return self._list(path_to("workspaces"), Page[Workspace])

    def delete_workspace(self, workspace_id: str) -> None:
        self.request("DELETE", path_to("workspaces", workspace_id))
