"""`dibs run`."""

import sys
from argparse import Namespace
from datetime import UTC, datetime
from typing import TypeVar

from dibs.cli import nesting
from dibs.cli.commands import Commands, Exit, Failure, duration, print_json, say, show, utf8, when
from dibs.cli.process import add_stop_grace, prepare, run_holding
from dibs.cli.tick import Outcome, Tick
from dibs.cli.times import add_window_options, host_zone, window_named
from dibs.client import Client, Hold, host
from dibs.client.calls.turns import Turn, When, checked
from dibs.model.alerts import Severity
from dibs.model.problems import Code

T = TypeVar("T")


def register(commands: Commands) -> None:
    usage = "dibs run JOB [--every D | --cron EXPR... [--tz ZONE]] [options] -- COMMAND..."
    parser = commands.add("run", run, usage)
    add = parser.add_argument
    add("job", metavar="JOB", help="one that dibs.toml declares needs no schedule or other terms")
    schedule = parser.add_mutually_exclusive_group()
    schedule.add_argument("--every", type=duration, action="append", metavar="DURATION")
    schedule.add_argument(
        "--cron", type=utf8, action="append", metavar="EXPR", help="repeat it for several times"
    )
    add("--tz", type=utf8, action="append", metavar="ZONE", help="of --cron; default: this host's")
    add("--idempotent", action="store_true", help="run even if Dibs or its table is down")
    add("--timeout", type=duration, metavar="DURATION", help="end a longer run")
    add("--retries", type=int, metavar="N", help="more tries a window, on any host")
    add("--grace", type=duration, metavar="DURATION", help="alert if this late")
    add("--catch-up", type=duration, metavar="DURATION", help="run windows missed in this time")
    add("--severity", type=str.upper, choices=[*map(str, Severity)], help="of alerts; default: P2")
    add("--keep-output", action="store_true", help="put a failure's last output in its alert")
    add("--wait", action="store_true", help="follow a run elsewhere, and exit with its result")
    add("--dry-run", action="store_true", help="say which window would run, and claim nothing")
    add_stop_grace(parser)
    add_window_options(parser)


def run(options: Namespace) -> int:
    """Run a command once per window, however many hosts have this same line."""
    if options.command or not options.dry_run:
        prepare(options)
    client = Client()
    terms = _terms(client, options)
    if options.dry_run:
        _preview(client, options, terms)
        return 0
    # Otherwise it skips a run that is under way, and waits for nothing.
    if options.retries or options.wait:
        nesting.check_job(client, options.job)
    signals: list[int] = []
    tick = Tick(client, options.job, terms, signals)
    outcome = tick.play(lambda turn: _perform(options, turn, signals))
    if (refusal := outcome.skipped) and options.window:  # Asked for by hand, so it is no skip.
        is_busy = refusal.code == Code.RUN_IN_PROGRESS
        raise Failure(refusal.detail, Exit.TRY_AGAIN if is_busy else Exit.FAILED)
    if options.json:
        print_json(outcome.run or refusal)
    if refusal and (_is_news(client, options.job, outcome) or _is_watched(options, outcome)):
        say(f"dibs: {refusal.detail}")
    return outcome.status


def _is_news(client: Client, job: str, outcome: Outcome) -> bool:
    """Cron mails any output, so an ordinary skip is silent, and a failed window is told once."""
    assert outcome.skipped
    if outcome.status and (window := outcome.skipped.window_start):
        return host.mark_as_told(client.url, job, window)
    return bool(outcome.status or outcome.skipped.warn)


def _is_watched(options: Namespace, outcome: Outcome) -> bool:
    return sys.stderr.isatty() and bool(outcome.status or not options.json)


def _terms(client: Client, options: Namespace) -> When:
    """What was not typed is left out, so that it cannot disagree with dibs.toml."""
    terms: When = {
        "every": _only(options.every, "--every", "Give one, or repeat --cron for several times."),
        "cron": options.cron,
        "tz": _only(options.tz, "--tz", "A job has one zone, so give each zone a job of its own."),
        "host_tz": host_zone() if options.cron and not options.tz else None,
        "idempotent": options.idempotent or None,
        "retries": options.retries,
        "grace": options.grace,
        "catch_up": options.catch_up,
        "severity": options.severity,
        "scheduled_at": datetime.now(UTC),
        "back_off": True,
        "wait": options.wait,
    }
    if options.window is not None:
        given = checked(terms)
        schedule = given if given.has_schedule else client.preview_run(options.job, **terms).terms
        terms["window"] = window_named(options.window, schedule)
    if options.again:
        terms["again"] = True
    return terms


def _only(values: list[T] | None, option: str, advice: str) -> T | None:
    if values and len(set(values)) > 1:
        raise Failure(f"{option} is given more than once. {advice}", Exit.USAGE)
    return values[0] if values else None


def _preview(client: Client, options: Namespace, terms: When) -> None:
    preview = client.preview_run(options.job, **terms)
    if preview.warning:
        say(f"dibs: {preview.warning}")
    now = f"nothing. {preview.skipped.detail}" if preview.skipped else when(preview.window)
    show(
        options,
        preview,
        f"Schedule: {preview.terms.describe()}",
        f"Would run now: {now}",
        "Next windows:",
        *(f"  {when(each)}" for each in preview.next_windows),
    )


def _perform(options: Namespace, turn: Turn[Hold], signals: list[int]) -> int:
    assert turn.run and turn.hold
    if turn.timeout and options.timeout not in (None, turn.timeout):
        say(
            f"dibs: dibs.toml gives {options.job} a timeout of {turn.timeout}, so "
            f"`--timeout {options.timeout}` is ignored. Take it out, or change dibs.toml."
        )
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
        timeout=turn.timeout or options.timeout,
        stop_grace=options.stop_grace,
        keep_stdout_clear=options.json,
        keep_output=options.keep_output,
        signals=signals,
    )
