"""How a feature declares a route. One declaration checks access, parses input and documents it."""

from collections.abc import Callable, Collection, Mapping, Sequence
from enum import Enum, auto
from typing import Annotated, Any, TypeVar

from msgspec import Struct, json

from dibs.model.codec import first_to_fit, plain
from dibs.model.events import Actor
from dibs.model.fields import Name, Page, Reference, line
from dibs.model.ids import digest
from dibs.model.keys import Scope
from dibs.model.limits import Limit
from dibs.model.problems import Code, Problem
from dibs.runtime.keys.grants import Grant

T = TypeVar("T")

LARGEST_BODY = 65_536
# Lambda returns 6 MB, after escaping that can triple the size.
LARGEST_PAGE = 1_500_000
IDEMPOTENT = {"Idempotency-Key": Annotated[str, line(256)]}
"""The `headers` of a route on which a retry can say that it is one."""


class Access(Enum):
    """Who may call a route that does not go by a key's scopes."""

    ANYONE = auto()
    HOLDER = auto()
    """The bearer of the token for the attempt that the route's path names."""


class Request(Struct, frozen=True):
    grant: Grant
    path: Mapping[str, str]
    headers: Mapping[str, str]

    @property
    def idempotency_key(self) -> str | None:
        # The standard quotes the value, and most clients do not.
        return self.headers.get("idempotency-key", "").strip('" ') or None

    def actor(self, reason: str | None = None) -> Actor:
        return Actor(self.grant.actor, self.grant.key_id, reason)

    def fingerprint(self, body: object, *, without: Collection[str] = ()) -> str:
        """What a resend must match. Empty if the request has no Idempotency-Key."""
        if not self.idempotency_key:
            return ""
        fields = {name: value for name, value in plain(body).items() if name not in without}
        return digest(*self.path.values(), json.encode(fields, order="sorted").decode())[:8]


class Reply(Struct, frozen=True):
    status: int
    body: object = None
    """Sent as JSON, unless `headers` names a content type. It may be a `Problem`."""
    headers: Mapping[str, str] = {}


def paged(items: list[T], more: str | None, cursor_of: Callable[[T], str]) -> Reply:
    """A page of a list, cut short if its items are so large that Lambda could not return them."""
    shown = first_to_fit(items, LARGEST_PAGE)
    return Reply(200, Page(shown, cursor_of(shown[-1]) if len(shown) < len(items) else more))


Handle = Callable[..., Reply | Problem]
"""Takes the services and the request, and then `body` and `query` if it annotates them.

A `body` of `bytes` is given as it came, whatever its content type.
"""


class Route(Struct, frozen=True, kw_only=True):
    key: str
    """API Gateway's `routeKey`, such as `GET /v1/apps/{app}`."""
    handle: Handle
    access: Sequence[Scope] | Access
    """Any one of these scopes lets a key in."""
    answers: Mapping[int, object]
    """The type of the JSON for each status, or `str` for plain text."""
    name: str | None = None
    """For OpenAPI, where several routes share a `handle`."""
    refusals: Sequence[Code] = ()
    headers: Mapping[str, object] = {}
    largest_body: int = LARGEST_BODY
    admits_holder: bool = False
    """The token of the attempt at this path lets its bearer in too, since it outlasts a key."""
    checks_limits: Sequence[Limit] = ()
    """The route itself keeps a key to these of its limits. Those in its path are checked for it."""

    def is_within(self, limits: Collection[Limit]) -> bool:
        """Whether a key with these limits may call it at all."""
        return not limits or any(
            kind in self.checks_limits or f"{{{kind.noun}}}" in self.key for kind in limits
        )

    @property
    def body(self) -> Any:
        return self.handle.__annotations__.get("body")

    @property
    def query(self) -> Any:
        return self.handle.__annotations__.get("query")


class Router(list[Route]):
    """The routes of one module, and the details that all of them share."""

    def __init__(self, **shared: Any) -> None:
        super().__init__()
        self._shared = shared

    def route(
        self, key: str, access: Sequence[Scope] | Access, **details: Any
    ) -> Callable[[Handle], Handle]:
        def declare(handle: Handle) -> Handle:
            self.append(Route(key=key, access=access, handle=handle, **self._shared, **details))
            return handle

        return declare


def path_kind(parameter: str) -> Any:
    # A ping's route checks its own path, so that any wrong URL is a 404.
    return {"id": Reference, "secret": str, "signal": str}.get(parameter, Name)
