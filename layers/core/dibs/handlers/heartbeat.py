"""Hears from holders. A function of its own, so that no flood of requests can starve a build."""

from dibs.features.jobs import routes as jobs
from dibs.features.locks import routes as locks
from dibs.features.publishes import routes as publishes
from dibs.runtime.http.gateway import serve
from dibs.wiring import services

handler = serve(services, jobs.router, locks.router, publishes.router)
