"""The Inbox leases section of the API."""

from datetime import timedelta
from typing import Any

from dibs.features.inboxes import actions, leases, messages, ses
from dibs.features.inboxes.lease_ids import has_other_request, new_lease_id
from dibs.features.inboxes.leases import LeaseRow
from dibs.model.codec import Invalid
from dibs.model.fields import Page
from dibs.model.inboxes import (
    Finding,
    Lease,
    LeaseQuery,
    LeaseRequest,
    Message,
    MessageQuery,
    MessagesQuery,
    Piece,
    PieceQuery,
)
from dibs.model.keys import Scope
from dibs.model.limits import Limit
from dibs.model.problems import KEY_REUSED, Code, Problem, Rejected, problem
from dibs.runtime.http.routing import IDEMPOTENT, Reply, Request, Router
from dibs.runtime.services import Services
from dibs.runtime.waiting import SAFETY_POLL, looks, pause_after, poll_after, watch_header
from dibs.system.telemetry import record

router = Router()

# Not `read`: mail holds other people's login links and codes.
_USERS = [Scope.INBOX]
_ABOUT_LEASE: dict[str, Any] = {"access": _USERS, "checks_limits": [Limit.INBOXES]}
_READ_REFUSALS = [Code.LEASE_NOT_FOUND, Code.NOT_FOUND, Code.TOO_LARGE, Code.INBOX_UNREACHABLE]
# Most mail comes in a wait's first seconds, and a test stands still until it is seen.
_EAGER_FOR, _EAGER_PAUSE = 10, 0.2
# Mail that was received just in time may take a moment more to be stored.
_SETTLING = timedelta(seconds=2)


@router.route(
    "POST /v1/inboxes/{inbox}/leases",
    _USERS,
    headers=IDEMPOTENT,
    answers={201: Lease},
    refusals=[Code.INBOX_LEASED, Code.INBOX_UNREACHABLE],
)
def create_lease(
    services: Services, request: Request, body: LeaseRequest, query: LeaseQuery
) -> Reply | Problem:
    """Lease an address and a label. On a single-address inbox, `wait` waits for a turn."""
    inbox = request.path["inbox"]
    lease_id = new_lease_id(services.clock.now(), request, body)
    for _ in looks(services, query.wait, slowest=0.5):
        taken = actions.take(services, inbox, body.duration, lease_id)
        if isinstance(taken, Lease):
            return KEY_REUSED if has_other_request(lease_id, taken.id) else Reply(201, taken)
    assert isinstance(taken, actions.Busy)
    if not query.waited:  # A wait counts once, however often it polls.
        record("lease.refused", inbox=inbox)
    detail = f"Another lease holds the one address of {inbox}. Ask again until it is free."
    busy = problem(Code.INBOX_LEASED, detail, expires_at=taken.until)
    return Reply(busy.status, busy, poll_after(pause_after(query.waited)))


@router.route(
    "GET /v1/leases/{id}", **_ABOUT_LEASE, answers={200: Lease}, refusals=[Code.LEASE_NOT_FOUND]
)
def get_lease(services: Services, request: Request) -> Reply:
    """Show a lease. Once it is released, `expires_at` is when that was."""
    return Reply(200, _lease(services, request).lease)


@router.route(
    "GET /v1/leases/{id}/message",
    **_ABOUT_LEASE,
    answers={200: Message},
    refusals=[Code.LEASE_NOT_FOUND, Code.NO_MATCHING_MESSAGE, Code.INBOX_UNREACHABLE],
)
def get_message(services: Services, request: Request, query: MessageQuery) -> Reply:
    """Read the earliest matching mail of a lease, or learn why there is none."""
    row = _lease(services, request)
    ends = row.lease.expires_at
    may_still_come = services.clock.now() <= ends + _SETTLING
    found = actions.look(services, row, query, query.wait)
    if isinstance(found, Message):
        return Reply(200, found)
    miss = problem(
        Code.NO_MATCHING_MESSAGE,
        found.detail if found else "No mail matches so far. Ask without `waited` to learn why.",
        near_misses=found.near_misses if found else None,
        expires_at=ends,
        lease_is_open=services.clock.now() < ends,
    )
    return Reply(miss.status, miss, _when_to_look(services, row, query) if may_still_come else {})


def _when_to_look(services: Services, row: LeaseRow, query: MessageQuery) -> dict[str, str]:
    waited = query.waited or 0
    pause = _EAGER_PAUSE if waited < _EAGER_FOR else pause_after(waited)
    if row.cursors:  # An IMAP server tells Dibs nothing, so there is no hint to wait for.
        return poll_after(pause)
    if query.watching:  # Nor is there one when a lease runs out.
        left = row.lease.expires_at + _SETTLING - services.clock.now()
        pause = min(max(left.total_seconds(), _EAGER_PAUSE), SAFETY_POLL)
    return poll_after(pause) | watch_header(services, ses.subject_of(row.lease.label))


@router.route(
    "GET /v1/leases/{id}/messages",
    **_ABOUT_LEASE,
    answers={200: Page[Message]},
    refusals=_READ_REFUSALS,
)
def list_messages(services: Services, request: Request, query: MessagesQuery) -> Reply:
    """List the matching mail that a lease has had so far, oldest first."""
    return Reply(200, messages.page(services, _lease(services, request), query))


# Content goes out as base64 in JSON, so that no browser runs a sender's HTML at this origin.
@router.route(
    "GET /v1/leases/{id}/messages/{message}/raw",
    **_ABOUT_LEASE,
    answers={200: Piece},
    refusals=_READ_REFUSALS,
)
def get_raw_message(services: Services, request: Request, query: PieceQuery) -> Reply:
    """Read a piece of a message as it was received."""
    row, message_id = _lease(services, request), request.path["message"]
    return Reply(200, messages.piece(services, row, message_id, None, query.offset))


@router.route(
    "GET /v1/leases/{id}/messages/{message}/attachments/{index}",
    **_ABOUT_LEASE,
    answers={200: Piece},
    refusals=_READ_REFUSALS,
)
def get_attachment(services: Services, request: Request, query: PieceQuery) -> Reply:
    """Read a piece of an attachment. `index` is its place in `attachments`, from 0."""
    message_id, index = request.path["message"], request.path["index"]
    if not index.isdecimal():
        raise Invalid("index", "must be the attachment's place in `attachments`, from 0")
    row = _lease(services, request)
    return Reply(200, messages.piece(services, row, message_id, int(index), query.offset))


@router.route(
    "DELETE /v1/leases/{id}", **_ABOUT_LEASE, answers={204: None}, refusals=[Code.LEASE_NOT_FOUND]
)
def release_lease(services: Services, request: Request) -> Reply:
    """End a lease now. The mail that it had stays readable for a day."""
    actions.release(services, _lease(services, request))
    return Reply(204)


@router.route("GET /v1/inboxes/{inbox}/doctor", _USERS, answers={200: Page[Finding]})
def examine_inbox(services: Services, request: Request) -> Reply:
    """Check that an inbox can receive mail and be read."""
    services.settings.forget()  # This is often the first call after a push.
    return Reply(200, Page(actions.examine(services, request.path["inbox"])))


def _lease(services: Services, request: Request) -> LeaseRow:
    row = leases.find(services.table, request.path["id"], services.clock.now())
    if row is None:
        record("lease.not_found", lease_id=request.path["id"])
        detail = "No lease has that id, or it ended more than a day ago. Take a new one."
        raise Rejected(Code.LEASE_NOT_FOUND, detail)
    request.grant.require(Limit.INBOXES, row.lease.inbox)
    return row
