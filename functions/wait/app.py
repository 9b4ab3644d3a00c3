"""Holds a request until something changes. Its concurrency can be set apart from the rest."""

from dibs.http.gateway import serve
from dibs.publishes import routes as publishes
from dibs.wiring import services

handler = serve(services, *publishes.WAITS)
