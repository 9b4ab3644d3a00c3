"""Runs the code of release 0.2.0: its server, its client and its command line."""

import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

from dibs.tools.local.dev_process import replica

COMMIT = "bdfec38"
PROGRAMS = Path(__file__).with_name("programs")


@dataclass(frozen=True)
class Release:
    root: Path

    @property
    def core(self):
        return self.root / "layers" / "core"

    def python(self, *words, server=None, status=0):
        """Returns what it prints."""
        target = {"DIBS_URL": server.url, "DIBS_API_KEY": server.key} if server else {}
        done = subprocess.run(
            [sys.executable, *words],
            env=os.environ | target | {"PYTHONPATH": str(self.core)},
            capture_output=True,
            text=True,
            timeout=60,
        )
        assert done.returncode == status, done.stderr
        return done.stdout

    @contextmanager
    def replica(self, config, *arguments, minutes_ago=0):
        """It is killed at the end, so it tidies nothing up."""
        path = os.pathsep.join(map(str, [self.core, PROGRAMS / "past"]))
        with ExitStack() as running:
            with patch.dict(os.environ, PYTHONPATH=path, MINUTES_AGO=str(minutes_ago)):
                old = running.enter_context(replica(config, *arguments))
            running.callback(old.process.kill)
            yield old
