"""Builds the stack with SAM, and invokes the built functions with Docker or without."""

import json
import os
import platform
import signal
import subprocess
import threading
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import urllib3

from dibs.tools.local.emulator import LOOPBACK, await_port, free_port
from dibs.tools.local.template import Template

ROOT = Path(__file__).parents[1]
TOOLS = ROOT / ".tools"
LAMBDA_PYTHON = TOOLS / "lambda/bin/python"
HOST_ARCHITECTURE = "x86_64" if platform.machine() == "x86_64" else "arm64"


def sam(*arguments: object, **options: Any) -> str:
    path = os.pathsep.join([str(LAMBDA_PYTHON.parent), os.environ["PATH"]])
    done = subprocess.run(
        [TOOLS / "bin/sam", *map(str, arguments)],
        env={**os.environ, "SAM_CLI_TELEMETRY": "0", "PATH": path},
        cwd=ROOT,
        capture_output=True,
        text=True,
        **options,
    )
    if done.returncode:
        raise RuntimeError(
            f"sam {arguments[0]} failed:\n{done.stdout[-3000:]}{done.stderr[-3000:]}"
        )
    return str(done.stdout)


def build(folder: Path, architecture: str = HOST_ARCHITECTURE) -> None:
    sam("build", "--build-dir", folder, "--parameter-overrides", f"Architecture={architecture}")


def has_docker() -> bool:
    try:
        return subprocess.run(["docker", "info"], capture_output=True).returncode == 0
    except FileNotFoundError:
        return False


class WithDocker:
    """`sam local invoke`."""

    def __init__(self, folder: Path, template: Template, endpoint: str) -> None:
        self._folder, self._variables = folder, folder / "env.json"
        # Docker Desktop has a name for the host; on Linux, the container shares its network.
        host = LOOPBACK if platform.system() == "Linux" else "host.docker.internal"
        outside = {"DIBS_AWS_ENDPOINT": endpoint.replace(LOOPBACK, host)}
        variables = {name: template.environment(f) | outside for name, f in template.functions()}
        self._variables.write_text(json.dumps(variables))
        self._network = ["--docker-network", "host"] if host == LOOPBACK else []

    def __call__(self, function: str, event: Any) -> Any:
        built = ["--template", self._folder / "template.yaml", "--env-vars", self._variables]
        where = [*self._network, "--parameter-overrides", f"Architecture={HOST_ARCHITECTURE}"]
        output = sam(
            "local", "invoke", function, "--event", "-", *built, *where, input=json.dumps(event)
        )
        return json.loads(output.splitlines()[-1])


class WithoutDocker:
    """The emulator that `sam local invoke` runs in its container, once for each call in flight."""

    def __init__(self, folder: Path, template: Template, running: ExitStack) -> None:
        self._folder, self._template, self._running = folder, template, running
        self._idle: defaultdict[str, list[str]] = defaultdict(list)
        self._lock = threading.Lock()

    def __call__(self, function: str, event: Any) -> Any:
        with self._lock:
            url = self._idle[function].pop() if self._idle[function] else self._start(function)
        path = "/2015-03-31/functions/function/invocations"
        answer = urllib3.request("POST", url + path, json=event, timeout=60).json()
        self._idle[function].append(url)
        return answer

    def _start(self, function: str) -> str:
        (emulator,) = TOOLS.glob(
            f"sam/lib/*/site-packages/samcli/local/rapid/*-{HOST_ARCHITECTURE}"
        )
        emulator.chmod(0o755)
        address = f"{LOOPBACK}:{free_port()}"
        listening = ["--runtime-interface-emulator-address", address]
        listening += ["--runtime-api-address", f"{LOOPBACK}:{free_port()}"]
        # With -S, a function can import only what its layers hold.
        runtime = [str(LAMBDA_PYTHON), "-S", "-B", "-m", "awslambdaric", "app.handler"]
        properties = dict(self._template.functions())[function]
        layers = ["Core", *(each["Ref"] for each in properties.get("Layers", ()))]
        folders = [*(self._folder / layer / "python" for layer in layers), TOOLS / "ric"]
        variables = self._template.environment(properties)
        variables["PYTHONPATH"] = os.pathsep.join(map(str, folders))
        process = subprocess.Popen(
            [str(emulator), *listening, *runtime],
            cwd=self._folder / function,
            env={**os.environ, **variables},
            stdout=self._running.enter_context((self._folder / "functions.log").open("ab")),
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        self._running.callback(process.wait)
        self._running.callback(os.killpg, process.pid, signal.SIGKILL)
        await_port(address)
        return f"http://{address}"
