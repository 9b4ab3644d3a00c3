"""Hears from holders. A function of its own, so that no flood of requests can starve a build."""

from dibs.http.gateway import serve
from dibs.jobs import routes as jobs
from dibs.publishes import routes as publishes
from dibs.wiring import services

handler = serve(services, *publishes.HOLDS, *jobs.HOLDS)
