"""Tries a destination for an operator. It is apart from `admin` because it reads credentials."""

from dibs.features.alerts import probe as alerts
from dibs.features.verify import routes as verify
from dibs.runtime.http.gateway import serve
from dibs.wiring import services

handler = serve(services, alerts.router, verify.router)
