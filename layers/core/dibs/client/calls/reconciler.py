"""The reconciler's report of missing workspaces."""

from dibs.client.api import Api, fetch, path_to
from dibs.client.errors import Refused
from dibs.client.steps import Call
from dibs.model.problems import Code
from dibs.model.workspaces import MissingReport


def missing_workspaces(api: Api) -> Call[MissingReport | None]:
    try:
        return (yield from fetch(api, MissingReport, "GET", path_to("reconciler", "missing")))
    except Refused as refusal:
        if refusal.code != Code.NOT_FOUND:
            raise
        return None


def confirm_missing_workspaces(api: Api, report_id: str) -> Call[MissingReport]:
    body = {"report": report_id}
    return fetch(api, MissingReport, "POST", path_to("reconciler", "confirm"), body)
