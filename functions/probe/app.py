"""Tries a destination for an operator. It is apart from `admin` because it reads credentials."""

from dibs.alerts import probe as channels
from dibs.http.gateway import serve
from dibs.wiring import services

handler = serve(services, *channels.ROUTES)
