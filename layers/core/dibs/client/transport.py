"""HTTP to the API, with retries. The standard library keeps the command line quick to start."""

import os
import random
import ssl
import time
from collections.abc import Callable, Iterator, Mapping
from datetime import timedelta
from functools import cached_property
from http.client import HTTPException
from typing import TypeVar
from urllib.parse import quote, urlencode, urlsplit
from urllib.request import HTTPHandler, HTTPSHandler, OpenerDirector, ProxyHandler, Request

from dibs.client.errors import DibsError, Refused, Unreachable
from dibs.model.codec import Invalid, decode, encode
from dibs.model.durations import Duration
from dibs.model.fields import Page
from dibs.model.problems import Problem

T = TypeVar("T")
Length = str | float | timedelta
"""A duration: seconds, a `timedelta`, or a string such as "5m"."""

LONG_POLL = 20
_TIMEOUT = 6  # Twice a slow cold start, and short enough to leave time for another try.


class Transport:
    def __init__(
        self, url: str | None = None, key: str | None = None, *, patience: float = 10
    ) -> None:
        """`patience` is for how many seconds a request that gets no answer is tried again."""
        self.url = (url or os.environ.get("DIBS_URL", "")).strip().rstrip("/")
        self._key = (key or os.environ.get("DIBS_API_KEY", "")).strip()
        self._patience = patience
        if not self.url.startswith(("http://", "https://")):
            raise DibsError("Set DIBS_URL to the URL that `dibs init` or `dibs dev` printed.")
        if not (self._key and self._key.isascii() and self._key.isprintable()):
            raise DibsError("Set DIBS_API_KEY to a key from `dibs init` or `dibs key create`.")

    def request(
        self,
        method: str,
        path: str,
        body: Mapping[str, object] | None = None,
        *,
        query: Mapping[str, object] | None = None,
        token: str | None = None,
        idempotency_key: str | None = None,
        patience: float | None = None,
        slow: bool = False,
    ) -> tuple[int, bytes]:
        """The status and body of a 2xx answer. Fields that are None are left out."""
        headers = {"authorization": f"Bearer {token or self._key}", "user-agent": "dibs-client"}
        if idempotency_key:
            headers["idempotency-key"] = quote(idempotency_key, safe=":/@")
        if body is not None:
            headers["content-type"] = "application/json"
        parameters = urlencode(_given(query or {}))
        outgoing = Request(
            self.url + path + (f"?{parameters}" if parameters else ""),
            data=None if body is None else encode(_given(body)),
            headers=headers,
            method=method,
        )
        patience = self._patience if patience is None else patience
        timeout = _TIMEOUT + (LONG_POLL if slow or "wait=" in parameters else 0)
        deadline, pause = time.monotonic() + patience, 0.1
        while True:
            try:
                return self._exchange(outgoing, timeout)
            except Unreachable:
                if time.monotonic() + pause > deadline:
                    raise
            time.sleep(random.uniform(pause / 2, pause))
            pause = min(pause * 2, 2)

    def _get(self, path: str, kind: type[T], **query: object) -> T:
        return decode(self.request("GET", path, query=query)[1], kind)

    def _list(self, path: str, kind: type[Page[T]], **query: object) -> Iterator[T]:
        after = None
        while True:
            page = self._get(path, kind, after=after, limit=100, **query)
            yield from page.items
            if (after := page.next) is None:
                return

    def _exchange(self, outgoing: Request, timeout: float) -> tuple[int, bytes]:
        try:
            with self._opener.open(outgoing, timeout=timeout) as response:
                status, content = response.status, response.read()
        except (OSError, HTTPException) as error:
            cause = getattr(error, "reason", error)
            raise Unreachable(f"{self.url} did not answer ({cause}). Check DIBS_URL.") from error
        if status // 100 == 2:
            return status, content
        try:
            problem = decode(content, Problem)
        except Invalid:
            detail = f"{self.url} answered {status}, and not as Dibs does. Check DIBS_URL."
            problem = Problem(title="Unexpected", status=status, code="unexpected", detail=detail)
        if status == 429 or status >= 500:
            raise Unreachable(problem.detail)
        raise Refused(problem)

    @cached_property
    def _opener(self) -> OpenerDirector:
        return opener_for(self.url)


def opener_for(url: str) -> OpenerDirector:
    """It follows no redirect, which would hand the key to wherever that leads."""
    opener = OpenerDirector()
    if urlsplit(url).hostname not in {"127.0.0.1", "localhost"}:
        opener.add_handler(ProxyHandler())
    if url.startswith("https:"):
        opener.add_handler(HTTPSHandler(context=ssl.create_default_context()))
    opener.add_handler(HTTPHandler())
    return opener


def path_to(*parts: str) -> str:
    if not all(part.strip(".") for part in parts):
        raise DibsError("A name or an id is empty. Check the variable that it came from.")
    return "/v1/" + "/".join(quote(part, safe="", errors="replace") for part in parts)


def fresh_key() -> str:
    """An Idempotency-Key, so that a retry after a lost reply is the same request."""
    return os.urandom(16).hex()


def until(seconds: Length | None) -> Callable[[], float]:
    """A countdown in seconds. With None it never runs out."""
    if seconds is None:
        return lambda: float("inf")
    deadline = time.monotonic() + (Duration.parse(seconds).total_seconds() if seconds else 0)
    return lambda: max(0, deadline - time.monotonic())


def _given(fields: Mapping[str, object]) -> dict[str, object]:
    return {
        name: value.total_seconds() if isinstance(value, timedelta) else value
        for name, value in fields.items()
        if value is not None
    }
