"""Takes alerts and silences."""

from dibs.features.alerts import routes as alerts
from dibs.runtime.http.gateway import serve
from dibs.wiring import services

handler = serve(services, alerts.router)
