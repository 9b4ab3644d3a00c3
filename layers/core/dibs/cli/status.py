"""`dibs status`."""

from argparse import Namespace
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from dibs.cli.commands import Commands, show, table, when
from dibs.client import Client, Refused
from dibs.model.alerts import AlertView
from dibs.model.fields import clip
from dibs.model.problems import Code
from dibs.model.publishes import AppView, Deployment


def register(commands: Commands) -> None:
    commands.add("status", status).add_argument(
        "app", metavar="APP", nargs="?", help="list this app's last deployments instead"
    )


def status(options: Namespace) -> None:
    """Show what is going on, as far as the key may see."""
    client = Client()
    if options.app:
        history = [d for d, _ in zip(client.deployments(options.app), range(20), strict=False)]
        headings = ["DEPLOYMENT", "CREATED", "STATUS", "REVISION", "DETAIL"]
        show(options, {"deployments": history}, table(headings, list(map(_deployment, history))))
        return
    sections: dict[str, tuple[Iterable[Any], Sequence[str], Callable[[Any], Sequence[object]]]] = {
        "apps": (client.apps(), ["APP", "SLUG", "LIVE", "BUILDING", "QUEUED", "LAST"], _app),
        "alerts": (client.alerts(), ["ALERT", "STATE", "RAISED", "REPEATS", "DELIVERIES"], _alert),
    }
    found, tables, refusals = {}, [], []
    for name, (listing, headings_of, row_of) in sections.items():
        try:
            found[name] = items = list(listing)
        except Refused as refusal:
            refusals.append(refusal)
            if refusal.code != Code.FORBIDDEN or len(refusals) == len(sections):
                raise
        else:
            tables.append(table(headings_of, list(map(row_of, items))) if items else f"No {name}.")
    show(options, found, "\n\n".join(tables))


def _app(app: AppView) -> Sequence[object]:
    work = [d and clip(d.revision or d.id, 28) for d in (app.live, app.building, app.queued)]
    return [app.app, app.slug, *work, app.last and app.last.status]


def _alert(alert: AlertView) -> Sequence[object]:
    deliveries = ", ".join(f"{each.channel} {each.status}" for each in alert.deliveries)
    state = f"{alert.severity} {alert.state}"
    return [alert.key, state, when(alert.raised_at), alert.suppressed, deliveries]


def _deployment(each: Deployment) -> Sequence[object]:
    detail = clip(each.error or each.url or each.phase or "", 80)
    return [each.id, when(each.created_at), each.status, each.revision, detail]
