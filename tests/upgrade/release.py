"""Runs the code of release 0.1.0: its server, its client and its command line."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import urllib3

from dibs.tools.local.dev_process import replica
from dibs.tools.local.server import Outgoing, serving

COMMIT = "6401cbd"
NO_SWEEPS = ("--tick", "3650d")


@dataclass(frozen=True)
class Release:
    core: Path

    def _first_on_the_path(self):
        return patch.dict(os.environ, PYTHONPATH=str(self.core))

    def python(self, *words, server=None):
        target = {"DIBS_URL": server.url, "DIBS_API_KEY": server.key} if server else {}
        with self._first_on_the_path():
            return subprocess.run(
                [sys.executable, *words],
                env=os.environ | target,
                capture_output=True,
                text=True,
                timeout=60,
            )

    @contextmanager
    def replica(self, config, endpoint, *arguments):
        with ExitStack() as running:
            proxy = running.enter_context(_with_quick_redelivery(endpoint))
            with self._first_on_the_path():
                old = running.enter_context(replica(config, "--aws-endpoint", proxy, *arguments))
            running.callback(_end, old.process)
            yield old


def _end(process):
    """0.1.0 misses a SIGTERM that any thread but its first catches."""
    process.terminate()
    with suppress(subprocess.TimeoutExpired):
        process.wait(5)
    process.kill()


@contextmanager
def _with_quick_redelivery(endpoint):
    """A proxy for the emulator. A message that its caller fails on is back in 3 s, not in 30."""

    def forward(incoming):
        body = incoming.body
        if incoming.headers.get("x-amz-target") == "AmazonSQS.ReceiveMessage":
            body = json.dumps(json.loads(body) | {"VisibilityTimeout": 3}).encode()
        answer = pool.request(
            incoming.method, endpoint + incoming.target, body, headers=_unsized(incoming.headers)
        )
        return Outgoing(answer.status, answer.data, _unsized(answer.headers))

    with urllib3.PoolManager(maxsize=32) as pool, serving(forward) as url:
        yield url


def _unsized(headers):
    return {name: value for name, value in headers.items() if name.lower() != "content-length"}
