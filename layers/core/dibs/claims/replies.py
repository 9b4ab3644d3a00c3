"""The answers that the routes of every kind of claim share."""

from typing import Any

from dibs.claims import engine, history
from dibs.claims.rows import ClaimRow
from dibs.model.claims import Finish, Heartbeat
from dibs.model.fields import PageQuery
from dibs.model.problems import Code, Problem, Rejected, problem
from dibs.runtime.http.routing import Access, Reply, Request, paged
from dibs.runtime.services import Services

STATUS_OF = {"started": 201, "queued": 202, "repeated": 200}
"""For each outcome of a request that was admitted."""
FOR_HOLDERS: dict[str, Any] = {"access": Access.HOLDER, "refusals": [Code.CLAIM_LOST]}


def heartbeat(
    services: Services, row: ClaimRow[Any], request: Request, beat: Heartbeat
) -> Reply | Problem:
    answer = engine.renew(services, row, request.path["id"], beat, request.grant)
    return Reply(200, answer) if answer else claim_lost(row)


def finish(
    services: Services, row: ClaimRow[Any], request: Request, report: Finish
) -> Reply | Problem:
    attempt = engine.finish(services, row, request.path["id"], report)
    return Reply(200, shown(services, row, attempt)) if attempt else claim_lost(row)


def attempts(
    services: Services, row: ClaimRow[Any], query: PageQuery, *, is_known: bool = False
) -> Reply:
    row = services.table.read(row)
    if not (is_known or row.load().fence):
        raise unknown(row)
    page = history.page(services.table, row, query)
    return paged(row.present(services.table, page.items), page.next, lambda attempt: attempt.id)


def claim_lost(row: ClaimRow[Any]) -> Problem:
    return problem(
        Code.CLAIM_LOST,
        f"This {row.attempt_noun} does not hold the {row.kind} {row.name}: it has ended, was "
        "replaced, or is still waiting. Stop its work.",
    )


def unknown(row: ClaimRow[Any]) -> Rejected:
    detail = f"No {row.kind} is named {row.name}. Check the name, and its letter case."
    return Rejected(Code.NOT_FOUND, detail)


def shown(services: Services, row: ClaimRow[Any], attempt: Any) -> Any:
    """The attempt as the API shows it, or else 404."""
    if attempt is None:
        detail = f"This {row.kind} has no {row.attempt_noun} with that id. Check both."
        raise Rejected(Code.NOT_FOUND, detail)
    return row.present(services.table, [attempt])[0]
