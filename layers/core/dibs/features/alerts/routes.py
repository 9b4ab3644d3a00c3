"""The Alerts section of the API."""

from datetime import UTC, datetime, timedelta

from msgspec import structs

from dibs.features.alerts import listing, previews, silences
from dibs.features.alerts.actions import Intake
from dibs.features.alerts.alertmanager import (
    LARGEST_PAYLOAD,
    AlertmanagerPayload,
    AlertmanagerQuery,
    take_group,
)
from dibs.features.alerts.events import Event
from dibs.features.alerts.rows import AlertRow
from dibs.model.alerts import (
    Acknowledgement,
    AckRequest,
    Alert,
    AlertAnswer,
    AlertDetail,
    AlertKeyQuery,
    AlertPage,
    AlertQuery,
    AlertRequest,
    DryRunQuery,
    IntakeAnswer,
    Outcome,
    State,
)
from dibs.model.codec import Invalid
from dibs.model.fields import Page, ReasonQuery
from dibs.model.ids import digest, id_at, new_id
from dibs.model.keys import Scope
from dibs.model.limits import Limit
from dibs.model.problems import Code, Problem, Rejected
from dibs.model.silences import Silence, SilenceAnswer, SilenceRequest
from dibs.runtime.http.resends import RequestRow, first_arrival, keep_answer
from dibs.runtime.http.routing import IDEMPOTENT, Reply, Request, Router
from dibs.runtime.keys.names import named, with_actor
from dibs.runtime.services import Services
from dibs.system.telemetry import log

router = Router(checks_limits=[Limit.ALERTS])

_WRITERS = [Scope.ALERT]
_READERS = [Scope.READ, Scope.ALERT]


@router.route(
    "POST /v1/alerts",
    _WRITERS,
    answers={200: AlertAnswer, 202: AlertAnswer},
    headers=IDEMPOTENT,
    refusals=[Code.CHANGED],
    largest_body=1_000_000,
)
def post_alert(
    services: Services, request: Request, body: AlertRequest, query: DryRunQuery
) -> Reply | Problem:
    """Raise an alert, unless its key's window is open; or resolve one."""
    request.grant.require(Limit.ALERTS, body.key)
    now = services.clock.now()
    event = Event(
        id=_event_id(request, body.key, now),
        state=body.status,
        alert=structs.replace(body.alert, title=body.alert.title or body.key),
        at=now,
        fingerprint=request.fingerprint(body, without=["reason", "occurrence"]),
        actor=request.actor(body.reason),
        window=body.window,
        expects=body.occurrence,
    )
    if query.dry_run:
        if not event.is_firing:
            raise Invalid("dry_run", "is only for raising an alert; remove it")
        preview = previews.of_alert(services, event)
        return preview if isinstance(preview, Problem) else Reply(200, preview)
    answer = Intake(services).take(event)
    if isinstance(answer, Problem):
        return answer
    return Reply(202 if answer.outcome is Outcome.ACCEPTED else 200, answer)


@router.route(
    "POST /v1/alerts/ack",
    _WRITERS,
    answers={200: Acknowledgement},
    headers=IDEMPOTENT,
    refusals=[Code.NOT_FOUND, Code.CHANGED],
)
def acknowledge(services: Services, request: Request, body: AckRequest) -> Reply | Problem:
    """Say who has an alert. That stops its reminders and its escalation."""
    name, table, now = body.key.strip(), services.table, services.clock.now()
    request.grant.require(Limit.ALERTS, name)
    actor = named(table, request.actor(body.note))
    ack = Event(
        id=f"ack-{_event_id(request, name, now)}",
        state=State.FIRING,
        alert=Alert(key=name, title=name),
        at=now,
        fingerprint=request.fingerprint(body),
        actor=actor,
        is_ack=True,
        expects=body.occurrence,
    )

    def rule(row: AlertRow) -> Problem | None:
        refusal = (key := row.load()).acknowledge(ack)
        if key != row.load():
            row.store(key)
        return refusal

    refusal = table.change(table.read(AlertRow.named(name)), rule)
    return refusal or Reply(200, Acknowledgement(now, actor.name, body.note))


@router.route(
    "POST /v1/integrations/alertmanager",
    _WRITERS,
    answers={200: IntakeAnswer},
    largest_body=LARGEST_PAYLOAD,
)
def post_alertmanager(
    services: Services, request: Request, body: AlertmanagerPayload, query: AlertmanagerQuery
) -> Reply:
    """Take Alertmanager's webhook. Each of its alerts is raised or resolved by itself."""
    return Reply(200, take_group(services, request, body, query))


@router.route("GET /v1/alerts", _READERS, answers={200: AlertPage})
def list_alerts(services: Services, request: Request, query: AlertQuery) -> Reply:
    """List or search the alerts, those that fire first. Only `next` says if there are more."""
    return Reply(200, listing.page(services, query, request.grant))


@router.route("GET /v1/alert", _READERS, answers={200: AlertDetail}, refusals=[Code.NOT_FOUND])
def get_alert(services: Services, request: Request, query: AlertKeyQuery) -> Reply:
    """Read one alert, with its timeline. The key is a parameter, since it may have slashes."""
    request.grant.require(Limit.ALERTS, query.key)
    if (found := listing.detail(services, query.key)) is None:
        raise Rejected(Code.NOT_FOUND, "No alert of the last 30 days has that key. Check it.")
    return Reply(200, found)


@router.route(
    "POST /v1/silences",
    [Scope.SILENCE],
    answers={200: SilenceAnswer, 201: SilenceAnswer},
    headers=IDEMPOTENT,
    refusals=[Code.LIMIT_REACHED],
)
def create_silence(
    services: Services, request: Request, body: SilenceRequest, query: DryRunQuery
) -> Reply:
    """Mute the alerts that match. Those that still fire when it ends are sent then."""
    first = RequestRow.of(request, body, services.clock.now())
    first = first if query.dry_run else first_arrival(services.table, first)
    if answered := first.answered(SilenceAnswer):
        return Reply(201, answered)
    starts_at, by = body.starts_at or first.at, request.grant.key_id
    if not first.at - body.duration < starts_at < first.at + timedelta(days=3650):
        raise Invalid("starts_at", "must be in the next ten years, or leave some of `duration`")
    starts_at = starts_at.astimezone(UTC)
    until, given = starts_at + body.duration, structs.asdict(body)
    del given["duration"]
    given |= {"prefix": body.prefix or "", "starts_at": body.starts_at and starts_at}
    silence = Silence(id=id_at(first.at, first.id), until=until, set_by=by, **given)
    if not _may_see(request, silence):
        raise request.grant.out_of_limits()
    silence.actor = request.grant.actor
    answer = previews.of_silence(services, silence)
    if not request.grant.has(Scope.READ, Scope.ALERT):
        answer.matching = []
    if query.dry_run:
        return Reply(200, answer)
    silences.add(services, silence, request.actor(body.reason))
    log(
        "silence set",
        silence_id=silence.id,
        by=by,
        until=until,
        prefix=body.prefix,
        include_p0=body.include_p0,
    )
    keep_answer(services.table, first, answer)
    return Reply(201, answer)


@router.route("GET /v1/silences", [*_READERS, Scope.SILENCE], answers={200: Page[Silence]})
def list_silences(services: Services, request: Request) -> Reply:
    """List the silences that are in force, or yet to start."""
    active = silences.read(services).active(services.clock.now())
    shown = (each for each in active if _may_see(request, each))
    return Reply(200, Page([with_actor(services.table, each, "set_by") for each in shown]))


@router.route(
    "DELETE /v1/silences/{id}", [Scope.SILENCE], answers={204: None}, refusals=[Code.NOT_FOUND]
)
def delete_silence(services: Services, request: Request, query: ReasonQuery) -> Reply:
    """End a silence."""
    known = {each.id: each for each in silences.read(services).silences or ()}
    if not ((silence := known.get(request.path["id"])) and _may_see(request, silence)):
        raise Rejected(Code.NOT_FOUND, "No silence has that id. List them to see which are left.")
    silences.end(services, silence, request.actor(query.reason))
    log("silence ended", silence_id=request.path["id"], by=request.grant.key_id)
    return Reply(204)


def _may_see(request: Request, silence: Silence) -> bool:
    limits = request.grant.limits
    return not limits or silence.is_within(limits[Limit.ALERTS])


def _event_id(request: Request, key: str, now: datetime) -> str:
    resend_key = request.idempotency_key
    return digest(request.grant.sender, key, resend_key) if resend_key else new_id(now)
