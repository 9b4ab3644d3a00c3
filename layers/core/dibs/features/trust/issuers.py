"""Issuers' public keys. Anyone can cause a fetch, so fetches are few, short and one at a time."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import TypeVar
from urllib.parse import urlsplit

from msgspec import Struct

from dibs.config.hosts import is_private
from dibs.config.trust import DISCOVERY_PATH, KeySet, TrustRule
from dibs.model.codec import Invalid, decode
from dibs.model.effects import DeliveryFailed
from dibs.model.fields import clip
from dibs.model.ids import digest
from dibs.model.problems import StoreUnreachable
from dibs.runtime.services import Services
from dibs.runtime.waiting import free_place, take_place
from dibs.system import web
from dibs.system.telemetry import log_warning

T = TypeVar("T")

DEADLINE = 3
"""The seconds for discovery and the keys together."""
_BETWEEN_FETCHES = timedelta(seconds=5)
_FRESH_FOR = timedelta(minutes=5)
_USABLE_FOR = timedelta(hours=1)
_NEVER = datetime.fromtimestamp(0, UTC)


class IssuerUnreachable(Exception):
    """The message is for the rule's owner, and never for the caller."""


class _Discovery(Struct):
    issuer: str
    jwks_uri: str


class _Known(Struct):
    keys: KeySet | None = None
    fetched_at: datetime = _NEVER
    failure: str = ""
    failed_at: datetime = _NEVER


class _ByIssuer(dict[str, _Known]):
    pass


def key_sets(services: Services, rule: TrustRule) -> Iterator[KeySet]:
    """The keys at hand and then, if the caller goes on, newer ones: the issuer may have rotated."""
    if rule.jwks:
        yield decode(rule.jwks, KeySet)
        return
    known = services.per_process(_ByIssuer).setdefault(rule.issuer, _Known())
    age = services.clock.now() - known.fetched_at
    if known.keys and age < _FRESH_FOR:
        yield known.keys
    if age < _BETWEEN_FETCHES:
        return
    try:
        yield _refresh(services, rule.issuer, known)
    except IssuerUnreachable:
        if known.keys and age < _USABLE_FOR:
            yield known.keys
        raise


def _refresh(services: Services, issuer: str, known: _Known) -> KeySet:
    now, place = services.clock.now(), f"issuer-{digest(issuer)}"
    if now - known.failed_at < _BETWEEN_FETCHES:
        raise IssuerUnreachable(known.failure)
    # A failed fetch keeps its place, so an issuer that hangs holds up one function of the stack.
    with suppress(StoreUnreachable):
        if not services.with_table_deadline(lambda: take_place(services, place, _BETWEEN_FETCHES)):
            raise IssuerUnreachable(f"{issuer} is being asked for its keys, or has just failed")
    try:
        keys = services.clock.within(DEADLINE, lambda: _fetch(services, issuer))
    except (TimeoutError, IssuerUnreachable) as error:
        known.failure = f"the keys of {issuer} could not be fetched: {error}"
        known.failed_at = services.clock.now()
        log_warning("issuer failed", cause=known.failure)
        raise IssuerUnreachable(known.failure) from None
    known.keys, known.fetched_at = keys, now
    with suppress(StoreUnreachable):
        services.with_table_deadline(lambda: free_place(services, place))
    return keys


def _fetch(services: Services, issuer: str) -> KeySet:
    found = _get(services, issuer + DISCOVERY_PATH, _Discovery)
    if found.issuer.rstrip("/") != issuer:
        raise IssuerUnreachable(f"its discovery document is for {clip(found.issuer, 200)}")
    if not _may_hold_keys(found.jwks_uri, issuer):
        raise IssuerUnreachable("its jwks_uri is neither on its own host nor a public https URL")
    return _get(services, found.jwks_uri, KeySet)


def _may_hold_keys(url: str, issuer: str) -> bool:
    with suppress(ValueError):
        parts = urlsplit(url)
        is_public = parts.scheme == "https" and not is_private(parts.hostname or "")
        return parts[:2] == urlsplit(issuer)[:2] or is_public
    return False


def _get(services: Services, url: str, kind: type[T]) -> T:
    try:
        return decode(web.call(services.clock, "GET", url, deadline=DEADLINE).body, kind)
    except DeliveryFailed as error:
        raise IssuerUnreachable(f"{url} {error}") from None
    except ValueError as error:
        cause = error if isinstance(error, Invalid) else "it is no URL"
        raise IssuerUnreachable(f"{clip(url, 200)} cannot be used, since {cause}") from None
