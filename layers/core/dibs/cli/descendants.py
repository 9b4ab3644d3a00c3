"""Finds and signals the processes that a command has started."""

import os
import signal
import sys
import time
from collections.abc import Iterable
from contextlib import suppress

from dibs.cli.process_table import Process, all_processes

_PR_SET_CHILD_SUBREAPER = 36
# How many seconds an inner `dibs` has to free its claim, once its command has been killed.
_TIME_TO_RELEASE = 15


class Descendants:
    """The processes in a command's session, their children, and the sessions of those.

    Only a session's founder and its descendants can be in it, so these are all the command's.
    Among them may be an inner `dibs`, which has a command and a claim of its own.
    """

    def __init__(self, command: int, *, adopter: int | None = None) -> None:
        """The children of `adopter` count too: they are the command's orphans."""
        self._sessions, self._adopter = {command}, adopter
        self._inner_dibs: set[int] = set()
        self.has_killed = False
        """Whether `kill` found a process to kill. An inner `dibs` that is spared is none."""

    def find(self) -> list[Process]:
        """Parents come before their children."""
        others = list(all_processes())
        found: dict[int, Process] = {}
        while more := [each for each in others if self._belongs(each, found)]:
            found |= {each.pid: each for each in more}
            self._sessions |= {each.session for each in more}
            others = [each for each in others if each.pid not in found]
        # An empty session is forgotten, because its id can be used again.
        self._sessions = {each.session for each in found.values()}
        marked = {each.parent for each in found.values() if each.is_last_resort}
        self._inner_dibs = (self._inner_dibs | marked) & found.keys()
        # Our own zombie counts until it is reaped: it may have forked during the listing.
        alive = [p for p in found.values() if p.state != "Z" or p.parent == os.getpid()]
        return sorted(alive, key=lambda each: _depth(each, found))

    def send(self, number: signal.Signals) -> list[Process]:
        """Signal whole groups, which a process cannot escape by forking. Returns who was found.

        An inner `dibs` passes a stop or a pause on, and its command must not get either twice.
        """
        found, left_to_inner = self.find(), set[int]()
        for each in found:
            if self._is_helper(each) or each.parent in left_to_inner:
                left_to_inner.add(each.pid)
        groups = list(dict.fromkeys(-each.group for each in found if each.pid not in left_to_inner))
        # A shell with job control must not see its child stopped, or it runs its next line.
        _signal(reversed(groups) if number == signal.SIGCONT else groups, number)
        return found

    def kill(self) -> dict[int, int]:
        """Returns only when none is left, with the statuses that `reap` gave meanwhile.

        An inner `dibs` is only asked to stop at first, so that it frees its claim.
        """
        pause, statuses, told = 0.005, dict[int, int](), set[int]()
        spare_until = time.monotonic() + _TIME_TO_RELEASE
        while found := self.find():
            _signal(self._inner_dibs - told, signal.SIGTERM)
            told |= self._inner_dibs
            own = {p for p in found if p.pid in self._inner_dibs or self._is_helper(p)}
            spared = own if time.monotonic() < spare_until else set()
            shared = {each.group for each in spared}
            doomed = [p.pid if p.group in shared else -p.group for p in found if p not in spared]
            _signal(doomed, signal.SIGKILL)
            self.has_killed |= any(p.state != "Z" for p in found if p not in spared)
            _signal((each.pid for each in spared), signal.SIGCONT)
            time.sleep(pause)
            pause = min(pause * 1.5, 0.2)
            statuses |= reap()
        return statuses

    def _is_helper(self, process: Process) -> bool:
        """Whether it is the guard or the last resort of an inner `dibs`."""
        return process.parent in self._inner_dibs and process.session == process.pid

    def _belongs(self, process: Process, found: dict[int, Process]) -> bool:
        is_child = process.parent in found or process.parent == self._adopter
        return is_child or process.session in self._sessions


def adopt_orphans() -> None:
    """Become the parent of any descendant whose own parent ends. Only Linux can."""
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1))


def reap() -> dict[int, int]:
    """The exit status of each child that has ended, as a shell gives it."""
    statuses = {}
    with suppress(ChildProcessError):
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            code = os.waitstatus_to_exitcode(ended[1])
            statuses[ended[0]] = code if code >= 0 else 128 - code
    return statuses


def _depth(process: Process, found: dict[int, Process]) -> int:
    depth = 0
    while process.parent in found:
        process, depth = found[process.parent], depth + 1
    return depth


def _signal(targets: Iterable[int], number: signal.Signals) -> None:
    """A negative target is a process group."""
    for each in dict.fromkeys(targets):
        with suppress(ProcessLookupError, PermissionError):
            os.kill(each, number)
