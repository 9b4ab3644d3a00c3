"""Claims jobs' windows, takes their pings, and records workspaces."""

from dibs.features.jobs import ping_routes as pings
from dibs.features.jobs import routes as jobs
from dibs.features.workspaces import routes as workspaces
from dibs.runtime.http.gateway import serve
from dibs.wiring import services

handler = serve(services, jobs.router, pings.router, workspaces.router)
