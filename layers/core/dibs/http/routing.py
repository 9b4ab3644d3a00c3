"""How a use declares a route. The same declaration guards it and documents it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Annotated, Any, TypeVar

from dibs.keys.grants import Grant
from dibs.model.codec import convert, decode, first_to_fit
from dibs.model.fields import Name, Page, Reference, line
from dibs.model.keys import Scope
from dibs.model.problems import Code, Problem
from dibs.services import Services

T = TypeVar("T")

LARGEST_BODY = 65_536
# Lambda returns 6 MB, after escaping that can triple the size.
_LARGEST_PAGE = 1_500_000
IDEMPOTENT = {"Idempotency-Key": Annotated[str, line(256)]}
"""The `headers` of a route on which a retry can say that it is one."""


class Access(Enum):
    """Who may call a route that does not go by a key's scopes."""

    ANYONE = auto()
    HOLDER = auto()
    """The bearer of the token for the attempt that the route's path names."""


@dataclass(frozen=True)
class Request:
    grant: Grant
    path: Mapping[str, str]
    headers: Mapping[str, str]
    raw_query: Mapping[str, str]
    raw_body: bytes

    @property
    def idempotency_key(self) -> str | None:
        # The standard quotes the value, and most clients do not.
        return self.headers.get("idempotency-key", "").strip('" ') or None

    def body(self, kind: type[T]) -> T:
        return decode(self.raw_body.removeprefix(b"\xef\xbb\xbf").strip() or b"{}", kind)

    def query(self, kind: type[T]) -> T:
        given = {name: value for name, value in self.raw_query.items() if value}
        return convert(given, kind, from_text=True)


@dataclass(frozen=True)
class Reply:
    status: int
    body: object = None
    """Sent as JSON, unless `headers` names a content type."""
    headers: Mapping[str, str] = field(default_factory=dict)


def paged(items: list[T], more: str | None, cursor_of: Callable[[T], str]) -> Reply:
    """A page of a list, cut short if its items are so large that Lambda could not return them."""
    shown = first_to_fit(items, _LARGEST_PAGE)
    return Reply(200, Page(shown, cursor_of(shown[-1]) if len(shown) < len(items) else more))


Handle = Callable[[Services, Request], Reply | Problem]


@dataclass(frozen=True, kw_only=True)
class Route:
    key: str
    """API Gateway's `routeKey`, such as `GET /v1/apps/{app}`."""
    handle: Handle
    access: Sequence[Scope] | Access
    """Any one of these scopes lets a key in."""
    answers: Mapping[int, object]
    refusals: Sequence[Code] = ()
    body: object = None
    query: type | None = None
    headers: Mapping[str, object] = field(default_factory=dict)
    largest_body: int = LARGEST_BODY
    filters_apps: bool = False
    """The route hides the apps that the key does not cover, so limited keys may call it."""


def route(key: str, access: Sequence[Scope] | Access, **details: Any) -> Callable[[Handle], Route]:
    return lambda handle: Route(key=key, access=access, handle=handle, **details)


def path_kind(parameter: str) -> Any:
    return Reference if parameter == "id" else Name
