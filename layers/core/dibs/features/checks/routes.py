"""The routes that show how the checks have gone."""

from dibs.features.checks.rows import CheckRow
from dibs.features.jobs import views
from dibs.model.fields import Page, PageQuery
from dibs.model.jobs import JobView, Run
from dibs.model.keys import Scope
from dibs.model.listing import Listing, ListQuery
from dibs.runtime.http.routing import Reply, Request, Router
from dibs.runtime.services import Services

router = Router()

_READERS = [Scope.READ, Scope.INBOX]


@router.route("GET /v1/checks", _READERS, answers={200: Listing[JobView]})
def list_checks(services: Services, request: Request, query: ListQuery) -> Reply:
    """List the checks. A window's `seconds` is its delivery time; `reason` explains a miss."""
    return views.page(services, CheckRow, services.settings.config.checks, query, request.grant)


@router.route("GET /v1/checks/{check}", _READERS, answers={200: JobView})
def get_check(services: Services, request: Request) -> Reply:
    """Show a check, with its last windows."""
    return views.one(services, _row(request), services.settings.config.checks)


@router.route("GET /v1/checks/{check}/runs", _READERS, answers={200: Page[Run]})
def list_check_runs(services: Services, request: Request, query: PageQuery) -> Reply:
    """List a check's runs, newest first."""
    return views.runs(services, _row(request), services.settings.config.checks, query)


def _row(request: Request) -> CheckRow:
    return CheckRow.named(request.path["check"])
