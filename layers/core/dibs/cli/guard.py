"""The guard: a second process, which is the command's parent and outlasts `dibs`.

`dibs` keeps sending it orders that soon expire. So the command is paused when `dibs` is stopped,
and killed when `dibs` dies, although `dibs` can catch neither.
"""

import os
import signal
import struct
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from enum import IntEnum, auto
from select import select
from typing import NamedTuple

from dibs.cli.descendants import Descendants, adopt_orphans, reap

TICK = 0.05
ORDERS, REPORT = struct.Struct("ddi"), struct.Struct("ii")


class Action(IntEnum):
    RUN = auto()
    END_ALL = auto()
    END_ALL_BUT_DAEMONS = auto()
    LEAVE = auto()


class Orders(NamedTuple):
    """The times are on the monotonic clock, which processes share."""

    pause_at: float
    kill_at: float
    action: int


class Report(IntEnum):
    STARTED = auto()
    COULD_NOT_START = auto()
    EXITED = auto()
    KILLED = auto()
    DONE = auto()


def serve(
    start: Callable[[], subprocess.Popen[bytes]],
    orders: Orders,
    orders_in: int,
    reports_out: int,
    last_resort: int,
) -> None:
    """The guard's whole life. It keeps the signal handlers of `dibs`, so only SIGKILL ends it."""

    def report(kind: Report, number: int = 0) -> None:
        _tell(reports_out, REPORT.pack(kind, number))

    os.setsid()
    adopt_orphans()
    child_ended = _pipe_of_sigchld()
    try:
        command = start()
    except OSError as error:
        return report(Report.COULD_NOT_START, error.errno or 0)
    report(Report.STARTED, command.pid)
    _tell(last_resort, b"%d\n" % command.pid)
    _watch(command.pid, orders, orders_in, child_ended, report)
    _tell(last_resort, b"done\n")
    return report(Report.DONE)


def _watch(
    command: int,
    orders: Orders,
    orders_in: int,
    child_ended: int,
    report: Callable[[Report, int], None],
) -> None:
    """Follow orders until told to leave, or until all that has to end has ended.

    Only `dibs` knows whether the command was stopped, so its exit decides nothing here.
    """
    descendants = Descendants(command, adopter=os.getpid())
    is_paused = is_terminated = False
    while True:
        # Before the reaping, so that the last status is not missed.
        is_over = is_terminated and not descendants.find()
        if (status := reap().get(command)) is not None:
            report(Report.EXITED, status)
        if is_over:
            return
        # On time, or an inner `dibs` with the same grace could kill first, and this one not know.
        wait = min(TICK, max(0, orders.kill_at - time.monotonic()))
        ready = select([orders_in, child_ended], [], [], wait)[0]
        if child_ended in ready:
            os.read(child_ended, 4096)
        if orders_in in ready:
            if not (sent := os.read(orders_in, ORDERS.size * 4096)):
                break
            orders = Orders(*ORDERS.unpack(sent[-ORDERS.size :]))
        if orders.action in (Action.LEAVE, Action.END_ALL_BUT_DAEMONS) and not is_terminated:
            if is_paused:  # Or what is spared would stay paused for ever.
                descendants.send(signal.SIGCONT)
            if orders.action == Action.LEAVE:
                return
            # A daemon that has detached is spared: it may be the old version, started again.
            descendants = Descendants(command)
        if time.monotonic() >= orders.kill_at:
            break
        if orders.action != Action.RUN:
            if not is_terminated:
                descendants.send(signal.SIGTERM)
                descendants.send(signal.SIGCONT)
            is_terminated = True
        elif time.monotonic() >= orders.pause_at:
            descendants.send(signal.SIGSTOP)  # Again each time, for any that changed its group.
            is_paused = True
        elif is_paused:
            descendants.send(signal.SIGCONT)
            is_paused = False
    if descendants.kill().get(command) == 0:
        report(Report.EXITED, 0)
    if descendants.has_killed:
        report(Report.KILLED, 0)


def _pipe_of_sigchld() -> int:
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    signal.set_wakeup_fd(writing, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    return reading


def _tell(pipe: int, message: bytes) -> None:
    with suppress(BrokenPipeError):
        os.write(pipe, message)
