"""What a host remembers of a job: for when Dibs cannot be asked, and so as to say things once."""

import os
import socket
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from dibs.model.codec import Invalid, decode, encode
from dibs.model.durations import Duration
from dibs.model.ids import digest
from dibs.model.jobs import Terms

# `Path.expanduser` raises RuntimeError for a user who has no home.
NO_FOLDER = (OSError, RuntimeError)


class Declaration(Struct):
    """What dibs.toml said of the job when this host last heard."""

    terms: Terms
    timeout: Duration | None = None


class Ending(NamedTuple):
    """How this host's run of a window ended, and whether Dibs could be told."""

    status: str
    is_recorded: bool


def folder_of(url: str, job: str) -> Path:
    folder = _path_of(url, job)
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder


def mark_as_run(url: str, job: str, window: datetime) -> bool:
    """False if this host has already run that window, or a later one."""
    marker = folder_of(url, job) / _name("ran", window)
    return _create(marker) and _keep_highest(marker.parent, "ran") == marker


def mark_as_told(url: str, job: str, window: datetime) -> bool:
    """False only if this host is known to have said already that the window failed."""
    with suppress(*NO_FOLDER):
        marker = folder_of(url, job) / _name("told", window)
        if not _create(marker):
            return False
        _keep_highest(marker.parent, "told")
    return True


def note_ending(url: str, job: str, window: datetime, ending: Ending | None) -> None:
    """None takes back an earlier try's."""
    if (marker := _path_of(url, job) / _name("ran", window)).exists():
        marker.write_text(ending.status + " recorded" * ending.is_recorded if ending else "")


def ending(url: str, job: str, window: datetime) -> Ending | None:
    with suppress(*NO_FOLDER):
        status, _, recorded = (_path_of(url, job) / _name("ran", window)).read_text().partition(" ")
        return Ending(status, bool(recorded)) if status else None
    return None


def note_declaration(url: str, job: str, terms: Terms | None, timeout: Duration | None) -> None:
    """With no terms, the job is not in dibs.toml."""
    with suppress(*NO_FOLDER):
        path = _path_of(url, job) / "declared"
        if not terms:
            path.unlink(missing_ok=True)
        elif (declared := Declaration(terms, timeout)) != declaration(url, job):
            path.unlink(missing_ok=True)  # First, so that a full disk leaves no outdated terms.
            draft = folder_of(url, job) / f"declared-{os.urandom(8).hex()}"
            draft.write_bytes(encode(declared))
            draft.replace(path)


def declaration(url: str, job: str) -> Declaration | None:
    with suppress(*NO_FOLDER, Invalid):
        return decode((_path_of(url, job) / "declared").read_bytes(), Declaration)
    return None


def _path_of(url: str, job: str) -> Path:
    """It depends on the home folder alone, so cron and a login shell find the same one."""
    name = digest(socket.gethostname(), url, job)  # Hosts may share a home folder.
    return Path("~/.local/state/dibs").expanduser() / name


def _name(kind: str, window: datetime) -> str:
    return f"{kind}-{window.timestamp():016.3f}"


def _create(marker: Path) -> bool:
    try:
        marker.touch(mode=0o600, exist_ok=False)
    except FileExistsError:
        return False
    return True


def _keep_highest(folder: Path, kind: str) -> Path:
    *older, highest = sorted(folder.glob(f"{kind}-*"))
    for each in older:
        each.unlink(missing_ok=True)
    return highest
