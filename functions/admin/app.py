"""Keys, lists, and the routes that are open to all."""

from dibs import page
from dibs.alerts import routes as alerts
from dibs.checks import routes as checks
from dibs.http.gateway import serve
from dibs.http.health import health
from dibs.http.openapi import openapi_route
from dibs.jobs import routes as jobs
from dibs.keys import routes as keys
from dibs.publishes import routes as publishes
from dibs.wiring import routes, services
from dibs.workspaces import routes as workspaces

_OPEN = (health, openapi_route(routes), *page.ROUTES)
_READS = (*publishes.READS, *alerts.READS, *jobs.READS, *workspaces.READS, *checks.ROUTES)

handler = serve(services, *_OPEN, *keys.ROUTES, *_READS)
