"""The Locks section of the API."""

from datetime import datetime
from functools import partial

from dibs.claims import engine, history, listing, replies
from dibs.claims.replies import FOR_HOLDERS, STATUS_OF
from dibs.claims.tokens import with_token
from dibs.features.locks import news
from dibs.features.locks.pacing import pause_in_line
from dibs.features.locks.rows import LockRow
from dibs.features.locks.rules import HoldRequest, Lock
from dibs.model.claims import Finish, Heartbeat, HeartbeatAnswer
from dibs.model.fields import Page, PageQuery, ReasonQuery
from dibs.model.ids import new_id
from dibs.model.keys import Scope
from dibs.model.limits import Limit
from dibs.model.listing import Listing, ListQuery
from dibs.model.locks import HoldStatus, LockHold, LockRequest, LockView, OwnLockHold, PollQuery
from dibs.model.problems import Code, Problem
from dibs.runtime.http.routing import IDEMPOTENT, Access, Reply, Request, Router
from dibs.runtime.keys.names import named
from dibs.runtime.services import Services
from dibs.runtime.waiting import SAFETY_POLL, pause_after, poll_after, watch_header

router = Router()

_LOCK = "/v1/locks/{lock}"
_HOLD = _LOCK + "/holds/{id}"
_READERS = [Scope.READ, Scope.LOCK]


@router.route(
    f"POST {_LOCK}/holds",
    [Scope.LOCK],
    headers=IDEMPOTENT,
    answers=dict.fromkeys(STATUS_OF.values(), OwnLockHold),
    refusals=[Code.LOCK_HELD, Code.LIMIT_MISMATCH, Code.LIMIT_REACHED],
)
def take_lock(services: Services, request: Request, body: LockRequest) -> Reply | Problem:
    """Take the lock, or join its line."""
    row, now = _row(request), services.clock.now()
    hold_id = new_id(now, request.idempotency_key)
    hold = LockHold(
        id=hold_id,
        lock=row.name,
        status=HoldStatus.WAITING,
        owner=body.owner,
        created_at=now,
        **request.grant.signature,
    )
    wanted = HoldRequest(
        attempt=hold,
        at=now,
        limit=body.limit,
        wait=body.wait,
        fingerprint=request.fingerprint(body),
    )
    answer = engine.acquire(services, row, wanted)
    if isinstance(answer, Problem):
        return answer
    engine.count(row, answer.attempt.id, answer.outcome)
    shown = replies.shown(services, row, answer.attempt)
    own = with_token(services, row, shown, OwnLockHold)
    headers = {} if shown.ended else watch_header(services, row.pk, shown.id)
    return Reply(STATUS_OF[answer.outcome], own, headers)


@router.route(f"POST {_HOLD}/poll", Access.HOLDER, answers={200: LockHold})
def poll_hold(services: Services, request: Request, query: PollQuery) -> Reply:
    """Keep a place in line, and take the lock if it is this waiter's turn."""
    row, hold_id = _row(request), request.path["id"]

    def rule(lock: Lock, now: datetime) -> tuple[Lock, float | None]:
        return lock, lock.poll(hold_id, now, partial(pause_in_line, query))

    lock, pause = engine.apply(services, row, rule)
    hold = replies.shown(services, row, history.find(services.table, row, lock, hold_id))
    hold = lock.placed(hold, services.clock.now())
    if hold.ended:
        return Reply(200, hold)
    if pause is None:  # A holder reads to hear at once if its hold is broken.
        pause = SAFETY_POLL if query.watching else pause_after(query.waited)
    return Reply(200, hold, poll_after(pause) | watch_header(services, row.pk, hold_id))


@router.route(f"POST {_HOLD}/heartbeat", answers={200: HeartbeatAnswer}, **FOR_HOLDERS)
def heartbeat_hold(services: Services, request: Request, body: Heartbeat) -> Reply | Problem:
    """Keep the lock, and report progress."""
    row = _row(request)
    answer = replies.heartbeat(services, row, request, news.for_lock_row(body))
    if isinstance(answer, Reply):
        news.keep(services.table, row.name, request.path["id"], body, services.clock.now())
    return answer


@router.route(f"POST {_HOLD}/finish", answers={200: LockHold}, **FOR_HOLDERS)
def finish_hold(services: Services, request: Request, body: Finish) -> Reply | Problem:
    """Release the lock or, with `cancelled`, leave its line."""
    return replies.finish(services, _row(request), request, body)


@router.route(f"DELETE {_HOLD}", [Scope.OPERATE], answers={200: LockHold})
def break_hold(services: Services, request: Request, query: ReasonQuery) -> Reply:
    """Free a holder's place at once. If it is alive, it works on until it next heartbeats."""
    row, hold_id = _row(request), request.path["id"]
    actor = named(services.table, request.actor(query.reason))

    def rule(lock: Lock, now: datetime) -> str | None:
        lock.break_hold(hold_id, now, actor.name)
        hold = lock.find(hold_id)
        return ", ".join(filter(None, [hold.actor, hold.owner])) if hold else None

    lock = engine.act(services, row, actor, "lock.unlock", rule, hold_id)
    return Reply(
        200, replies.shown(services, row, history.find(services.table, row, lock, hold_id))
    )


@router.route(f"GET {_LOCK}", _READERS, answers={200: LockView})
def get_lock(services: Services, request: Request) -> Reply:
    """Read who holds a lock, and who waits for it."""
    row = services.table.read(_row(request))
    if not row.stored:
        raise replies.unknown(row)
    return Reply(200, row.view(services.table, services.clock.now()))


@router.route(f"GET {_LOCK}/holds", _READERS, answers={200: Page[LockHold]})
def list_holds(services: Services, request: Request, query: PageQuery) -> Reply:
    """List a lock's holds, newest first."""
    return replies.attempts(services, _row(request), query)


@router.route(
    "GET /v1/locks", _READERS, answers={200: Listing[LockView]}, checks_limits=[Limit.LOCKS]
)
def list_locks(services: Services, request: Request, query: ListQuery) -> Reply:
    """List the locks that are in use, by name."""

    def views_of(names: list[str]) -> dict[str, LockView]:
        rows = services.table.read_many([*map(LockRow.named, names)])
        now = services.clock.now()
        return {row.name: row.view(services.table, now) for row in rows if row.listed}

    return listing.page(services.table, LockRow, query, views_of, request.grant)


def _row(request: Request) -> LockRow:
    return LockRow.named(request.path["lock"])
