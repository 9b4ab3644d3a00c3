"""`dibs cancel`, `freeze`, `unfreeze` and `unpublish`."""

from argparse import Namespace

from dibs.cli.commands import Commands, Exit, add_reason, duration, show, utf8, when
from dibs.cli.publishes import describe
from dibs.client import Client
from dibs.model.publishes import Status

# A command hears within 10 s, and by default is ended within 10 more.
_STOPS_WITHIN = 30
_TOO_LATE = " (the cancel came too late)"


def register(commands: Commands) -> None:
    parsers = {
        each: commands.add(each.__name__, each) for each in (cancel, freeze, unfreeze, unpublish)
    }
    for parser in parsers.values():
        parser.add_argument("app", metavar="APP")
    parsers[cancel].add_argument("deployment", metavar="DEPLOYMENT_ID")
    for each in (cancel, unfreeze, unpublish):
        add_reason(parsers[each])
    parsers[freeze].add_argument("--reason", type=utf8, required=True, metavar="TEXT")
    parsers[freeze].add_argument(
        "--for", dest="duration", type=duration, metavar="D", help="default: until unfrozen"
    )


def cancel(options: Namespace) -> int:
    """Ask a build to stop, and say whether it did."""
    client = Client()
    deployment = client.cancel(options.app, options.deployment, reason=options.reason)
    had_ended = deployment.ended and deployment.status is not Status.CANCELLED
    if not deployment.ended:
        deployment = client.wait(options.app, deployment.id, timeout=_STOPS_WITHIN)
    has_shipped = deployment.status is Status.SUCCEEDED or deployment.shipped_by
    summary = describe(deployment)
    if (had_ended or has_shipped) and not summary.endswith(_TOO_LATE):
        summary += _TOO_LATE
    show(options, deployment, summary)
    return Exit.FAILED if has_shipped else 0


def freeze(options: Namespace) -> None:
    """Refuse an app's publishes, and keep its queued work waiting. Rollbacks still pass."""
    frozen = Client().freeze(options.app, options.reason, options.duration)
    until = when(frozen.until) if frozen.until else f"`dibs unfreeze {options.app}`"
    lines = [f"{options.app} is frozen until {until}"]
    if frozen.replaced:
        lines.append(f"This replaced {frozen.replaced.describe()}: {frozen.replaced.reason}")
    show(options, frozen, *lines)


def unfreeze(options: Namespace) -> None:
    """End a freeze, and start the work that was waiting."""
    Client().unfreeze(options.app, reason=options.reason)
    show(options, {"app": options.app}, f"{options.app} is not frozen")


def unpublish(options: Namespace) -> None:
    """Take an app down, and free its slug."""
    Client().unpublish(options.app, reason=options.reason)
    show(options, {"app": options.app}, f"{options.app} is unpublished")
