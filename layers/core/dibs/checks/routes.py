"""The routes that show how the checks have gone."""

from dibs.checks.store import CheckRow
from dibs.http.routing import Reply, Request, route
from dibs.jobs.routes import page_of_jobs, page_of_runs
from dibs.model.fields import Page, PageQuery
from dibs.model.jobs import JobView, Run
from dibs.model.keys import Scope
from dibs.services import Services

_READERS = [Scope.READ, Scope.INBOX]


@route("GET /v1/checks", _READERS, query=PageQuery, answers={200: Page[JobView]})
def list_checks(services: Services, request: Request) -> Reply:
    """List the checks. A window's `seconds` is its delivery time; `reason` explains a miss."""
    return page_of_jobs(services, CheckRow, request)


@route("GET /v1/checks/{check}/runs", _READERS, query=PageQuery, answers={200: Page[Run]})
def list_check_runs(services: Services, request: Request) -> Reply:
    """List a check's runs, newest first."""
    return page_of_runs(services, CheckRow.named(request.path["check"]), request)


ROUTES = (list_checks, list_check_runs)
