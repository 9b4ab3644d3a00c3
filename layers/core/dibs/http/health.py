"""The route that a load balancer or a monitor polls."""

from msgspec import Struct

from dibs.http.routing import Access, Reply, Request, route
from dibs.services import Services


class Health(Struct):
    status: str


@route("GET /v1/health", Access.ANYONE, answers={200: Health})
def health(_services: Services, _request: Request) -> Reply:
    """Say that the API answers. It touches no store, so strangers cannot run up a bill there."""
    return Reply(200, Health("ok"))


ROUTES = (health,)
