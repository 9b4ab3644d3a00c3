"""`dibs publish` and `dibs redeploy`."""

import json
import signal
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from itertools import islice
from typing import Any

from msgspec import structs

from dibs.cli import nesting
from dibs.cli.commands import (
    Commands,
    Exit,
    Failure,
    add_reason,
    changes_only,
    duration,
    say,
    show,
    utf8,
)
from dibs.cli.process import add_stop_grace, prepare, run_holding
from dibs.cli.text import as_line
from dibs.client import Client, DibsError, Hold
from dibs.client.calls.publishes import Build, Options, Publish, Work
from dibs.client.errors import ClaimLost
from dibs.model.claims import Result
from dibs.model.codec import Invalid, convert, encode
from dibs.model.fields import Link
from dibs.model.publishes import Deployment, Doubt, Status

# How far back to look for a build that may have shipped.
_RECENT = 200


def register(commands: Commands) -> None:
    parser = commands.add("publish", publish, "dibs publish APP [options] [-- COMMAND...]")
    _add_shared_arguments(parser)
    parser.add_argument("--slug", type=utf8, help="the app's link name")
    parser.add_argument("--revision", type=utf8, help="what to build, such as a commit")
    parser.add_argument("--source", type=_json, help="a JSON object for the builder")
    parser.add_argument("--sequence", type=int, help="a rising number; a lower one is refused")
    parser.add_argument("--force", action="store_true", help="accept a lower --sequence")
    parser.add_argument(
        "--queue", metavar="latest|all", help="with all, newer work does not replace this"
    )
    usage = "dibs redeploy APP DEPLOYMENT_ID [options] [-- COMMAND...]"
    _add_shared_arguments(parser := commands.add("redeploy", redeploy, usage))
    parser.add_argument("deployment", metavar="DEPLOYMENT_ID")


def _add_shared_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("app", metavar="APP")
    parser.add_argument("--timeout", type=duration, metavar="DURATION", help="end a longer build")
    parser.add_argument("--requested-by", type=utf8, metavar="NAME", help="kept in the history")
    parser.add_argument("--url", type=_link, help="where a COMMAND's result is live")
    add_reason(parser)
    add_stop_grace(parser)


def publish(options: Namespace) -> int:
    """Publish an app once, and exit 0 only if this work is what shipped.

    With a COMMAND, this caller builds: the command runs only while it holds the app's slot.
    """
    work: Work = {
        "slug": options.slug,
        "revision": options.revision,
        "source": options.source,
        "sequence": options.sequence,
        "force": options.force,
        "queue": options.queue,
        **_shared(options),
    }
    client = Client()
    nesting.check_app(client, options.app)
    if options.command is None:
        return _follow(options, client, client.publish(options.app, **work))
    claim = client.build(options.app, on_queued=_tell, on_joined=_tell_joined, **work)
    return _build(options, client, claim)


def redeploy(options: Namespace) -> int:
    """Roll back: build an earlier deployment again, with the orchestrator or a COMMAND."""
    client, target, shared = Client(), (options.app, options.deployment), _shared(options)
    nesting.check_app(client, options.app)
    if options.command is None:
        return _follow(options, client, client.redeploy(*target, **shared))
    claim = client.rebuild(*target, on_queued=_tell, on_joined=_tell_joined, **shared)
    return _build(options, client, claim)


def _shared(options: Namespace) -> Options:
    if options.url and options.command is None:
        raise Failure("--url goes with `-- COMMAND`. An orchestrator reports its own.", Exit.USAGE)
    if options.stop_grace is not None and options.command is None:
        raise Failure("--stop-grace goes with `-- COMMAND`. Leave it out.", Exit.USAGE)
    return {
        "timeout": options.timeout,
        "requested_by": options.requested_by,
        "reason": options.reason,
    }


def _build(options: Namespace, client: Client, claim: AbstractContextManager[Build[Hold]]) -> int:
    prepare(options)
    try:
        with claim as build:
            if build.hold is None:
                return _follow(options, client, Publish(build.deployment, joined=False))
            status = _run(options, client, build, build.hold)
    except KeyboardInterrupt as interruption:
        say(f"dibs: Stopping on {signal.Signals(interruption.args[0]).name}.")
        raise
    if options.json:
        unrecorded = {**build.unrecorded, "recorded": False} if build.unrecorded else {}
        show(options, structs.asdict(build.deployment) | unrecorded, "")
    elif build.deployment.ended:
        _tell(build.deployment)
    return Exit.TIMED_OUT if build.deployment.ended_by_timeout else status


def _run(options: Namespace, client: Client, build: Build[Hold], hold: Hold) -> int:
    _tell(deployment := build.deployment)
    environment = {
        "DIBS_FENCE": str(deployment.fence),
        "DIBS_DEPLOYMENT_FENCE": str(deployment.fence),
        "DIBS_DEPLOYMENT_ID": deployment.id,
        "DIBS_APP": deployment.app,
        "DIBS_SLUG": deployment.slug or "",
        "DIBS_REVISION": deployment.revision or "",
        "DIBS_SOURCE": encode(deployment.source).decode(),
        **nesting.hold_variable("app", deployment.app, deployment.id),
    }
    hold.url = options.url
    try:
        return run_holding(
            hold,
            options.command,
            environment,
            timeout=options.timeout,
            stop_grace=options.stop_grace,
            keep_stdout_clear=options.json,
            doubt=Doubt.EXITED_0_WHEN_STOPPED,
        )
    except ClaimLost as loss:
        # A timeout stops the claim's renewal, so on a slow machine the loss may be seen first.
        with suppress(DibsError):
            hold.finish(Result.CANCELLED if hold.cancelled else Result.FAILED, str(loss))
        if options.timeout and not build.unrecorded:
            with suppress(DibsError):
                build.deployment = client.deployment(deployment.app, deployment.id)
        if build.deployment.ended_by_timeout:
            return Exit.TIMED_OUT
        raise


def _follow(options: Namespace, client: Client, published: Publish) -> int:
    if published.joined:
        _tell_joined(published.deployment)
    with _progress() as report:

        def on_change(change: Deployment) -> None:
            if change.shipped_by:
                say(f"{describe(change)}; {change.shipped_by} has shipped this work, or newer")
            elif not change.ended:
                report(describe(change))

        outcome = client.outcome(published, on_change=on_change)
    show(options, outcome.deployment, describe(outcome.deployment))
    if outcome.shipped:
        return 0
    if published.stale and outcome.deployment.status is Status.SUCCEEDED:
        say(f"dibs: {outcome.detail}")
    else:
        doubt = outcome.deployment.doubt
        verdict = "It is unknown whether this work shipped." if doubt else "This work did not ship."
        say(f"dibs: {verdict}{_what_is_live(client, options.app)}")
    return Exit.FAILED


def _what_is_live(client: Client, app: str) -> str:
    with suppress(DibsError):
        live = client.app(app).live
        if any(each.doubt for each in _built_since(client, app, live)):
            known = f"What was last known to be live is {live.label}." if live else None
            return f" {known or 'Nothing is known to be live.'}"
        return f" What is live is {live.label}." if live else " Nothing is live."
    return ""


def _built_since(client: Client, app: str, live: Deployment | None) -> Iterator[Deployment]:
    recent = islice(client.deployments(app), _RECENT)
    return (each for each in recent if not live or (each.fence or 0) > (live.fence or 0))


@contextmanager
def _progress() -> Iterator[Callable[[str], None]]:
    """A spinner on a terminal; elsewhere, a line for each change."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.text import Text

        with Console(stderr=True).status("") as spinner:
            yield lambda line: spinner.update(Text(as_line(line)))
    else:
        yield changes_only()


def _tell(deployment: Deployment) -> None:
    say(describe(deployment))


def _tell_joined(deployment: Deployment) -> None:
    say(f"{deployment.app} is already being published; following {deployment.id}")


def describe(deployment: Deployment) -> str:
    summary = f"{deployment.app} {deployment.id} {deployment.status}"
    if deployment.superseded_by:
        summary += f" by {deployment.superseded_by}"
    elif deployment.stopped_by and deployment.status is Status.CANCELLED:
        summary += f" by {deployment.stopped_by}"
    elif deployment.stopped_by and deployment.status is not Status.SUCCEEDED:
        summary += f", asked to stop by {deployment.stopped_by}"
    if deployment.ended:
        is_late = deployment.cancel_requested and deployment.status is Status.SUCCEEDED
        late = "(the cancel came too late)" if is_late else None
        notes = [deployment.error, deployment.url or deployment.logs_url, late]
    elif deployment.status is Status.QUEUED:
        notes = ["it starts when the work ahead of it ends"]
    elif deployment.status is Status.SUPERSEDED:
        notes = ["waiting to see whether that ships"]
    else:
        stopping = "stopping" if deployment.cancel_requested else None
        notes = [stopping, deployment.phase, deployment.logs_url]
    return f"{summary}: {' '.join(filter(None, notes))}" if any(notes) else summary


def _json(text: str) -> Any:
    try:
        return json.loads(utf8(text))
    except ValueError as error:
        raise ArgumentTypeError(f"is not JSON ({error})") from None


def _link(text: str) -> str:
    """Checked before the build, since a finish with a bad link would be refused after it."""
    try:
        return str(convert(utf8(text).strip(), Link))
    except Invalid as error:
        raise ArgumentTypeError(error.cause) from None
