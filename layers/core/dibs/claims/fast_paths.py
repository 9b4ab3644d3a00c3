"""The two writes that read nothing first. If either is refused, the rules decide."""

from datetime import datetime
from functools import lru_cache
from typing import Any, TypeVar

from msgspec import structs
from pynamodb.attributes import UnicodeAttribute
from pynamodb.expressions.operand import Path

from dibs.claims.packing import pack
from dibs.claims.progress import STORED, Progress, attribute_for, kind_of
from dibs.claims.rows import NOW, ClaimRow, FastPath
from dibs.claims.state import ClaimRequest, tag_of
from dibs.config.publishes import Claims
from dibs.model.claims import Heartbeat
from dibs.model.codec import decode, encode
from dibs.store.expressions import Statement, parameter
from dibs.store.rows import Instant, Strings
from dibs.store.table import Table, Written

R = TypeVar("R", bound=ClaimRow[Any])

_UNTIL = parameter("until", Instant())
_PROGRESS = Path("$progress")


def grant(table: Table, row: R, request: ClaimRequest[Any], timing: Claims) -> Written[R]:
    (offered, arguments), encoded = row.fast_path(request), encode(request)
    expected = row.state_type(name=row.name)
    expected.start(decode(encoded, row.request_type), request.at)  # It changes what it is given.
    (attempt,) = expected.holders
    until = expected.expiries[attempt.id] = timing.first_expiry(attempt, request.at)
    tag = tag_of(attempt.id)
    arguments |= {
        "now": request.at,
        "until": until,
        "accepted": [pack(encoded)],
        "holders": [attempt.id],
        "tag": tag,
        "tags": [tag],
        "$progress": attribute_for(attempt.id),
        "progress": Progress.of(attempt, until),
    }
    due_at, listed = expected.next_due(), expected.is_listed
    return table.execute_indexed(row, _granting(offered), arguments, due_at, listed)


@lru_cache
def _granting(offered: FastPath) -> Statement:
    """It never passes someone who is queued, and never grants a resent request again."""
    accepted, holders, tags = (parameter(n, Strings()) for n in ("accepted", "holders", "tags"))
    if offered.joins_holders:
        holders = (ClaimRow.holder_ids | []).append(holders)
    actions = [
        ClaimRow.accepted.set((ClaimRow.accepted | []).append(accepted)),
        ClaimRow.holder_ids.set(holders),
        ClaimRow.vacant_at.set(_UNTIL),
        ClaimRow.tags.set((ClaimRow.tags | []).prepend(tags)),
        _PROGRESS.set(parameter("progress", STORED)),
        *offered.actions,
    ]
    is_resent = ClaimRow.tags.contains(parameter("tag", UnicodeAttribute()))
    is_clear = ClaimRow.queue_length.does_not_exist() & ClaimRow.has_many_ended.does_not_exist()
    return Statement(actions, offered.when & is_clear & ~is_resent)


def renew(
    table: Table, row: R, attempt_id: str, beat: Heartbeat, now: datetime, until: datetime
) -> Written[R]:
    news = {name: value for name, value in structs.asdict(beat).items() if value}
    holder = {"holder": attempt_id, "$progress": attribute_for(attempt_id)}
    return table.execute(row, _renewing(*news), news | holder | {"now": now, "until": until})


@lru_cache
def _renewing(*news: str) -> Statement:
    at, until, deadline, beats = (_PROGRESS[n] for n in ("at", "until", "deadline", "beats"))
    is_holder = ClaimRow.holder_ids.contains(parameter("holder", UnicodeAttribute()))
    is_in_time = deadline.does_not_exist() | (deadline > NOW)
    is_newest = at.does_not_exist() | ((at <= NOW) & (until <= _UNTIL))
    # News for a watcher goes to the rules, which see what it changes and send the hints.
    is_repeat = at.exists()
    for name in news:
        is_repeat &= _PROGRESS[name] == parameter(name, kind_of(name))
    is_unwatched = ClaimRow.watched_until.does_not_exist() | (ClaimRow.watched_until < NOW)
    actions = [
        ClaimRow.vacant_at.set(_UNTIL),
        beats.set(beats + 1),
        at.set(NOW),
        until.set(_UNTIL),
        *(_PROGRESS[name].set(parameter(name, kind_of(name))) for name in news),
    ]
    may_renew = is_holder & _PROGRESS.exists() & is_in_time & is_newest
    return Statement(actions, may_renew & (is_unwatched | is_repeat))
