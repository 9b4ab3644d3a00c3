"""The Lambda handler behind API Gateway: check the caller, run the route, shape the answer."""

import base64
from codecs import BOM_UTF8
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Any

from msgspec import Struct, defstruct

from dibs import __version__
from dibs.model.codec import Invalid, convert, decode, encode
from dibs.model.problems import Code, Problem, Rejected, StoreUnreachable, UnreadableRow, problem
from dibs.runtime.http.routing import Access, Reply, Request, Route, path_kind
from dibs.runtime.keys.grants import Grant
from dibs.runtime.keys.signed import read_grant
from dibs.runtime.services import Services
from dibs.system.telemetry import correlation_id, log, log_fault, record

Event = Mapping[str, Any]
Handler = Callable[[Event, object], dict[str, Any]]

_ALWAYS = {
    "cache-control": "no-store",
    "x-content-type-options": "nosniff",
    "dibs-version": __version__,  # By this, dibs.js tells Dibs's answer from a proxy's.
}


def serve(services: Callable[[], Services], *routers: Iterable[Route]) -> Handler:
    """template.yaml decides which of these routes reach the function."""
    by_key = {route.key: route for router in routers for route in router}

    def handler(event: Event, _context: object) -> dict[str, Any]:
        correlation_id.set(event["requestContext"]["requestId"])
        return render(_answer(services(), by_key[event["routeKey"]], event))

    return handler


def _answer(services: Services, route: Route, event: Event) -> Reply | Problem:
    try:
        grant = _admit(services, route, event)
        request = Request(grant, event.get("pathParameters") or {}, event["headers"])
        return route.handle(services, request, **_parse(route, request, event))
    except Invalid as error:
        where = {"field": error.field} if error.field else {}
        what = str(error) if error.field else f"The body {error.cause}"
        refusal = problem(Code.INVALID_REQUEST, f"{what}.", **where)
    except Rejected as error:
        refusal = error.problem
    except UnreadableRow as error:
        log_fault("row unreadable", route=route.key)
        record("api.store_unreachable")
        return problem(Code.STORE_UNREACHABLE, f"{error}.")
    except StoreUnreachable as error:
        log_fault("store unreachable", route=route.key)
        record("api.store_unreachable")
        return problem(Code.STORE_UNREACHABLE, f"{error}. {error.advice}")
    except Exception:
        log_fault("request failed", route=route.key)
        record("api.internal_error")
        return problem(
            Code.INTERNAL_ERROR,
            f"Dibs failed. Try again; its logs have the cause under {correlation_id.get()}.",
        )
    log("request rejected", route=route.key, code=refusal.code)
    return refusal


def _admit(services: Services, route: Route, event: Event) -> Grant:
    if route.access is Access.ANYONE:
        return Grant()
    scheme, _, bearer = event["headers"].get("authorization", "").strip().partition(" ")
    if scheme.lower() != "bearer":
        raise Rejected(Code.UNAUTHORIZED, "Send the header `Authorization: Bearer <API key>`.")
    grant = read_grant(services.settings, bearer.strip(), services.clock.now())
    path = event.get("pathParameters") or {}
    if reason := _objection(grant, route, path):
        raise Rejected(Code.FORBIDDEN, reason)
    if not route.is_within(grant.limits):
        raise grant.out_of_limits()
    for kind in grant.limits:
        if kind.noun in path:
            grant.require(kind, path[kind.noun])
    return grant


def _objection(grant: Grant, route: Route, path: Mapping[str, str]) -> str | None:
    if isinstance(route.access, Access):
        attempt = route.key.partition(" ")[2].rpartition("/")[0].format_map(path)
        if grant.holds != attempt:
            return "Only the holder may do this. Send the `token` that came with this claim."
    elif route.admits_holder and grant.holds == route.key.partition(" ")[2].format_map(path):
        if grant.is_revoked:
            raise Rejected(Code.UNAUTHORIZED, "This work's key was revoked. Use another key.")
    elif grant.holds:
        return "A claim's token is only for its own work. Send an API key."
    elif not grant.has(*route.access):
        scopes = " or ".join(f"`{scope}`" for scope in route.access)
        return f"This needs a key with the scope {scopes}."
    return None


def _parse(route: Route, request: Request, event: Event) -> dict[str, object]:
    """Check all input, and return the `body` and the `query` that the route takes."""
    text = event.get("body") or ""
    body = base64.b64decode(text) if event.get("isBase64Encoded") else text.encode()
    if len(body) > route.largest_body:
        raise Rejected(Code.TOO_LARGE, f"Send a body of at most {route.largest_body:,} bytes.")
    for name, value in request.path.items():
        _check(name, value, path_kind(name))
    for name, kind in route.headers.items():
        if name.lower() in request.headers:
            _check(name, request.headers[name.lower()], kind)
    parsed, query = {}, event.get("queryStringParameters") or {}
    if route.query:
        given = {name: value for name, value in query.items() if value}
        parsed["query"] = convert(given, route.query, from_text=True)
    elif query and route.access is not Access.ANYONE:
        raise Invalid(min(query)[:100], "is not a known parameter; this route takes none")
    if route.body is bytes:
        parsed["body"] = body
    elif route.body:
        parsed["body"] = decode(body.removeprefix(BOM_UTF8).strip() or b"{}", route.body)
    return parsed


def _check(name: str, value: str, kind: Any) -> None:
    convert({name: value}, _with_one_field(name, kind))


@cache
def _with_one_field(name: str, kind: Any) -> type[Struct]:
    """msgspec studies a bare type afresh on each call, and a struct only once."""
    return defstruct("Parameter", [("value", kind)], rename={"value": name})


def render(reply: Reply | Problem) -> dict[str, Any]:
    if isinstance(reply, Problem):
        reply = Reply(reply.status, reply)
    if isinstance(reply.body, Problem):
        headers = {"content-type": "application/problem+json", **reply.headers}
        if reply.status == Code.UNAUTHORIZED.status:
            headers["www-authenticate"] = "Bearer"
        return _response(reply.status, encode(reply.body).decode(), headers)
    if reply.body is None or "content-type" in reply.headers:
        return _response(reply.status, str(reply.body or ""), reply.headers)
    headers = {"content-type": "application/json", **reply.headers}
    return _response(reply.status, encode(reply.body).decode(), headers)


def _response(status: int, body: str, headers: Mapping[str, str]) -> dict[str, Any]:
    return {"statusCode": status, "headers": {**_ALWAYS, **headers}, "body": body}
