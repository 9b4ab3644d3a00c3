"""What `once` does around its function, in either client."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from inspect import isasyncgen, isasyncgenfunction, isawaitable, isgenerator, isgeneratorfunction
from typing import TypeVar

from dibs.client.calls.turns import Turn, When, failure_in, may_owe_more
from dibs.client.errors import DibsError, WindowFailed
from dibs.client.holding import H
from dibs.model.jobs import Run

T = TypeVar("T")

_RUNS_LATER = (
    "`once` would record a success before this work had run, since it runs only as it is "
    "iterated or awaited. Use `run(…)` around that, or `AsyncClient.once` for a coroutine."
)
# Not an argument, since Celery and its like check each call against the function's signature.
_CURRENT: ContextVar[Run] = ContextVar("dibs_run")


def current_run() -> Run:
    """The run for which `once` has called this function, with its `window_start` and `fence`."""
    if run := _CURRENT.get(None):
        return run
    raise DibsError(
        "`current_run()` works only inside a function that `once` has called. "
        "Call it there, and pass the run to any other thread."
    )


@contextmanager
def as_current(run: Run) -> Iterator[None]:
    token = _CURRENT.set(run)
    try:
        yield
    finally:
        _CURRENT.reset(token)


def goes_on(job: str, when: When, turn: Turn[H]) -> bool:
    """Whether to claim another window. A skip that is no success is raised."""
    if turn.skipped and (failure := failure_in(job, when, turn.skipped)):
        raise WindowFailed(failure, turn.skipped.window_start, turn.skipped.window_status)
    return may_owe_more(when, turn)


def check_runs_when_called(work: Callable[..., object], *, is_lazy: bool = False) -> None:
    if is_lazy or isgeneratorfunction(work) or isasyncgenfunction(work):
        raise TypeError(_RUNS_LATER)


def check_has_run(result: T) -> T:
    """For work that only returns a generator or a coroutine, which its signature does not show."""
    if isgenerator(result) or isasyncgen(result) or isawaitable(result):
        raise TypeError(_RUNS_LATER)
    return result
