"""Requests to the API: retries and lists. No I/O."""

import os
import random
from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta
from types import NoneType
from typing import Any, TypeVar, cast
from urllib.parse import quote, urlencode

from msgspec import structs

from dibs import __version__
from dibs.client.errors import DibsError, Refused, Unreachable
from dibs.client.identity import TokenSource, token_source
from dibs.client.steps import Answer, Call, Emit, NoAnswer, Pause, Send, Stream, Timer
from dibs.model.codec import Invalid, decode, encode
from dibs.model.fields import Page
from dibs.model.keys import NewKey
from dibs.model.problems import Code, Problem

T = TypeVar("T")

_TIMEOUT = 6  # Twice a slow cold start, and short enough to leave time for another try.
_SLOW_TIMEOUT = 30  # API Gateway's own limit.
_LONGEST_BACKOFF = 4
_USER_AGENT = {"user-agent": f"dibs/{__version__}"}
THROTTLED = 429
NOT_DIBS = "unexpected"
"""The code of an answer that something other than Dibs gave."""


class Api:
    """Where Dibs is, and the key to call it with. With no key, it exchanges OIDC tokens for one."""

    def __init__(
        self, url: str | None = None, key: str | None = None, *, patience: float = 10
    ) -> None:
        """`patience` is for how many seconds a request that gets no answer is tried again."""
        # The console's links, which people paste, have a view or a key after their `#`.
        self.url = (url or os.environ.get("DIBS_URL", "")).partition("#")[0].strip().rstrip("/")
        self.patience = patience
        self._key = (key or os.environ.get("DIBS_API_KEY", "")).strip()
        self._id_tokens = None if self._key else token_source()
        if not self.url.startswith(("http://", "https://")):
            raise DibsError("Set DIBS_URL to the URL that `dibs init` or `dibs dev` printed.")
        if not (self._id_tokens or (self._key and self._key.isascii() and self._key.isprintable())):
            raise DibsError(
                "Set DIBS_API_KEY to a key from `dibs init` or `dibs key create`. To use a trust "
                "rule, set DIBS_ID_TOKEN or DIBS_ID_TOKEN_FILE, or give a GitHub job the "
                "permission `id-token: write`."
            )


def request(
    api: Api,
    method: str,
    path: str,
    body: Mapping[str, object] | None = None,
    *,
    query: Mapping[str, object] | None = None,
    token: str | None = None,
    idempotency_key: str | None = None,
    patience: float | None = None,
    slow: bool = False,
    deletes: bool = False,
    expects: Any = dict | None,
) -> Call[Answer]:
    """One request, sent again until it is answered. Fields that are None are left out.

    A proxy may answer 200 and pass nothing on, so a success counts only if it is what `expects`
    names. With `deletes`, a 404 for a resend means that an earlier try has done the work.
    """
    headers = dict(_USER_AGENT)
    if method == "POST":
        headers["idempotency-key"] = quote(sendable(idempotency_key or fresh_key()), safe=":/@")
    if body is not None:
        headers["content-type"] = "application/json"
    parameters = urlencode(_given(query or {}))
    url = api.url + path + (f"?{parameters}" if parameters else "")
    content = None if body is None else encode(_given(body))
    send = Send(method, url, headers, content, _SLOW_TIMEOUT if slow else _TIMEOUT)
    timer, backoff, may_have_landed = (
        Timer(api.patience if patience is None else patience),
        0.1,
        False,
    )
    id_tokens = None if token else api._id_tokens
    while True:
        key = kept = token or api._key
        try:
            if id_tokens and not kept:
                key = api._key = yield from _new_key(api, id_tokens)
            signed = structs.replace(send, headers={"authorization": f"Bearer {key}", **headers})
            return (yield from _try(api, signed, expects, deletes and may_have_landed))
        except Refused as refusal:
            if not (id_tokens and kept and refusal.code == Code.UNAUTHORIZED):
                raise
            api._key = ""
        except Unreachable as failure:
            may_have_landed |= bool(key) and failure.status != THROTTLED
            if backoff > timer.left:
                raise
            yield Pause(random.uniform(backoff / 2, backoff))
            backoff = min(backoff * 2, _LONGEST_BACKOFF)


def _try(api: Api, send: Send, expects: Any, may_be_gone: bool = False) -> Call[Answer]:
    try:
        answer: Answer = yield send
    except NoAnswer as error:
        raise Unreachable(
            f"{api.url} did not answer ({error}). It may be busy or down, so try again; "
            "if it lasts, check DIBS_URL and the stack."
        ) from None
    if may_be_gone and answer.status == 404:
        return answer
    if answer.status // 100 == 2:
        with suppress(Invalid):
            decoded = decode(b"null" if answer.status == 204 else answer.body, expects)
            return answer._replace(content=decoded)
    problem = _problem_in(api, answer)
    if 300 <= answer.status < 500 and answer.status != THROTTLED:
        raise Refused(problem, answer.headers)
    raise Unreachable(problem.detail, answer.status, problem.code)


def _new_key(api: Api, id_tokens: TokenSource) -> Call[str]:
    """The token goes straight into a `Send`, so that no traceback shows it."""
    headers = {"content-type": "application/json", **_USER_AGENT}
    send = Send("POST", api.url + path_to("keys", "exchange"), headers, None, _TIMEOUT)
    send = structs.replace(send, body=encode(_given({"token": (yield from id_tokens())})))
    answer = yield from _try(api, send, NewKey)
    yield Pause(0)  # A cancel that came meanwhile is raised here, before anything is claimed.
    return str(answer.content.key)


def fetch(
    api: Api,
    /,
    kind: type[T],
    method: str,
    path: str,
    body: Mapping[str, object] | None = None,
    **options: Any,
) -> Call[T]:
    answer = yield from request(api, method, path, body, expects=kind, **options)
    return cast(T, answer.content)


def delete(api: Api, path: str, **options: Any) -> Call[None]:
    yield from request(api, "DELETE", path, expects=NoneType, **options)


def items(api: Api, kind: type[Page[T]], path: str, **query: object) -> Stream[T]:
    after = None
    while True:
        page = yield from fetch(
            api, kind, "GET", path, query={"after": after, "limit": 100, **query}
        )
        for each in page.items:
            yield Emit(each)
        if (after := page.next) is None:
            return


def path_to(*parts: str) -> str:
    if not all(part.strip(".") for part in parts):
        raise DibsError("A name or an id is empty. Check the variable that it came from.")
    return "/v1/" + "/".join(quote(part, safe="", errors="replace") for part in parts)


def fresh_key() -> str:
    """An Idempotency-Key, so that a resend after a lost reply is the same request."""
    return os.urandom(16).hex()


def sendable(value: Any) -> Any:
    """As JSON can carry it. A file name that is not UTF-8 has its stray bytes spelled out."""
    match value:
        case str():
            return value.encode(errors="backslashreplace").decode()
        case timedelta():
            return value.total_seconds()
        case Mapping():
            return {sendable(name): sendable(each) for name, each in value.items()}
        case list() | tuple():
            return [sendable(each) for each in value]
    return value


def _given(fields: Mapping[str, object]) -> dict[str, object]:
    return {name: sendable(value) for name, value in fields.items() if value is not None}


def _problem_in(api: Api, answer: Answer) -> Problem:
    is_success = answer.status // 100 == 2
    if not is_success:
        with suppress(Invalid):
            return decode(answer.body, Problem)
    if answer.status == THROTTLED:
        advice = "is throttling requests. Try again, or raise the stack's limits"
    elif answer.status >= 500:
        advice = f"answered {answer.status}. Try again; if it lasts, check DIBS_URL and the stack"
    else:
        advice = f"answered {answer.status}, and not as Dibs {__version__} does. Check DIBS_URL"
        advice += " and any proxy, or upgrade the stack" if is_success else ""
    detail = f"{api.url} {advice}."
    return Problem(title="Unexpected", status=answer.status, code=NOT_DIBS, detail=detail)
