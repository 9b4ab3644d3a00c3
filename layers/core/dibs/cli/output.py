"""Passes a command's output on, and keeps the end of it."""

import os
import re
import subprocess
import sys
from contextlib import suppress
from select import select
from threading import Thread
from typing import Self

from dibs.cli.text import without_controls
from dibs.model.claims import LONGEST_ERROR

_KEPT_BYTES = 8 * LONGEST_ERROR
_WHOLE_PIPE = 1 << 20
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
# The first `cat` dies once it cannot write, as to a closed terminal. The second drains the pipe.
_RELAY = "exec 3<&0; { command -p cat || command -p cat >/dev/null; } <&3 &"


class OutputTail:
    """The command writes to `stdout` and `stderr` during the block."""

    def __init__(self, *, keep_stdout_clear: bool) -> None:
        (out, self.stdout), (err, self.stderr) = os.pipe(), os.pipe()
        self._stopped, self._stop = os.pipe()
        shown = sys.stderr if keep_stdout_clear else sys.stdout
        self._targets = {out: shown.fileno(), err: sys.stderr.fileno()}
        self._kept = b""
        self._thread = Thread(target=self._copy, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        # The pipes' end is not awaited, since a daemon may hold them open for ever.
        os.write(self._stop, b".")
        self._thread.join()
        for each in (self.stdout, self.stderr, self._stopped, self._stop):
            os.close(each)
        for source, target in self._targets.items():
            _hand_over(source, target)
            os.close(source)

    def added_to(self, error: str) -> str:
        text = without_controls(_COLOUR.sub("", self._kept.decode(errors="replace"))).strip()
        heading = f"{error} Its output ended with:\n"
        room = LONGEST_ERROR - len(heading)
        if len(text) > room:
            text = "…" + text[1 - room :]
        return heading + text if text else error

    def _copy(self) -> None:
        ready: list[int] = []
        while self._stopped not in ready:
            ready = select([self._stopped, *self._targets], [], [])[0]
            for source in (each for each in self._targets if each in ready):
                chunk = os.read(source, _WHOLE_PIPE)
                self._kept = (self._kept + chunk)[-_KEPT_BYTES:]
                _pass_on(chunk, self._targets[source])


def _pass_on(chunk: bytes, target: int) -> None:
    with suppress(OSError):  # A reader that has left must not stall the command.
        while chunk:
            chunk = chunk[os.write(target, chunk) :]


def _hand_over(source: int, target: int) -> None:
    """Leave a `cat` on a pipe that a daemon still holds, or its next write would kill it."""
    if select([source], [], [], 0)[0]:
        if not (chunk := os.read(source, _WHOLE_PIPE)):
            return
        _pass_on(chunk, target)
    subprocess.run(
        ["/bin/sh", "-c", _RELAY],
        stdin=source,
        stdout=target,
        stderr=subprocess.DEVNULL,
        cwd="/",
        start_new_session=True,
    )
