"""Turns OIDC tokens into keys. A function of its own, so that no other loads `cryptography`."""

from dibs.features.trust import routes as trust
from dibs.runtime.http.gateway import serve
from dibs.wiring import services

handler = serve(services, trust.router)
