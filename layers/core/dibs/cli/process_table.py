"""Lists the host's processes."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

LAST_RESORT = "last-resort-of-a-claim"
"""The last argument of the shell that `dibs` keeps while it supervises a command."""


class Process(NamedTuple):
    pid: int
    parent: int
    group: int
    session: int
    state: str
    is_last_resort: bool


def from_proc() -> Iterator[Process]:
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError), open(f"/proc/{pid}/stat", "rb") as stat:
            # The program's name comes first, in brackets, and may hold anything.
            name, _, rest = stat.read().rpartition(b")")
            state, parent, group, session = rest.split()[:4]
            words = Path(f"/proc/{pid}/cmdline").read_bytes() if name.endswith(b"(sh") else b""
            is_marked = words.endswith(f"\0{LAST_RESORT}\0".encode())
            yield Process(
                int(pid), int(parent), int(group), int(session), state.decode(), is_marked
            )


def from_ps() -> Iterator[Process]:
    columns = ["-o", "pid=", "-o", "ppid=", "-o", "pgid=", "-o", "stat=", "-o", "args="]
    for line in subprocess.check_output(["/bin/ps", "-A", "-ww", *columns]).splitlines():
        pid, parent, group, state = line.split()[:4]
        is_marked = line.endswith(f" {LAST_RESORT}".encode())
        with suppress(OSError):
            session = os.getsid(int(pid))
            yield Process(int(pid), int(parent), int(group), session, chr(state[0]), is_marked)


all_processes = from_proc if sys.platform == "linux" else from_ps
