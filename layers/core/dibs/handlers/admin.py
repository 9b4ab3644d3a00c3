"""Keys, lists, and the routes that are open to all."""

from dibs.runtime.http.gateway import serve
from dibs.wiring import routes, services

handler = serve(services, routes())
