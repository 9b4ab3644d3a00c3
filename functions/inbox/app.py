"""Leases inboxes, and waits for their mail. Unlike `wait`, it reads credentials."""

from dibs.http.gateway import serve
from dibs.inboxes import routes as inboxes
from dibs.wiring import services

handler = serve(services, *inboxes.ROUTES)
