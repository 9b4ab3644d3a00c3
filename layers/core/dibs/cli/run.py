"""`dibs run`."""

import sys
from argparse import Namespace
from datetime import UTC, datetime

from dibs.cli import nesting
from dibs.cli.commands import Commands, Exit, Failure, duration, print_json, say, utf8, when
from dibs.cli.process import add_stop_grace, prepare, run_holding
from dibs.cli.tick import Tick
from dibs.cli.times import add_window_options, host_zone, window_named
from dibs.client import Client, Hold
from dibs.client.calls.runs import Turn, When, checked
from dibs.model.alerts import Severity
from dibs.model.problems import Code


def register(commands: Commands) -> None:
    usage = "dibs run JOB (--every D | --cron EXPR [--tz ZONE]) [options] -- COMMAND..."
    parser = commands.add("run", run, usage)
    add = parser.add_argument
    add("job", metavar="JOB")
    schedule = parser.add_mutually_exclusive_group(required=True)
    schedule.add_argument("--every", type=duration, metavar="DURATION")
    schedule.add_argument("--cron", type=utf8, metavar="EXPR")
    add("--tz", type=utf8, metavar="ZONE", help="the zone of --cron; default: this host's")
    add("--idempotent", action="store_true", help="run even if Dibs or its table is down")
    add("--timeout", type=duration, metavar="DURATION", help="end a longer run")
    add("--retries", type=int, default=0, metavar="N", help="more tries a window, on any host")
    add("--grace", type=duration, metavar="DURATION", help="alert if this late")
    add("--catch-up", type=duration, metavar="DURATION", help="run windows missed in this time")
    add("--severity", type=str.upper, choices=[*map(str, Severity)], help="of alerts; default: P2")
    add("--keep-output", action="store_true", help="put a failure's last output in its alert")
    add_stop_grace(parser)
    add_window_options(parser)


def run(options: Namespace) -> int:
    """Run a command once per window, however many hosts have this same line."""
    prepare(options)
    client = Client()
    if options.retries:  # Without them, it skips a run that is under way, and waits for nothing.
        nesting.check_job(client, options.job)
    signals: list[int] = []
    tick = Tick(client, options.job, _terms(options), signals)
    outcome = tick.play(lambda turn: _perform(options, turn, signals))
    if (refusal := outcome.skipped) and options.window:  # Asked for by hand, so it is no skip.
        is_busy = refusal.code == Code.RUN_IN_PROGRESS
        raise Failure(refusal.detail, Exit.TRY_AGAIN if is_busy else Exit.FAILED)
    if options.json:
        print_json(outcome.run or refusal)
    # An ordinary skip is silent under cron, which mails any output.
    if refusal and (refusal.warn or (sys.stderr.isatty() and not options.json)):
        say(f"dibs: {refusal.detail}")
    return outcome.status


def _terms(options: Namespace) -> When:
    terms: When = {
        "every": options.every,
        "cron": options.cron,
        "tz": options.tz,
        "host_tz": host_zone() if options.cron and not options.tz else None,
        "idempotent": options.idempotent,
        "retries": options.retries,
        "grace": options.grace,
        "catch_up": options.catch_up,
        "severity": options.severity,
        "scheduled_at": datetime.now(UTC),
    }
    if options.retries:
        terms["back_off"] = True
    if options.window is not None:
        terms["window"] = window_named(options.window, checked(terms))
    if options.again:
        terms["again"] = True
    return terms


def _perform(options: Namespace, turn: Turn[Hold], signals: list[int]) -> int:
    assert turn.run and turn.hold
    environment = {
        "DIBS_FENCE": str(turn.run.fence or ""),
        "DIBS_RUN_ID": turn.run.id,
        "DIBS_WINDOW_START": when(turn.run.window_start),
        **nesting.hold_variable("job", options.job, turn.run.id),
    }
    return run_holding(
        turn.hold,
        options.command,
        environment,
        timeout=options.timeout,
        stop_grace=options.stop_grace,
        keep_stdout_clear=options.json,
        keep_output=options.keep_output,
        signals=signals,
    )
