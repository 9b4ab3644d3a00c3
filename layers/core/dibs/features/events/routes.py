"""The route that lists events."""

from itertools import islice

from dibs.features.events.rows import LOG, EventRow
from dibs.features.events.workers import log_settings
from dibs.model.events import EVENTS_KEPT_FOR, EventQuery, Kind, LoggedEvent
from dibs.model.fields import Page
from dibs.model.ids import time_prefix
from dibs.model.keys import Scope
from dibs.model.limits import Limit
from dibs.model.silences import bound_of
from dibs.runtime.http.routing import Reply, Request, Router, paged
from dibs.runtime.keys.grants import Grant
from dibs.runtime.services import Services
from dibs.store.rows import Row

router = Router()

# A search reads at most this many events for one page, and then gives `next`.
_MOST_READ = 5_000
# For each kind of subject: the scopes that may read it, and the limit that can name it.
_READERS: dict[Kind, tuple[list[Scope], Limit | None]] = {
    Kind.APP: ([Scope.READ, Scope.PUBLISH, Scope.BUILD], Limit.APPS),
    Kind.JOB: ([Scope.READ, Scope.JOB], Limit.JOBS),
    Kind.CHECK: ([Scope.READ, Scope.INBOX], None),
    Kind.LOCK: ([Scope.READ, Scope.LOCK], Limit.LOCKS),
    Kind.ALERT: ([Scope.READ, Scope.ALERT], Limit.ALERTS),
    Kind.SILENCE: ([Scope.READ, Scope.ALERT, Scope.SILENCE], Limit.ALERTS),
    Kind.WORKSPACES: ([Scope.READ, Scope.WORKSPACE], None),
    Kind.KEY: ([Scope.ADMIN], None),
    Kind.CONFIG: ([Scope.READ], None),
}


@router.route(
    "GET /v1/events", list(Scope), answers={200: Page[LoggedEvent]}, checks_limits=list(Limit)
)
def list_events(services: Services, request: Request, query: EventQuery) -> Reply:
    """List the events that the key may read, newest first. Only `next` says if there are more."""
    log_settings(services, [*services.settings.config.pushes, *services.settings.keyring.events])
    since = min(query.since or EVENTS_KEPT_FOR, EVENTS_KEPT_FOR)
    oldest, newest = time_prefix(services.clock.now() - since), query.after or "g"
    if newest < oldest:
        return Reply(200, Page([]))
    words, grant = (query.search or "").casefold().split(), request.grant
    sees_most = grant.has(Scope.READ) and not (words or grant.limits)
    rows = services.table.parts(
        EventRow,
        LOG,
        Row.sk.between(oldest, newest),
        backwards=True,
        page_size=query.limit + 2 if sees_most else 1000,
    )
    events, found = (row.event for row in rows if row.sk != query.after), []
    for read, event in enumerate(islice(events, _MOST_READ), 1):
        if _may_read(grant, event) and _has_words(event, words):
            found.append(event)
        if len(found) == query.limit or read == _MOST_READ:
            return paged(found, event.id if next(events, None) else None, lambda each: each.id)
    return paged(found, None, lambda each: each.id)


def _may_read(grant: Grant, event: LoggedEvent) -> bool:
    scopes, limit = _READERS[event.kind]
    name = bound_of(event.subject) if event.kind is Kind.SILENCE else event.subject
    return grant.has(*scopes) and (grant.covers(limit, name) if limit else not grant.limits)


def _has_words(event: LoggedEvent, words: list[str]) -> bool:
    fields = (event.actor, event.key_id, event.action, event.kind, event.subject, event.detail)
    text = " ".join(filter(None, [*fields, event.reason, event.attempt_id, event.host])).casefold()
    return all(word in text for word in words)
