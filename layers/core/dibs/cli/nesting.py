"""What a `dibs` inherits from one whose command it is part of, and what it tells that one."""

import os
from argparse import ArgumentTypeError
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta

from dibs.cli.commands import Exit, Failure, duration_or_zero
from dibs.cli.signals import DOUBT
from dibs.client import Client, DibsError
from dibs.model.claims import Attempt
from dibs.model.durations import spell

_HOLDS, _PIDS, _STOP_GRACE = "DIBS_HOLDS", "DIBS_PIDS", "DIBS_STOP_GRACE"


def hold_variable(kind: str, name: str, attempt_id: str) -> dict[str, str]:
    """Adds a claim to those that the command runs under."""
    return {_HOLDS: " ".join([*_holds(), f"{kind}/{name}/{attempt_id}"])}


def pid_variable() -> dict[str, str]:
    """Adds this `dibs` to those that the command runs under."""
    return {_PIDS: " ".join(map(str, [*outer_pids(), os.getpid()]))}


def outer_pids() -> list[int]:
    return [int(each) for each in os.environ.get(_PIDS, "").split() if each.isdecimal()]


def pass_doubt_on() -> None:
    """By a signal, since a script in between may hide an exit status or close a pipe."""
    for pid in outer_pids():
        with suppress(OSError, OverflowError):
            os.kill(pid, DOUBT)


def grace_variable(seconds: float) -> dict[str, str]:
    return {_STOP_GRACE: spell(timedelta(seconds=seconds))}


def parse_grace(text: str) -> float:
    length = duration_or_zero(text)
    return length.total_seconds() if isinstance(length, timedelta) else length


def inherited_grace() -> float | None:
    try:
        return parse_grace(text) if (text := os.environ.get(_STOP_GRACE)) else None
    except ArgumentTypeError as error:
        raise Failure(f"{_STOP_GRACE} {error}.", Exit.USAGE) from None


def check_lock(client: Client, name: str, status: int) -> None:
    def fill_it(ours: set[str]) -> bool:
        lock = client.lock_status(name)
        return sum(each.id in ours for each in lock.holders) >= lock.limit

    _check("lock", name, fill_it, status)


def check_app(client: Client, name: str) -> None:
    _check("app", name, lambda ours: _is_among(client.app(name).building, ours), Exit.USAGE)


def check_job(client: Client, name: str) -> None:
    _check("job", name, lambda ours: _is_among(client.job(name).running, ours), Exit.USAGE)


def _check(kind: str, name: str, leave_no_room: Callable[[set[str]], bool], status: int) -> None:
    """Dibs is asked, since an inherited claim may have ended, or be another stack's."""
    prefix = f"{kind}/{name}/"
    ours = {each.removeprefix(prefix) for each in _holds() if each.startswith(prefix)}
    with suppress(DibsError):  # If this cannot be asked, the request for the claim says why.
        if ours and leave_no_room(ours):
            raise Failure(
                f"This command runs inside a `dibs` that holds the {kind} {name}, so it would wait "
                "for itself. Remove one of the two, or use another name. If the outer command "
                f"does not wait for this one, start this one with `env -u {_HOLDS}`.",
                status,
            )


def _is_among(attempt: Attempt | None, ids: set[str]) -> bool:
    return attempt is not None and attempt.id in ids


def _holds() -> list[str]:
    return os.environ.get(_HOLDS, "").split()
