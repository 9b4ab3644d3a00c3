"""Keys, lists, and the routes that are open to all."""

from dibs.alerts import routes as alerts
from dibs.checks import routes as checks
from dibs.http.gateway import serve
from dibs.http.health import health
from dibs.jobs import routes as jobs
from dibs.keys import routes as keys
from dibs.publishes import routes as publishes
from dibs.wiring import services
from dibs.workspaces import routes as workspaces

handler = serve(
    services,
    health,
    *keys.ROUTES,
    *publishes.READS,
    *alerts.READS,
    *jobs.READS,
    *workspaces.READS,
    *checks.ROUTES,
)
