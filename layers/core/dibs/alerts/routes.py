"""The Alerts section of the API."""

from datetime import datetime

from msgspec import structs

from dibs.alerts import silences
from dibs.alerts.alertmanager import LARGEST_PAYLOAD, AlertmanagerPayload, AlertmanagerQuery
from dibs.alerts.raising import Intake
from dibs.alerts.receipts import ReceiptsRow
from dibs.alerts.windows import AlertRow
from dibs.http.routing import Reply, Request, paged, route
from dibs.model.alerts import (
    DEFAULT_WINDOW,
    AlertAnswer,
    AlertQuery,
    AlertRequest,
    AlertView,
    IntakeAnswer,
    Outcome,
    Silence,
    SilenceRequest,
    State,
)
from dibs.model.fields import Page
from dibs.model.keys import Scope
from dibs.model.problems import Code, Rejected
from dibs.services import Services

_WRITERS = [Scope.ALERT]
_READERS = [Scope.READ, Scope.ALERT]


@route(
    "POST /v1/alerts",
    _WRITERS,
    body=AlertRequest,
    answers={200: AlertAnswer, 202: AlertAnswer},
    largest_body=1_000_000,
)
def post_alert(services: Services, request: Request) -> Reply:
    """Raise an alert, unless its key's window is open; or resolve one."""
    wanted = request.body(AlertRequest)
    if wanted.status is State.RESOLVED:
        answer = Intake(services).resolve(wanted.key)
    else:
        answer = Intake(services).fire(wanted.alert, wanted.window)
    return Reply(202 if answer.outcome is Outcome.ACCEPTED else 200, answer)


@route(
    "POST /v1/integrations/alertmanager",
    _WRITERS,
    body=AlertmanagerPayload,
    query=AlertmanagerQuery,
    answers={200: IntakeAnswer},
    largest_body=LARGEST_PAYLOAD,
)
def post_alertmanager(services: Services, request: Request) -> Reply:
    """Take Alertmanager's webhook. Each of its alerts is raised or resolved by itself."""
    window = request.query(AlertmanagerQuery).dedupe_for or DEFAULT_WINDOW
    intake = Intake(services)
    answers = [
        intake.fire(each.alert, window)
        if each.status is State.FIRING
        else intake.resolve(each.alert.key)
        for each in request.body(AlertmanagerPayload).alerts
    ]
    accepted = sum(answer.outcome is Outcome.ACCEPTED for answer in answers)
    return Reply(200, IntakeAnswer(accepted, len(answers) - accepted))


@route("GET /v1/alerts", _READERS, query=AlertQuery, answers={200: Page[AlertView]})
def list_alerts(services: Services, request: Request) -> Reply:
    """List each key's state, suppressed count and deliveries."""
    query, table, now = request.query(AlertQuery), services.table, services.clock.now()
    page = table.page(AlertRow, query, query.prefix or "")
    rows = [row for row in page.items if now < row.ttl]
    receipts = table.read_many([ReceiptsRow.named(row.name) for row in rows])
    views = [_view(*pair, now) for pair in zip(rows, receipts, strict=True)]
    return paged(views, page.next, lambda view: view.key)


def _view(row: AlertRow, receipts: ReceiptsRow, now: datetime) -> AlertView:
    return AlertView(
        **structs.asdict(row.event.alert),
        state=State.RESOLVED if row.resolve else State.FIRING,
        raised_at=row.event.at,
        until=row.until if row.until and now < row.until else None,
        resolved_at=row.resolve.at if row.resolve else None,
        suppressed=row.suppressed,
        deliveries=[each.last for each in (receipts.channels or {}).values() if each.last],
    )


@route(
    "POST /v1/silences",
    _WRITERS,
    body=SilenceRequest,
    answers={201: Silence},
    refusals=[Code.LIMIT_REACHED],
)
def create_silence(services: Services, request: Request) -> Reply:
    """Mute the keys that start with a prefix. A muted alert does not use up its window."""
    return Reply(201, silences.add(services, request.body(SilenceRequest)))


@route("GET /v1/silences", _READERS, answers={200: Page[Silence]})
def list_silences(services: Services, _request: Request) -> Reply:
    """List the silences that are in force."""
    return Reply(200, Page(silences.read(services).active(services.clock.now())))


@route("DELETE /v1/silences/{id}", _WRITERS, answers={204: None}, refusals=[Code.NOT_FOUND])
def delete_silence(services: Services, request: Request) -> Reply:
    """End a silence."""
    if not silences.remove(services, request.path["id"]):
        raise Rejected(Code.NOT_FOUND, "No silence has that id. List them to see which are left.")
    return Reply(204)


WRITES = (post_alert, post_alertmanager, create_silence, delete_silence)
READS = (list_alerts, list_silences)
ROUTES = (*WRITES, *READS)
