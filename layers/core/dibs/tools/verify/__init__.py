"""Runs Dibs's guarantees against a live stack, with nothing but its URL and an admin key."""

import time
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from dataclasses import dataclass
from enum import StrEnum
from functools import partial

from msgspec import Struct

from dibs.client.blocking import Client
from dibs.client.errors import DibsError, Refused, Unreachable
from dibs.model.problems import Code
from dibs.model.verify import Setup
from dibs.tools.verify import alerts, claims, mail, push, reading
from dibs.tools.verify.trial import Failed, Skipped, Trial


class Status(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"


class Result(Struct):
    check: str
    status: Status
    seconds: float
    detail: str
    """What was seen, or why nothing could be."""
    cause: str | None = None
    """For a failure: the likely cause, and where to look."""


@dataclass(frozen=True)
class Check:
    name: str
    functions: str
    """Those of the stack's functions that answer its requests."""
    run: Callable[[Trial, ExitStack], str]
    """It returns what it saw, and leaves its cleaning up on the stack that it is given."""


def checks_for(client: Client, origins: Sequence[str]) -> list[Check]:
    """Those that wait come first."""
    setup = _setup_of(client)
    return [
        Check("sweep", "Publish and Wait", claims.sweep_pulse),
        Check("urgent alert", "Alerts and Admin", alerts.urgent_alert),
        Check("alert", "Alerts and Admin", alerts.deduped_alert),
        Check("publish", "Publish and Heartbeat", claims.publish_race),
        Check("push", "Publish, Wait and Heartbeat", push.hint),
        Check("lock", "Locks and Heartbeat", claims.lock_race),
        Check("job", "Jobs and Heartbeat", claims.job_window),
        Check("alarms", "Probe", alerts.heard_alarms),
        Check("lists", "Admin", reading.lists),
        Check("cors", "Admin", partial(reading.preflight, origins)),
        *(
            Check(f"mail {inbox.name}", "Inbox and Probe", partial(mail.leased_mail, inbox))
            for inbox in setup.inboxes
        ),
        *([] if setup.inboxes else [Check("mail", "Inbox", mail.no_inbox)]),
    ]


def verify(trial: Trial, checks: Sequence[Check]) -> Generator[Result, None, None]:
    """Each result as it comes. If it is interrupted, the checks stop waiting and clean up."""
    with ThreadPoolExecutor(len(checks)) as threads:
        try:
            running = [threads.submit(_in_turn, trial, check) for check in checks]
            yield from (each.result() for each in as_completed(running))
        finally:
            trial.stopped.set()


def _setup_of(client: Client) -> Setup:
    """Asked first, since a stack without this route would tell its subscribers of the checks."""
    try:
        return client.fetch(Setup, "GET", "/v1/verify")
    except Refused as refusal:
        if refusal.problem.status != 404:
            raise
        raise DibsError(
            f"{client.url} has no /v1/verify. Check DIBS_URL, or upgrade the stack first."
        ) from None
    except Unreachable as error:
        if not error.status:
            raise
        raise error.with_advice("Check the role and the logs of the function Probe.") from None


def _in_turn(trial: Trial, check: Check) -> Result:
    with trial.turns:
        return _perform(trial, check)


def _perform(trial: Trial, check: Check) -> Result:
    began = time.monotonic()

    def result(status: Status, detail: object, cause: str | None = None) -> Result:
        return Result(check.name, status, round(time.monotonic() - began, 2), str(detail), cause)

    def attempt(step: Callable[[], Result]) -> Result:
        try:
            return step()
        except Skipped as reason:
            return result(Status.SKIPPED, reason)
        except Failed as failure:
            return result(Status.FAILED, failure.seen, failure.cause)
        except DibsError as error:
            return result(Status.FAILED, error, _cause_of(error, check))

    def run() -> Result:
        trial.skip_if_stopped()
        return result(Status.PASSED, check.run(trial, cleanup))

    def clean_up() -> Result:
        cleanup.close()
        return outcome

    cleanup = ExitStack()
    outcome = attempt(run)
    cleaned = attempt(clean_up)
    return outcome if outcome.status is Status.FAILED else cleaned


def _cause_of(error: Exception, check: Check) -> str:
    if not isinstance(error, Unreachable):
        return "The stack is of another version than this command, or a proxy changes its answers."
    if error.status is None:
        return "The network, or a function that hangs. Run this again, then read the stack's logs."
    if error.status == 429:
        return "The API's throttle. Raise RequestsPerSecond or, for polls, LambdaConcurrency."
    cause = "Lambda is at its concurrency limit, or a function fails."
    if error.code == Code.STORE_UNREACHABLE:
        cause = "That AWS service is down or slow, or a role lacks a permission."
    return f"{cause} Check the role and the logs of {check.functions}."
