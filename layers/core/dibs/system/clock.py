"""The one source of time. Tests replace it, so that none has to sleep."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextvars import copy_context
from datetime import UTC, datetime, timedelta
from queue import Empty, SimpleQueue
from typing import TypeVar

S = TypeVar("S")
T = TypeVar("T")

CLOCK_SKEW = timedelta(seconds=2)
"""How far apart the clocks of two functions may be."""


class Clock:
    def now(self) -> datetime:
        """UTC to the millisecond, which is what rows store."""
        return datetime.fromtimestamp(time.time_ns() // 1_000_000 / 1000, UTC)

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def polls(self, seconds: float, slowest: float = 0.2) -> Iterator[None]:
        """Yield at once, then at lengthening intervals, and once more when `seconds` are up."""
        deadline = self.now() + timedelta(seconds=seconds)
        pause = 0.05
        yield
        while (left := (deadline - self.now()).total_seconds()) > 0:
            self.sleep(min(pause, left))
            pause = min(pause * 1.5, slowest)
            yield

    def concurrently(self, work: Callable[[S], T], items: Sequence[S], threads: int = 8) -> list[T]:
        """Several at once, for work that waits on the network."""
        if len(items) < 2:
            return list(map(work, items))
        from concurrent.futures import ThreadPoolExecutor  # Most functions never need it.

        with ThreadPoolExecutor(threads) as pool:
            running = [pool.submit(copy_context().run, work, each) for each in items]
        return [each.result() for each in running]

    def within(self, seconds: float, work: Callable[[], T]) -> T:
        """Run `work`, or raise `TimeoutError` and leave it running, so it may yet take effect.

        A socket timeout is no deadline: a server that drips bytes keeps resetting it.
        """
        outcome: SimpleQueue[tuple[T] | Exception] = SimpleQueue()

        def run() -> None:
            try:
                outcome.put((work(),))
            except Exception as error:
                outcome.put(error)

        threading.Thread(target=copy_context().run, args=(run,), daemon=True).start()
        try:
            result = outcome.get(timeout=seconds)
        except Empty:
            raise TimeoutError(f"no answer within {seconds:g} s") from None
        if isinstance(result, Exception):
            raise result
        return result[0]
