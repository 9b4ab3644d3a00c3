"""Making keys, so that each can be traced to someone with a name."""

from datetime import datetime, timedelta

from dibs.features.keys.revocation import RevokedRow
from dibs.model.events import Actor, Kind
from dibs.model.keys import KeyRecord, KeyRequest, NewKey, display_name
from dibs.model.limits import describe
from dibs.model.problems import Code, Rejected
from dibs.runtime.keys.grants import Grant
from dibs.runtime.keys.keyring import Keyring
from dibs.runtime.keys.names import KeyRow, name_of
from dibs.runtime.keys.signed import issue_key
from dibs.store.rows import Row
from dibs.store.table import Table

# A web page may take a key for each visit, and those would bury the rest.
_LONGEST_UNLISTED = timedelta(hours=1)
# An unlisted key carries its makers' ids, so one at the end of a longer chain is listed.
_MOST_MAKERS = 4
_MOST_ANCESTORS = 1000
_KEPT_AFTER_EXPIRY = timedelta(days=30)


def create(
    table: Table, keyring: Keyring, request: KeyRequest, maker: Grant, now: datetime, seed: str = ""
) -> NewKey:
    """`maker` has no id if it is someone with AWS credentials, who runs `dibs init`."""
    creator = maker.actor or name_of(table, str(maker.key_id))
    origin = maker.via or creator
    is_short = request.expires_in is not None and request.expires_in <= _LONGEST_UNLISTED
    if is_short and len(maker.lineage) <= _MOST_MAKERS:
        return issue_key(keyring, request, now, seed, via=origin, makers=maker.lineage)

    via = None if request.name else origin
    key = issue_key(keyring, request, now, seed, via=via)
    record = KeyRecord(
        id=key.id,
        name=request.name,
        scopes=sorted(set(request.scopes)),
        created_by=maker.key_id or "dibs init",
        creator=creator,
        created_at=now,
        expires_at=key.expires_at,
        apps=request.apps,
        jobs=request.jobs,
        locks=request.locks,
        alerts=request.alerts,
        inboxes=request.inboxes,
    )
    limits = f", for {describe(request.limits)}" if request.limits else ""
    detail = f"{key.id}: {', '.join(record.scopes)}{limits}"
    name = display_name(key.id, request.name, via) or key.id
    row = KeyRow.named(
        key.id,
        record=record,
        signer=keyring.signer(now).id,
        ancestors=_ancestors(table, maker) or None,
        action=Actor(creator, maker.key_id).event("key.create", Kind.KEY, name, now, detail),
        ttl=key.expires_at and key.expires_at + _KEPT_AFTER_EXPIRY,
    )
    # A revocation takes a minute to spread. Checking on both sides of the write means that it
    # either finds this record among its descendants, or keeps the key from being handed out.
    _check_not_revoked(table, maker)
    table.put(row, Row.pk.does_not_exist())
    _check_not_revoked(table, maker)
    return key


def _ancestors(table: Table, maker: Grant) -> list[str]:
    if not maker.lineage:
        return []
    listed = table.read(KeyRow.named(maker.lineage[-1]))
    older = listed.ancestors or ([listed.record.created_by] if listed.record else [])
    return [*maker.lineage, *older][:_MOST_ANCESTORS]


def _check_not_revoked(table: Table, maker: Grant) -> None:
    if maker.lineage and not table.read(RevokedRow.only()).ids.isdisjoint(maker.lineage):
        raise Rejected(Code.UNAUTHORIZED, "That key was revoked. Ask an admin for a new one.")
