"""Leases inboxes, and waits for their mail. Unlike `wait`, it reads credentials."""

from dibs.features.inboxes import routes as inboxes
from dibs.runtime.http.gateway import serve
from dibs.wiring import services

handler = serve(services, inboxes.router)
