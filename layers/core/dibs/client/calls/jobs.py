"""Jobs and workspaces."""

from datetime import datetime

from dibs.client.api import Api, delete, fetch, items, path_to
from dibs.client.steps import Call, Stream
from dibs.model.fields import Page
from dibs.model.jobs import JobView, Run
from dibs.model.workspaces import Workspace


def job(api: Api, job: str) -> Call[JobView]:
    return fetch(api, JobView, "GET", path_to("jobs", job))


def jobs(api: Api) -> Stream[JobView]:
    return items(api, Page[JobView], path_to("jobs"))


def runs(api: Api, job: str) -> Stream[Run]:
    return items(api, Page[Run], path_to("jobs", job, "runs"))


def pause_job(api: Api, job: str, *, reason: str | None = None) -> Call[JobView]:
    """Skip every window until the job is resumed, with no alert."""
    return fetch(api, JobView, "PUT", path_to("jobs", job, "pause"), {"reason": reason})


def resume_job(api: Api, job: str, *, reason: str | None = None) -> Call[JobView]:
    return fetch(api, JobView, "DELETE", path_to("jobs", job, "pause"), query={"reason": reason})


def start_job(
    api: Api, job: str, *, window: datetime | None = None, again: bool = False
) -> Call[Run]:
    """Have Dibs start a job of dibs.toml now, for its current window or a past one."""
    body = {"window": window, "again": again}
    return fetch(api, Run, "POST", path_to("jobs", job, "start"), body)


def drop_owed(api: Api, job: str, *, reason: str | None = None) -> Call[JobView]:
    """Give up the windows that are owed or have failed, and resolve the job's alerts."""
    return fetch(api, JobView, "DELETE", path_to("jobs", job, "owed"), query={"reason": reason})


def delete_job(api: Api, job: str, *, reason: str | None = None) -> Call[None]:
    return delete(api, path_to("jobs", job), query={"reason": reason})


def put_workspace(api: Api, workspace_id: str, sandbox_id: str, state: str) -> Call[Workspace]:
    body = {"sandbox_id": sandbox_id, "state": state}
    return fetch(api, Workspace, "PUT", path_to("workspaces", workspace_id), body)


def workspace(api: Api, workspace_id: str) -> Call[Workspace]:
    return fetch(api, Workspace, "GET", path_to("workspaces", workspace_id))


def workspaces(api: Api) -> Stream[Workspace]:
    return items(api, Page[Workspace], path_to("workspaces"))


def delete_workspace(api: Api, workspace_id: str) -> Call[None]:
    return delete(api, path_to("workspaces", workspace_id))
