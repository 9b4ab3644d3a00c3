"""`dibs job ping-url`."""

from argparse import Namespace

from dibs.cli.commands import Commands, Exit, Failure, add_reason, show
from dibs.client import Client


def register(jobs: Commands) -> None:
    parser = jobs.add("ping-url", ping_url)
    parser.add_argument("job", metavar="JOB")
    parser.add_argument("--replace", action="store_true", help="make a new one, and end the old")
    add_reason(parser)


def ping_url(options: Namespace) -> None:
    """Print the secret URL to which a declared job reports, with curl or the like."""
    if options.reason and not options.replace:
        raise Failure("--reason goes with --replace. Add that, or leave it out.", Exit.USAGE)
    url = Client().ping_url(options.job, replace=options.replace, reason=options.reason)
    show(options, {"job": options.job, "url": url}, url)
