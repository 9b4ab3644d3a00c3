"""The routes that create, list and revoke API keys."""

import re

from dibs.features.keys import creation
from dibs.features.keys.revocation import Revocation, RevokedRow, descendants_of, revoke
from dibs.model.fields import Page, PageQuery
from dibs.model.keys import (
    KEY_ID_PATTERN,
    KeyRequest,
    KeyView,
    NewKey,
    Revoked,
    RevokeQuery,
    Scope,
)
from dibs.model.limits import Limit
from dibs.model.problems import Code, Rejected
from dibs.runtime.http.resends import RequestRow, first_arrival
from dibs.runtime.http.routing import IDEMPOTENT, Reply, Request, Router
from dibs.runtime.keys.names import KeyRow, name_of
from dibs.runtime.services import Services
from dibs.system.telemetry import log

router = Router()


@router.route("POST /v1/keys", [Scope.ADMIN], answers={201: NewKey}, headers=IDEMPOTENT)
def create_key(services: Services, request: Request, body: KeyRequest) -> Reply:
    """Create an API key. The key itself is not stored."""
    table, maker = services.table, request.grant
    # The fingerprints that 0.2.0 stored cover no limit but `apps`.
    unused = [kind for kind in Limit if kind is not Limit.APPS and kind not in body.limits]
    first = first_arrival(table, RequestRow.of(request, body, services.clock.now(), unused))
    key = creation.create(table, services.settings.keyring, body, maker, first.at, first.id)
    log("key created", key_id=key.id, scopes=body.scopes, apps=body.apps, by=maker.key_id)
    return Reply(201, key)


@router.route("GET /v1/keys", [Scope.ADMIN], answers={200: Page[KeyView]})
def list_keys(services: Services, request: Request, query: PageQuery) -> Reply:
    """List the keys, but for those that were made to last an hour at most."""
    page = services.table.page(KeyRow, query)
    return Reply(200, Page(_views(services, page.items), page.next))


@router.route(
    "DELETE /v1/keys/{id}",
    [Scope.ADMIN],
    answers={200: Revoked},
    refusals=[Code.NOT_FOUND, Code.LIMIT_REACHED],
)
def revoke_key(services: Services, request: Request, query: RevokeQuery) -> Reply:
    """Revoke an id, with a record or not. Within a minute, its key and that key's work stop."""
    table, key_id, actor = services.table, request.path["id"], request.actor(query.reason)
    if not re.fullmatch(KEY_ID_PATTERN, key_id):
        raise Rejected(Code.NOT_FOUND, "No key has that id. Pass the id that starts with `key_`.")
    now = services.clock.now()
    row, name = table.read(KeyRow.named(key_id)), name_of(table, key_id)
    revoke(services, Revocation(actor, {key_id: name}))
    log("key revoked", key_id=key_id, by=actor.key_id)
    descendants, done = descendants_of(table, key_id, now), set[str]()
    # Until one is revoked it can make more, so look again after each round.
    while query.descendants and (left := [r for r in descendants if r.name not in done]):
        names = {each.name: each.record.name or each.name for each in left}
        revoke(services, Revocation(actor, names, ancestor=name))
        descendants, done = descendants_of(table, key_id, now), {*done, *names}
    record = _views(services, [row])[0] if row.stored else None
    return Reply(200, Revoked(key_id, record, _views(services, descendants)))


def _views(services: Services, rows: list[KeyRow]) -> list[KeyView]:
    revoked = services.table.read(RevokedRow.only()).ids
    views = [row.view(services.settings.keyring, revoked, services.clock.now()) for row in rows]
    for view in views:
        view.creator = view.creator or name_of(services.table, view.created_by)
    return views
