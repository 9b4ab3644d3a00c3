"""Dibs as a user installs it, away from the checkout."""

import json
import re
import shutil
import subprocess
import sys

import pytest
import urllib3
from botocore import xform_name
from uv import find_uv_bin

from layers.core.build_layer import OPERATIONS
from tests.support.live import ROOT

pytestmark = pytest.mark.slow


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree, committed, so that uncommitted work is tested too."""
    folder = tmp_path_factory.mktemp("repository")
    for name in ("layers", "functions"):
        shutil.copytree(ROOT / name, folder / name)
    for name in ("pyproject.toml", "template.yaml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    git = ("git", "-c", "user.name=test", "-c", "user.email=test@example.com")
    for step in (["init"], ["add", "."], ["commit", "-m", "test"]):
        run(*git, *step, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(repository):
    run(find_uv_bin(), "build", "--wheel", cwd=repository)
    return next((repository / "dist").glob("*.whl"))


def install(folder, requirement, installer):
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    python = folder / "bin/python"
    if installer == "pip":
        run(sys.executable, "-m", "pip", "--python", python, "install", "--no-compile", requirement)
    else:
        run(find_uv_bin(), "pip", "install", "--python", python, requirement)
    return folder / "bin/dibs"


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_local_extra_runs_the_demo_and_dev(source, wheel, repository, tmp_path):
    origin = f"file://{wheel}" if source == "wheel" else f"git+file://localhost{repository}"
    dibs = install(tmp_path / "venv", f"dibs[local] @ {origin}", "pip" if source == "git" else "uv")
    assert run(dibs, "demo", cwd=tmp_path).count("OK: ") == 6
    with subprocess.Popen(
        [dibs, "dev", "--json", "--port", "0"], cwd=tmp_path, stdout=subprocess.PIPE
    ) as dev:
        try:
            ready = json.loads(dev.stdout.readline())
            assert b"<title>Dibs" in urllib3.request("GET", ready["url"]).data
        finally:
            dev.terminate()


def test_the_base_install_has_no_aws_library_and_says_how_to_add_an_extra(wheel, tmp_path):
    dibs = install(tmp_path, wheel, "uv")
    assert not list(tmp_path.glob("lib/*/site-packages/*boto*"))
    assert "publish" in run(dibs, "--help")
    for command, extra in {"demo": "local", "dev": "local", "init": "aws", "mcp": "mcp"}.items():
        refused = subprocess.run([dibs, command], capture_output=True, text=True, cwd=tmp_path)
        assert (refused.returncode, f'pip install ".[{extra}]"' in refused.stderr) == (2, True)


def test_the_layer_keeps_each_operation_of_parameter_store_that_the_functions_call():
    package = ROOT / "layers/core/dibs"
    shipped = (p for p in package.rglob("*.py") if p.relative_to(package).parts[0] != "tools")
    uses = {use for p in shipped for use in re.findall(r'client\("ssm"\)\.?(\w*)', p.read_text())}
    assert uses == set(map(xform_name, OPERATIONS["ssm"]))


def test_the_layer_keeps_each_operation_of_dynamodb_that_the_functions_call():
    source = (ROOT / "layers/core/dibs/store/dynamodb.py").read_text()
    uses = re.findall(r'(?:_call\(\s*"|_write\(\s*"|_client\.)(\w+)', source)
    assert set(uses) == set(map(xform_name, OPERATIONS["dynamodb"]))
