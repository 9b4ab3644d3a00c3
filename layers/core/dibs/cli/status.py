"""`dibs status`."""

import shutil
import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from dibs.cli import alert_text
from dibs.cli.commands import Commands, paragraphs, show, table, when
from dibs.cli.jobs import job_row
from dibs.cli.locks import holder_of
from dibs.client import Client, Refused
from dibs.client.api import path_to
from dibs.client.holding import stop_detail
from dibs.model.fields import clip
from dibs.model.jobs import JobView, RunStatus
from dibs.model.listing import Listing, Order
from dibs.model.locks import LockView
from dibs.model.problems import Code
from dibs.model.publishes import AppView, Deployment, Status

_SCREEN = 23  # Of 24 lines, the prompt takes one.


@dataclass(frozen=True)
class Section:
    headings: Sequence[str]
    row: Callable[[Any], Sequence[object]]
    needs_attention: Callable[[Any], bool]


class Ranked(NamedTuple):
    rows: list[Any]
    """Those that were read, with the ones that need attention first."""
    total: int
    needy: int


def register(commands: Commands) -> None:
    parser = commands.add("status", status)
    parser.add_argument(
        "app", metavar="APP", nargs="?", help="list this app's last deployments instead"
    )
    parser.add_argument("--all", action="store_true", help="show every row, not only one screen")


def status(options: Namespace) -> None:
    """Show what is going on, with what needs attention first, as far as the key may see."""
    client = Client()
    if options.app:
        history = list(islice(client.deployments(options.app), 20))
        headings = ["DEPLOYMENT", "CREATED", "STATUS", "REVISION", "BY", "DETAIL"]
        show(options, {"deployments": history}, *table(headings, list(map(_deployment, history))))
        return
    is_whole = options.all or options.json
    found = _read(client, is_whole=is_whole)
    rows = {name: each.items for name, each in found.items()}
    firing = alert_text.describe_counts(client.alert_counts()) if rows.get("alerts") else ""
    lines = _draw(found, firing, is_whole=is_whole)
    if sys.stdout.isatty() and not is_whole:
        lines = [clip(each, shutil.get_terminal_size().columns) for each in lines]
    show(options, rows, *lines)


def _read(client: Client, *, is_whole: bool) -> dict[str, Listing[Any]]:
    def first_screen(name: str, kind: Any) -> Listing[Any]:
        query = {"order": Order.ATTENTION, "limit": _SCREEN}
        listing: Listing[Any] = client.fetch(kind, "GET", path_to(name), query=query)
        return listing

    # Locks have no order of attention, and only those in use are listed.
    readers: dict[str, Callable[[], Listing[Any]]] = {
        "alerts": lambda: Listing(list(islice(client.alerts(), None if is_whole else _SCREEN))),
        "apps": lambda: Listing(list(client.apps())),
        "jobs": lambda: Listing(list(client.jobs())),
        "checks": lambda: Listing(list(client.checks())),
        "locks": lambda: Listing(list(client.locks())),
    }
    if not is_whole:
        kinds = {"apps": Listing[AppView], "jobs": Listing[JobView], "checks": Listing[JobView]}
        readers |= {name: partial(first_screen, name, kind) for name, kind in kinds.items()}
    with ThreadPoolExecutor() as threads:
        listings = {name: threads.submit(read) for name, read in readers.items()}
    allowed = [name for name, listing in listings.items() if not _is_forbidden(listing.exception())]
    # If the key may see nothing, the first refusal is raised.
    return {name: listings[name].result() for name in allowed or listings}


def _draw(found: dict[str, Listing[Any]], firing: str, *, is_whole: bool) -> list[str]:
    ranked = {name: _rank(_SECTIONS[name], each) for name, each in found.items() if each.items}
    empty = " ".join(f"No {name}." for name in found if name not in ranked)
    # Beside its rows, a section has its headings, a last line, and a gap before the next.
    shares = _share(ranked, None if is_whole else _SCREEN + 1 - 3 * len(ranked) - 2 * bool(empty))
    blocks = []
    for name in sorted(ranked, key=lambda name: not ranked[name].needy):
        section, (rows, total, needy), share = _SECTIONS[name], ranked[name], shares[name]
        lines = table(section.headings, list(map(section.row, rows[:share])))
        if name == "alerts":
            lines.append(firing + (" See the rest with: dibs alerts" if total > share else ""))
        elif total > share:
            note = f", {needy - share:,} needing attention" if needy > share else ""
            lines.append(f"{total - share:,} more{note}. See the rest with: dibs status --all")
        blocks.append(lines)
    return paragraphs([*blocks, [empty] if empty else None])


def _rank(section: Section, listing: Listing[Any]) -> Ranked:
    """A list in the order of attention begins with those that it counts as needing it."""
    counted, rows = listing.needing_attention or 0, listing.items
    rest = sorted(rows[counted:], key=section.needs_attention, reverse=True)
    needy = counted + sum(map(section.needs_attention, rest))
    return Ranked(rows[:counted] + rest, listing.total or len(rows), needy)


def _share(ranked: dict[str, Ranked], room: int | None) -> Counter[str]:
    """Each section gets one row. Then they take turns, first with the rows that need attention."""
    turns = sorted(
        (index >= max(1, each.needy), index, name)
        for name, each in ranked.items()
        for index in range(len(each.rows))
    )
    return Counter(name for *_, name in turns[:room])


def _is_forbidden(error: BaseException | None) -> bool:
    return isinstance(error, Refused) and error.code == Code.FORBIDDEN


def _app(app: AppView) -> Sequence[object]:
    work = [
        clip(d.revision or d.id, 28) if d else None for d in (app.live, app.building, app.queued)
    ]
    if app.queue_length > 1:
        work[-1] = f"{work[-1]} and {app.queue_length - 1} more"
    by = f" by {clip(app.freeze.actor, 30)}" if app.freeze and app.freeze.actor else ""
    frozen = app.freeze and f"frozen{by}: {clip(app.freeze.reason, 40)}"
    return [app.app, app.slug, *work, frozen or (app.last and app.last.status)]


def _lock(lock: LockView) -> Sequence[object]:
    owners = clip(", ".join(map(holder_of, lock.holders)), 60)
    since = when(lock.holders[0].started_at if lock.holders else None)
    return [lock.lock, lock.limit, owners, since, len(lock.waiters)]


def _deployment(each: Deployment) -> Sequence[object]:
    stop = None if each.status is Status.SUCCEEDED else stop_detail(each.stopped_by)
    detail = clip(" ".join(filter(None, [stop, each.error or each.url or each.phase])), 80)
    by = " for ".join(filter(None, [each.actor, each.requested_by]))
    return [each.id, when(each.created_at), each.status, each.revision, by, detail]


def _app_is_stuck(app: AppView) -> bool:
    return bool(app.freeze or (app.last and app.last.status in (Status.FAILED, Status.ABANDONED)))


def _job_has_failed(job: JobView) -> bool:
    failures = (RunStatus.FAILED, RunStatus.DEAD, RunStatus.MISSED)
    return bool(job.owed or job.failed or (job.last and job.last.status in failures))


_SECTIONS = {
    "alerts": Section(alert_text.HEADINGS, alert_text.row, lambda alert: alert.is_firing),
    "apps": Section(["APP", "SLUG", "LIVE", "BUILDING", "QUEUED", "LAST"], _app, _app_is_stuck),
    "jobs": Section(["JOB", "SCHEDULE", "WINDOW", "STATUS", "NEXT"], job_row, _job_has_failed),
    "checks": Section(["CHECK", "SCHEDULE", "WINDOW", "STATUS", "NEXT"], job_row, _job_has_failed),
    "locks": Section(
        ["LOCK", "LIMIT", "HELD BY", "SINCE", "WAITING"], _lock, lambda lock: bool(lock.waiters)
    ),
}
