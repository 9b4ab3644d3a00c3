"""What `dibs` does with the signals that ask it to stop."""

import signal
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager

_STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
# Time for a request that gets no answer, and for another try.
_PUT_OFF_FOR = 10

DOUBT = signal.SIGURG
"""An inner command exited 0 after being stopped. Ignored by default, so a stale pid is safe."""


def unwind_on_signals() -> None:
    """Treat every ending signal as Ctrl-C, so that what was taken is given back."""
    is_unwinding = False

    def unwind(number: int, _frame: object) -> None:
        nonlocal is_unwinding
        # One stop can bring several signals, as from both systemd and an outer `dibs`.
        if number == signal.SIGINT or not is_unwinding:
            is_unwinding = True
            raise KeyboardInterrupt(number)

    for number in _heeded():
        signal.signal(number, unwind)


def noting_signals(received: list[int]) -> AbstractContextManager[None]:
    return _handling(_heeded(), received.append)


@contextmanager
def noting_doubts() -> Iterator[list[int]]:
    received: list[int] = []
    with _handling([DOUBT], received.append):
        yield received


@contextmanager
def putting_off_signals(received: list[int]) -> Iterator[None]:
    """A signal interrupts the block only if that is still running some seconds later."""
    earlier = len(received)

    def put_off(number: int) -> None:
        received.append(number)
        if len(received) == earlier + 1:
            signal.alarm(_PUT_OFF_FOR)

    def interrupt(_number: int) -> None:
        raise KeyboardInterrupt(received[-1])

    with _handling([signal.SIGALRM], interrupt):
        try:
            with _handling(_heeded(), put_off):
                yield
        finally:
            signal.alarm(0)


@contextmanager
def _handling(numbers: Iterable[int], handle: Callable[[int], None]) -> Iterator[None]:
    previous = {each: signal.signal(each, lambda number, _: handle(number)) for each in numbers}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def _heeded() -> list[signal.Signals]:
    """Under nohup, a hang-up stays ignored."""
    ignores_hangup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    return [number for number in _STOPS if not (number == signal.SIGHUP and ignores_hangup)]
