"""Claims an app's build slot, or gives it up."""

from dibs.http.gateway import serve
from dibs.publishes import routes as publishes
from dibs.wiring import services

handler = serve(services, *publishes.WRITES)
