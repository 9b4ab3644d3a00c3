"""`dibs dev` and `dibs demo`."""

import os
import time
from argparse import Namespace
from contextlib import suppress
from pathlib import Path

from dibs.cli.commands import (
    Commands,
    Exit,
    Failure,
    duration,
    needs_extra,
    print_json,
    print_lines,
    say,
)
from dibs.cli.config import DEFAULT_FILE, load
from dibs.cli.signals import unwind_on_signals


def register(commands: Commands) -> None:
    commands.add("demo", demo)
    parser = commands.add("dev", dev)
    parser.add_argument("--port", type=int, default=8420, help="0 takes any free port")
    parser.add_argument("--smtp-port", type=int, default=0, help="default: any free port")
    parser.add_argument("--config", type=Path, metavar="FILE", help="default: ./dibs.toml, if any")
    parser.add_argument("--aws-endpoint", metavar="URL", help="use this emulator, not a new one")
    parser.add_argument(
        "--tick", type=duration, metavar="DURATION", help="fire schedules this often"
    )
    parser.add_argument(
        "--concurrency",
        type=int,
        default=1000,
        metavar="N",
        help="the account's Lambda concurrency (default: 1000; a new account may have 10)",
    )
    parser.add_argument(
        "--parameter",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="set a parameter of template.yaml",
    )


def dev(options: Namespace) -> None:
    """Run Dibs on this machine, with no AWS account."""
    with needs_extra("local"):
        from dibs.tools.local.runner import Options, StartupError, run_locally

    path = options.config or (DEFAULT_FILE if DEFAULT_FILE.exists() else None)
    wanted = Options(
        port=options.port,
        smtp_port=options.smtp_port,
        config=load(path) if path else None,
        aws_endpoint=options.aws_endpoint,
        tick=options.tick,
        parameters=dict(each.partition("=")[::2] for each in options.parameter),
        concurrency=options.concurrency,
    )
    unwind_on_signals()
    try:
        with suppress(KeyboardInterrupt), run_locally(wanted, say) as ready:
            if options.json:
                print_json(ready)
            else:
                print_lines(f"export DIBS_URL={ready.url} DIBS_API_KEY={ready.key}")
            kept = "kept by the emulator" if options.aws_endpoint else "in memory, and ends with it"
            say(f"Dibs is at {ready.url}, with {path or 'no dibs.toml'}. Its data is {kept}.")
            say(f"This link signs in to its console: {ready.url}/#key={ready.key}")
            say(f"It takes mail over SMTP at {ready.smtp}. Press Ctrl-C to stop.")
            while True:  # A signal that another thread catches does not end an endless wait.
                time.sleep(0.2)
    except StartupError as error:
        raise Failure(str(error), Exit.USAGE) from None
    # As Lambda does, end the functions where they are. Python would wait for their thread pools.
    os._exit(0)


def demo(options: Namespace) -> int:
    """Replay the failures that Dibs prevents, on this machine."""
    with needs_extra("local"):
        from dibs.tools.local.demo import play

    unwind_on_signals()
    tell = say if options.json else print_lines
    scenes = play(lambda text: tell(*text.split("\n")))
    if options.json:
        print_json({"scenes": scenes})
    return 0 if all(scene.held for scene in scenes) else Exit.FAILED
