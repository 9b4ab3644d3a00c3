"""Holds a request until something changes. Its concurrency can be set apart from the rest."""

from dibs.features.publishes import routes as publishes
from dibs.runtime.http.gateway import serve
from dibs.wiring import services

handler = serve(services, publishes.router)
