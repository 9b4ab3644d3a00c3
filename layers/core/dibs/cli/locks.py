"""`dibs lock` and `dibs unlock`."""

from argparse import Namespace

from dibs.cli import nesting
from dibs.cli.commands import (
    Commands,
    Exit,
    Failure,
    add_reason,
    changes_only,
    duration_or_zero,
    print_json,
    show,
)
from dibs.cli.process import add_stop_grace, prepare, run_holding
from dibs.client import Client
from dibs.model.codec import decode
from dibs.model.locks import LockHold


def register(commands: Commands) -> None:
    usage = "dibs lock NAME [--limit N] [--wait D | --no-wait] [--stop-grace D] -- COMMAND..."
    parser = commands.add("lock", lock, usage)
    parser.add_argument("name", metavar="NAME")
    parser.add_argument("--limit", type=int, default=1, metavar="N", help="holders at once")
    waiting = parser.add_mutually_exclusive_group()
    waiting.add_argument(
        "--wait", type=duration_or_zero, metavar="D", help="give up after this long"
    )
    waiting.add_argument(
        "--no-wait", dest="wait", action="store_const", const=0, help="give up if it is held"
    )
    add_stop_grace(parser)
    parser = commands.add("unlock", unlock)
    parser.add_argument("name", metavar="NAME")
    parser.add_argument(
        "hold", metavar="HOLD_ID", nargs="?", help="needed if it has several holders"
    )
    add_reason(parser)


def lock(options: Namespace) -> int:
    """Run a command while holding a lock. Callers take turns, in order of arrival."""
    prepare(options)
    client = Client()
    nesting.check_lock(client, options.name, Exit.USAGE if options.wait is None else Exit.TRY_AGAIN)
    report = changes_only()

    def on_waiting(hold: LockHold) -> None:
        report(f"dibs: Waiting for the lock {hold.lock}; number {hold.position} in line.")

    taking = client.lock(
        options.name, limit=options.limit, wait=options.wait, on_waiting=on_waiting
    )
    with taking as hold:
        environment = {"DIBS_FENCE": str(hold.fence), "DIBS_SLOT": str(hold.slot)}
        environment |= nesting.hold_variable("lock", options.name, str(hold.id))
        if options.json:
            hold.on_finished = lambda answer: print_json(decode(answer, LockHold))
        return run_holding(
            hold,
            options.command,
            environment,
            stop_grace=options.stop_grace,
            keep_stdout_clear=options.json,
        )


def unlock(options: Namespace) -> None:
    """Break a lock whose holder is stuck or gone. It needs the scope `operate`."""
    client = Client()
    holders = [] if options.hold else client.lock_status(options.name).holders
    if len(holders) > 1:
        choices = "".join(f"\n  {each.id}  {holder_of(each)}" for each in holders)
        raise Failure(f"{options.name} has several holders. Name one:{choices}", Exit.USAGE)
    if not (options.hold or holders):
        return show(options, None, f"{options.name} is not held")
    hold = client.break_hold(options.name, options.hold or holders[0].id, reason=options.reason)
    warning = "If it is still alive, it works on until it next hears from Dibs."
    return show(options, hold, f"The hold of {holder_of(hold)} is {hold.status}. {warning}")


def holder_of(hold: LockHold) -> str:
    if hold.actor and hold.owner:
        return f"{hold.actor} ({hold.owner})"
    return hold.actor or hold.owner or hold.id
