"""The route that monitors poll, and what the API says of itself and of a key."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

from msgspec import Struct

from dibs.features.meta.openapi import document
from dibs.model.keys import Scope
from dibs.model.limits import Limit
from dibs.runtime.http.routing import Access, Reply, Request, Route, Router
from dibs.runtime.keys.names import name_of
from dibs.runtime.services import Services


class Health(Struct):
    status: str


class Me(Struct):
    key_id: str | None
    name: str
    scopes: list[str]
    routes: list[str]
    """Those that this key may call, such as `GET /v1/apps/{app}`."""
    needs: dict[str, list[Scope]]
    """For each other route, the scopes of which it takes any one."""
    apps: list[str] | None
    jobs: list[str] | None
    locks: list[str] | None
    alerts: list[str] | None
    inboxes: list[str] | None


def router_for(all_routes: Callable[[], Iterable[Route]]) -> Router:
    router, described = Router(), cache(lambda: document(all_routes()))

    @router.route("GET /v1/health", Access.ANYONE, answers={200: Health})
    def health(_services: Services, _request: Request) -> Reply:
        """Say that the API answers. It uses no store, so strangers cannot run up a bill there."""
        return Reply(200, Health("ok"))

    @router.route("GET /v1/me", list(Scope), answers={200: Me}, checks_limits=list(Limit))
    def me(services: Services, request: Request) -> Reply:
        """Say what the caller's key may do."""
        grant, allowed, needs = request.grant, [], {}
        for route in all_routes():
            if isinstance(route.access, Access):
                continue
            if grant.has(*route.access) and route.is_within(grant.limits):
                allowed.append(route.key)
            else:
                needs[route.key] = list(route.access)
        limits = {kind.value: grant.limits.get(kind) for kind in Limit}
        name = grant.actor or name_of(services.table, str(grant.key_id))
        return Reply(200, Me(grant.key_id, name, sorted(grant.scopes), allowed, needs, **limits))

    @router.route("GET /openapi.json", Access.ANYONE, answers={200: dict[str, Any]})
    def openapi(_services: Services, _request: Request) -> Reply:
        """Describe this API."""
        return Reply(200, described())

    return router
