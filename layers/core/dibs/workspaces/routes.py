"""The Workspaces section of the API."""

from itertools import islice

from dibs.http.routing import Reply, Request, route
from dibs.model.fields import Page, PageQuery
from dibs.model.keys import Scope
from dibs.model.problems import Code, Rejected
from dibs.model.workspaces import Workspace, WorkspaceRequest
from dibs.services import Services
from dibs.workspaces import store
from dibs.workspaces.store import WorkspaceRow

_WORKSPACE = "/v1/workspaces/{id}"
_READERS = [Scope.READ, Scope.WORKSPACE]


@route(f"PUT {_WORKSPACE}", [Scope.WORKSPACE], body=WorkspaceRequest, answers={200: Workspace})
def put_workspace(services: Services, request: Request) -> Reply:
    """Record a workspace's sandbox and state."""
    wanted, now = request.body(WorkspaceRequest), services.clock.now()
    row = WorkspaceRow.of(request.path["id"])
    written = store.write(services.table, row, wanted.sandbox_id, wanted.state, now)
    return Reply(200, written.row.view(now))


@route(f"DELETE {_WORKSPACE}", [Scope.WORKSPACE], answers={204: None})
def delete_workspace(services: Services, request: Request) -> Reply:
    """Forget a workspace."""
    services.table.delete(WorkspaceRow.of(request.path["id"]))
    return Reply(204)


@route(f"GET {_WORKSPACE}", _READERS, answers={200: Workspace})
def get_workspace(services: Services, request: Request) -> Reply:
    """Read a workspace."""
    workspace = services.table.read(WorkspaceRow.of(request.path["id"])).view(services.clock.now())
    if workspace is None:
        raise Rejected(Code.NOT_FOUND, "No workspace has that id. Check it, and its letter case.")
    return Reply(200, workspace)


@route("GET /v1/workspaces", _READERS, query=PageQuery, answers={200: Page[Workspace]})
def list_workspaces(services: Services, request: Request) -> Reply:
    """List the workspaces, by id."""
    query, now = request.query(PageQuery), services.clock.now()
    # Each partition holds about an eighth of a page.
    rows = store.rows(services.table, query.after, page_size=query.limit // 4 + 2)
    found = list(islice(filter(None, (row.view(now) for row in rows)), query.limit + 1))
    shown = found[: query.limit]
    return Reply(200, Page(shown, shown[-1].id if len(found) > query.limit else None))


WRITES = (put_workspace, delete_workspace)
READS = (get_workspace, list_workspaces)
ROUTES = (*WRITES, *READS)
