"""Takes alerts and silences."""

from dibs.alerts import routes as alerts
from dibs.http.gateway import serve
from dibs.wiring import services

handler = serve(services, *alerts.WRITES)
