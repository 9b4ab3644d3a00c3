"""Starts a command under a guard, and talks to that guard."""

import os
import subprocess
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from select import select

from dibs.cli.descendants import Descendants
from dibs.cli.guard import ORDERS, REPORT, Orders, Report, serve
from dibs.cli.process_table import LAST_RESORT

# If `dibs` and the guard are killed together, by their name, this still kills the command's group.
_LAST_RESORT = (
    'trap "" INT TERM HUP; read -r group && { read -r _ || kill -s KILL -- "-$group"; }; read -r _'
)


class Guard:
    """How `dibs` talks to the guard."""

    def __init__(self, orders: int, reports: int) -> None:
        self._orders, self._reports = orders, reports
        self.pid: int | None = None
        """The command's."""
        self.status: int | None = None
        """The command's exit status, unless the guard killed it."""
        self.is_done = False
        """Nothing that has to end is still running."""
        self.has_killed = False
        """It had to kill a process of the command."""
        self.was_killed = False

    @property
    def is_running(self) -> bool:
        return self.status is None and not self.is_done

    def send(self, orders: Orders) -> None:
        with suppress(BrokenPipeError):  # Its reports say why it has gone.
            os.write(self._orders, ORDERS.pack(*orders))

    def listen(self, seconds: float | None) -> None:
        """Wait for a report, and take in all that have come."""
        while not self.is_done and select([self._reports], [], [], seconds)[0]:
            seconds, report = 0, os.read(self._reports, REPORT.size)
            match REPORT.unpack(report) if report else None:
                case Report.STARTED, pid:
                    self.pid = pid
                case Report.COULD_NOT_START, number:
                    raise OSError(number, os.strerror(number))
                case Report.EXITED, status:
                    self.status = status
                case Report.KILLED, _:
                    self.has_killed = True
                case Report.DONE, _:
                    self.is_done = True
                case None:
                    if self.pid:
                        Descendants(self.pid).kill()
                    self.is_done = self.was_killed = True


@contextmanager
def last_resort() -> Iterator[int]:
    """Gives the pipe to that shell. While it lives, an outer `dibs` knows to spare this one."""
    with subprocess.Popen(
        ["/bin/sh", "-c", _LAST_RESORT, LAST_RESORT],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as shell:
        assert shell.stdin
        try:
            yield shell.stdin.fileno()
        finally:
            shell.kill()


@contextmanager
def guarding(
    start: Callable[[], subprocess.Popen[bytes]], orders: Orders, last_resort_pipe: int
) -> Iterator[Guard]:
    """Have a guard call `start`, which must give the command a session of its own."""
    (orders_in, orders_out), (reports_in, reports_out) = os.pipe(), os.pipe()
    # A fork is far quicker than a new interpreter. Python warns of the heartbeat's thread,
    # but the guard takes none of that thread's locks.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        pid = os.fork()
    if pid == 0:
        try:
            os.close(orders_out)
            os.close(reports_in)
            serve(start, orders, orders_in, reports_out, last_resort_pipe)
        finally:
            os._exit(0)
    os.close(orders_in)
    os.close(reports_out)
    try:
        guard = Guard(orders_out, reports_in)
        guard.listen(None)
        yield guard
    finally:
        os.close(orders_out)
        with suppress(ChildProcessError):  # Whoever started `dibs` may ignore SIGCHLD.
            os.waitpid(pid, 0)
        os.close(reports_in)
