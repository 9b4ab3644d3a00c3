"""The Workspaces section of the API."""

from itertools import islice

from dibs.features.workspaces.reports import ReconcilerRow
from dibs.features.workspaces.rows import WorkspaceRow, read_all, write
from dibs.model.fields import Page, PageQuery
from dibs.model.keys import Scope
from dibs.model.problems import Code, Rejected
from dibs.model.workspaces import Confirmation, MissingReport, Workspace, WorkspaceRequest
from dibs.runtime.http.routing import Reply, Request, Router
from dibs.runtime.services import Services

router = Router()

_WORKSPACE = "/v1/workspaces/{id}"
_READERS = [Scope.READ, Scope.WORKSPACE]


@router.route(f"PUT {_WORKSPACE}", [Scope.WORKSPACE], answers={200: Workspace})
def put_workspace(services: Services, request: Request, body: WorkspaceRequest) -> Reply:
    """Record a workspace's sandbox and state."""
    now = services.clock.now()
    row = WorkspaceRow.of(request.path["id"])
    written = write(services.table, row, body.sandbox_id, body.state, now, by_owner=True)
    return Reply(200, written.row.view(now))


@router.route(f"DELETE {_WORKSPACE}", [Scope.WORKSPACE], answers={204: None})
def delete_workspace(services: Services, request: Request) -> Reply:
    """Forget a workspace."""
    services.table.delete(WorkspaceRow.of(request.path["id"]))
    return Reply(204)


@router.route(f"GET {_WORKSPACE}", _READERS, answers={200: Workspace})
def get_workspace(services: Services, request: Request) -> Reply:
    """Read a workspace."""
    workspace = services.table.read(WorkspaceRow.of(request.path["id"])).view(services.clock.now())
    if workspace is None:
        raise Rejected(Code.NOT_FOUND, "No workspace has that id. Check it, and its letter case.")
    return Reply(200, workspace)


@router.route("GET /v1/workspaces", _READERS, answers={200: Page[Workspace]})
def list_workspaces(services: Services, request: Request, query: PageQuery) -> Reply:
    """List the workspaces, by id."""
    now = services.clock.now()
    # Each partition holds about an eighth of a page.
    rows = read_all(services.table, query.after, page_size=query.limit // 4 + 2)
    found = list(islice(filter(None, (row.view(now) for row in rows)), query.limit + 1))
    shown = found[: query.limit]
    return Reply(200, Page(shown, shown[-1].id if len(found) > query.limit else None))


@router.route(
    "GET /v1/reconciler/missing", _READERS, answers={200: MissingReport}, refusals=[Code.NOT_FOUND]
)
def get_missing_workspaces(services: Services, request: Request) -> Reply:
    """Read which workspaces the reconciler will not mark as gone without a confirmation."""
    return Reply(200, services.table.read(ReconcilerRow.only()).view(services.clock.now()))


@router.route(
    "POST /v1/reconciler/confirm",
    [Scope.OPERATE],
    answers={200: MissingReport},
    refusals=[Code.NOT_FOUND, Code.OUTDATED],
)
def confirm_missing_workspaces(services: Services, request: Request, body: Confirmation) -> Reply:
    """Let the next pass mark a report's workspaces as gone."""
    table, now = services.table, services.clock.now()
    stored = table.read(ReconcilerRow.only())
    return Reply(
        200, table.change(stored, lambda row: row.confirm(body.report, request.actor(), now))
    )
