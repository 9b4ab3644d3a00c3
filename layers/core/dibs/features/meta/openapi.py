"""The OpenAPI document, generated from the routes and the models that validate their requests."""

import re
from collections.abc import Iterable, Iterator
from http import HTTPStatus
from itertools import groupby
from typing import Any, get_args

from msgspec import json, structs

from dibs.model.problems import Code, Problem
from dibs.runtime.http.routing import Access, Route, path_kind

_EVERYWHERE = (
    Code.INVALID_REQUEST,
    Code.UNAUTHORIZED,
    Code.FORBIDDEN,
    Code.TOO_LARGE,
    Code.INTERNAL_ERROR,
    Code.STORE_UNREACHABLE,
)


def document(routes: Iterable[Route]) -> dict[str, Any]:
    schemas, paths = _Schemas(), dict[str, Any]()
    for each in routes:
        method, path = each.key.split()
        if path.startswith("/v1/"):
            paths.setdefault(path, {})[method.lower()] = _operation(each, path, schemas)
    bearer = {"type": "http", "scheme": "bearer"}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Dibs", "version": "1", "summary": "Makes things happen once."},
        "paths": paths,
        "components": {
            "schemas": schemas.fill_in(),
            "securitySchemes": {
                "key": {**bearer, "description": "An API key with one of the listed scopes."},
                "token": {**bearer, "description": "The token of one deployment or run."},
            },
        },
    }


class _Schemas:
    """Hands out empty schemas, and fills them all in at once so that they share components."""

    def __init__(self) -> None:
        self._wanted: list[tuple[Any, dict[str, Any]]] = []

    def of(self, kind: Any) -> dict[str, Any]:
        if isinstance(kind, tuple):
            return {"anyOf": [self.of(each) for each in kind]}
        self._wanted.append((kind, {}))
        return self._wanted[-1][1]

    def fill_in(self) -> dict[str, Any]:
        schemas, components = json.schema_components(
            [kind for kind, _ in self._wanted],
            schema_hook=lambda kind: kind.json_schema(),  # type: ignore[attr-defined]
            ref_template="#/components/schemas/{name}",
        )
        for (_, empty), schema in zip(self._wanted, schemas, strict=True):
            empty.update(schema)
        return components


def _operation(route: Route, path: str, schemas: _Schemas) -> dict[str, Any]:
    def content(kind: object, media_type: str = "application/json") -> dict[str, Any]:
        if kind is bytes:
            return {"content": {"*/*": {}}}
        media_type = "text/plain" if kind is str else media_type
        return {"content": {media_type: {"schema": schemas.of(kind)}}} if kind else {}

    responses = {
        str(status): {"description": HTTPStatus(status).phrase, **content(kind)}
        for status, kind in route.answers.items()
    }
    refusals = {*route.refusals, *([Code.NOT_FOUND] if "{" in path else [])}
    refusals.update([Code.IDEMPOTENCY_KEY_REUSED] if "Idempotency-Key" in route.headers else ())
    refusals.update(() if route.access is Access.ANYONE else _EVERYWHERE)
    for status, codes in groupby(sorted(refusals, key=lambda c: (c.status, c)), lambda c: c.status):
        description = " or ".join(f"`{code}`" for code in codes)
        responses[str(status)] = {
            "description": description,
            **content(Problem, "application/problem+json"),
        }
    if route.key.startswith("HEAD"):
        responses = {status: {"description": r["description"]} for status, r in responses.items()}
    takes_body = route.body and route.key.startswith(("POST", "PUT"))
    return {
        "operationId": route.name or route.handle.__name__,
        "summary": route.handle.__doc__,
        "security": _security(route),
        "parameters": list(_parameters(route, path, schemas)),
        **({"requestBody": content(route.body)} if takes_body else {}),
        "responses": responses,
    }


def _security(route: Route) -> list[dict[str, list[str]]]:
    if isinstance(route.access, Access):
        return [{"token": []}] if route.access is Access.HOLDER else []
    return [{"key": [scope]} for scope in route.access]


def _parameters(route: Route, path: str, schemas: _Schemas) -> Iterator[dict[str, Any]]:
    for name in re.findall(r"\{(\w+)\}", path):
        yield {"name": name, "in": "path", "required": True, "schema": schemas.of(path_kind(name))}
    for name, kind in route.headers.items():
        yield {"name": name, "in": "header", "schema": schemas.of(kind)}
    for field in structs.fields(route.query) if route.query else ():
        # A parameter is left out, never null.
        kind = get_args(field.type)[0] if field.default is None else field.type
        yield {"name": field.encode_name, "in": "query", "schema": schemas.of(kind)}
