"""Takes locks, keeps waiters' places in line, and breaks locks."""

from dibs.features.locks import routes as locks
from dibs.runtime.http.gateway import serve
from dibs.wiring import services

handler = serve(services, locks.router)
