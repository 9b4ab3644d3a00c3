"""Claims jobs' windows, and records workspaces."""

from dibs.http.gateway import serve
from dibs.jobs import routes as jobs
from dibs.wiring import services
from dibs.workspaces import routes as workspaces

handler = serve(services, *jobs.WRITES, *workspaces.WRITES)
