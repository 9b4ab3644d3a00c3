"""`dibs job`."""

from argparse import Namespace
from collections.abc import Sequence
from itertools import islice

from dibs.cli import pings
from dibs.cli.commands import Commands, add_reason, show, table, utf8, when
from dibs.cli.times import add_window_options, window_named
from dibs.client import Client
from dibs.client.holding import stop_detail
from dibs.model.fields import clip
from dibs.model.jobs import JobView, Pause, Run, Span


def register(commands: Commands) -> None:
    jobs = commands.group("job", "Look at jobs, or pause, start or delete one.")
    jobs.add("list", list_jobs)
    pings.register(jobs)
    actions = {
        "show": show_job,
        "runs": runs,
        "pause": pause,
        "resume": resume,
        "run": start,
        "drop": drop,
        "delete": delete,
    }
    parsers = {name: jobs.add(name, action) for name, action in actions.items()}
    for parser in parsers.values():
        parser.add_argument("job", metavar="JOB")
    parsers["pause"].add_argument("--reason", type=utf8, metavar="TEXT", help="shown with the job")
    for name in ("resume", "drop", "delete"):
        add_reason(parsers[name])
    add_window_options(parsers["run"])


def list_jobs(options: Namespace) -> None:
    """List the jobs."""
    found = list(Client().jobs())
    listing = table(["JOB", "SCHEDULE", "WINDOW", "STATUS", "NEXT"], list(map(job_row, found)))
    show(options, found, *(listing if found else ["No jobs."]))


def job_row(job: JobView) -> Sequence[object]:
    last, terms = job.windows[-1] if job.windows else None, job.terms
    crons = f"{' and '.join(terms.crons)} {terms.tz or 'UTC'}"
    schedule = f"every {terms.every}" if terms.every else crons
    window = when(last.start if last else None)
    following = f"paused{_by(job.paused)}" if job.paused else when(job.next_window)
    debts = [name for name, spans in (("owed", job.owed), ("failed", job.failed)) if spans]
    status = last.status if last else "no run yet"
    status += f", with windows {' and '.join(debts)}" if debts else ""
    return [job.job, schedule, window, status, following]


def show_job(options: Namespace) -> None:
    """Show a job's terms, its last run, and what it owes."""
    job = Client().job(options.job)
    terms, run, paused = job.terms, job.running or job.last, job.paused
    last = job.windows[-1] if job.windows else None
    is_rerun = run and last and run.by_hand and run.window_start != last.start
    facts = {
        "Job": job.job,
        "Schedule": terms.describe(),
        "Declared": job.is_declared and "in dibs.toml",
        "Started by": "Dibs" if job.is_configured else "its callers",
        "Idempotent": terms.idempotent and "yes",
        "Retries": terms.retries,
        "Timeout": job.timeout,
        "Grace": terms.grace,
        "Catches up": terms.catch_up,
        "Severity": terms.severity,
        "Paused": paused and _describe_pause(paused),
        "Owed": _spans(job.owed),
        "Failed": _spans(job.failed),
        "Next window": not paused and when(job.next_window),
        "Overdue": job.is_overdue and "yes",
        "Last window": last and f"{when(last.start)} {last.status}",
        "Last run": run and is_rerun and f"for {when(run.window_start)}, {run.status}",
        "Run by": run and _runner(run),
        "Host": run and run.host,
        "Stopped by": run and run.stopped_by,
        "Error": run and run.error,
    }
    show(options, job, *(f"{name}: {fact}" for name, fact in facts.items() if fact))


def _by(pause: Pause) -> str:
    return f" by {pause.actor}" if pause.actor else ""


def _runner(run: Run) -> str | None:
    return "a ping" if run.pinged else run.actor


def _describe_pause(pause: Pause) -> str:
    return ": ".join(filter(None, [f"since {when(pause.since)}{_by(pause)}", pause.reason]))


def _spans(spans: list[Span]) -> str:
    return ", ".join(f"{when(each.start)} up to {when(each.end)}" for each in spans)


def runs(options: Namespace) -> None:
    """List a job's last runs."""
    found = list(islice(Client().runs(options.job), 20))
    headings = ["RUN", "WINDOW", "STATUS", "BY", "HOST", "DETAIL"]
    show(options, found, *table(headings, list(map(_run_row, found))))


def _run_row(run: Run) -> Sequence[object]:
    detail = clip(stop_detail(run.stopped_by) or run.error or run.phase or "", 100)
    return [run.id, when(run.window_start), run.status, _runner(run), run.host, detail]


def pause(options: Namespace) -> None:
    """Skip a job's windows, with no alert, until it is resumed."""
    job = Client().pause_job(options.job, reason=options.reason)
    under_way = ", and its run under way carries on" if job.running else ""
    show(options, job, f"{job.job} is paused{under_way}")


def resume(options: Namespace) -> None:
    """Expect runs of a paused job again."""
    job = Client().resume_job(options.job, reason=options.reason)
    show(options, job, f"{job.job} is resumed, and next expected at {when(job.next_window)}")


def start(options: Namespace) -> None:
    """Have Dibs start a job of dibs.toml now. This does not wait for the run."""
    client, window = Client(), None
    if options.window is not None:
        window = window_named(options.window, client.job(options.job).terms)
    run = client.start_job(options.job, window=window, again=options.again)
    started = f"Dibs is starting {run.job} for {when(run.window_start)}"
    show(options, run, f"{started}. `dibs job show {run.job}` tells how it ends.")


def drop(options: Namespace) -> None:
    """Give up the windows that a job owes or has failed, and resolve its alerts."""
    job = Client().drop_owed(options.job, reason=options.reason)
    show(options, job, f"{job.job} owes nothing now, and its alerts are resolved")


def delete(options: Namespace) -> None:
    """Stop expecting runs of a job, and resolve its alerts."""
    Client().delete_job(options.job, reason=options.reason)
    show(options, {"job": options.job}, f"{options.job} is deleted")
