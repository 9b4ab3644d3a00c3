import os
import subprocess

import pytest

from tests.support.live import ROOT, needs
from tests.upgrade.handover import Handover
from tests.upgrade.release import COMMIT, Release

PARTS = ("template.yaml", "layers", "functions", "events")


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    git = [needs("git", "git"), "-C", ROOT]
    if subprocess.run([*git, "cat-file", "-e", COMMIT], capture_output=True).returncode:
        reason = f"needs commit {COMMIT}: use a clone with its history (`git fetch --unshallow`)"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    folder = tmp_path_factory.mktemp("release")
    archive = subprocess.check_output([*git, "archive", COMMIT, *PARTS])
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    release = Release(folder)
    imported = release.python("-c", "import dibs; print(dibs.__file__)")
    assert imported.startswith(str(release.core)), "today's code would stand in for the release"
    return release


@pytest.fixture(scope="module")
def handover(release, running):
    return Handover(release, running)


@pytest.fixture(scope="module")
def api(handover, left):
    """A module's `left` has 0.2.0 leave its work, and returns what callers still hold."""
    return handover.after()
