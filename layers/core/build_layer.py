"""Assembles a Lambda layer: python3.13 build_layer.py core|crypto FOLDER"""

import compileall
import gzip
import json
import py_compile
import re
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

_HERE = Path(__file__).parent
_NOT_ON_LAMBDA = ("cli", "client", "tools", "pytest_plugin.py", "__main__.py")
_SERVICES = {
    "apigatewaymanagementapi",
    "codebuild",
    "dynamodb",
    "s3",
    "ses",
    "sesv2",
    "sns",
    "sqs",
    "ssm",
}
# Every cold start makes a client of these two, which have many other operations.
OPERATIONS = {
    "ssm": ("GetParameters", "PutParameter"),
    "dynamodb": ("BatchGetItem", "DeleteItem", "GetItem", "PutItem", "Query", "UpdateItem"),
}


def build_core(target: Path) -> None:
    _install_for_both(target, "requirements.txt")
    left_out = shutil.ignore_patterns("__pycache__", *_NOT_ON_LAMBDA)
    shutil.copytree(_HERE / "dibs", target / "dibs", ignore=left_out)
    slim_botocore(target / "botocore" / "data")
    precompile(target)


def build_crypto(target: Path) -> None:
    _install_for_both(target, "requirements-crypto.txt")
    precompile(target)


def _install_for_both(target: Path, requirements: str) -> None:
    """With the architecture in their names, compiled modules for both can lie side by side."""
    for machine in ("x86_64", "aarch64"):
        with TemporaryDirectory() as folder:
            _install(Path(folder), requirements, machine)
            for module in list(Path(folder).rglob("*.abi3.so")):
                tag = f".{sys.implementation.cache_tag}-{machine}-linux-gnu."
                module.rename(module.with_name(module.name.replace(".abi3.", tag)))
            shutil.copytree(folder, target, dirs_exist_ok=True)
    target.chmod(0o755)  # It was given the mode of a temporary folder, which only its owner reads.


def _install(target: Path, requirements: str, machine: str) -> None:
    platforms = [f"--platform=manylinux{glibc}_{machine}" for glibc in ("2014", "_2_28")]
    options = ["--quiet", "--no-deps", "--no-compile", "--only-binary=:all:", *platforms]
    wanted = ["--requirement", str(_HERE / requirements), "--target", str(target)]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, *wanted], check=True)


def slim_botocore(data: Path) -> None:
    """Each cold start reads these files. Keep the services that Dibs calls, without their prose."""
    for folder in data.iterdir():
        if folder.is_dir() and folder.name not in _SERVICES:
            shutil.rmtree(folder)
    prefixes = set()
    for packed in data.glob("*/*/service-2.json.gz"):
        model = json.loads(gzip.decompress(packed.read_bytes()), object_hook=_without_prose)
        prefix = model["metadata"]["endpointPrefix"]
        if prefix in OPERATIONS:
            _keep_operations(model, OPERATIONS[prefix])
        prefixes.add(prefix)
        packed.with_suffix("").write_text(json.dumps(model, separators=(",", ":")))
        packed.unlink()
    endpoints = json.loads((data / "endpoints.json").read_text())
    for partition in endpoints["partitions"]:
        partition["services"] = {n: s for n, s in partition["services"].items() if n in prefixes}
    (data / "endpoints.json").write_text(json.dumps(endpoints, separators=(",", ":")))


def _keep_operations(model: dict[str, Any], names: tuple[str, ...]) -> None:
    """Leave out the other operations, and the shapes that only they use."""
    model["operations"] = {name: model["operations"][name] for name in names}
    shapes: dict[str, Any] = {}
    unvisited = [model["operations"]]
    while unvisited:
        for name in re.findall(r'"shape": "(\w+)"', json.dumps(unvisited.pop())):
            if name not in shapes:
                shapes[name] = model["shapes"][name]
                unvisited.append(shapes[name])
    model["shapes"] = shapes


def _without_prose(node: dict[str, Any]) -> dict[str, Any]:
    return node | {"documentation": ""} if isinstance(node.get("documentation"), str) else node


def precompile(target: Path) -> None:
    """Lambda cannot cache bytecode, and SAM's zip loses the times that the usual kind needs."""
    mode = py_compile.PycInvalidationMode.UNCHECKED_HASH
    if not compileall.compile_dir(target, quiet=1, invalidation_mode=mode, ddir="/opt/python"):
        sys.exit("The layer did not compile; the errors are above.")


if __name__ == "__main__":
    {"core": build_core, "crypto": build_crypto}[sys.argv[1]](Path(sys.argv[2]))
