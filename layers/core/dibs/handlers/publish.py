"""Claims an app's build slot, or gives it up."""

from dibs.features.publishes import routes as publishes
from dibs.runtime.http.gateway import serve
from dibs.wiring import services

handler = serve(services, publishes.router)
