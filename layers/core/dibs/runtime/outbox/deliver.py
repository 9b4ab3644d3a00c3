"""Performs queued effects, and decides when to try again and when to give up."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from aws_lambda_powertools.utilities.data_classes import SQSEvent
from msgspec import Struct

from dibs.model.alerts import UNDELIVERABLE, Severity
from dibs.model.codec import convert, decode
from dibs.model.effects import MESSAGE_FORMAT, DeliveryFailed, Effect, NotYet, OwnAlert
from dibs.model.ids import digest
from dibs.model.problems import RoleDenied, StoreUnreachable
from dibs.runtime.feature import EffectHandler, Feature
from dibs.runtime.services import Services
from dibs.system.telemetry import correlation_id, log_fault, record

# A recovered destination waits at most this long, and so does the rest of the effect's group.
_LONGEST_BACKOFF = 30
_LONGEST_RETRY_AFTER = 900


@dataclass(frozen=True)
class Message:
    body: str
    receipt_handle: str
    attempt: int
    first_tried_at: datetime


class _Tagged(Struct):
    type: str
    format: int


def deliver_batch(
    services: Services, features: Sequence[Feature], event: SQSEvent
) -> dict[str, Any]:
    """A message that fails holds back those behind it, as FIFO order requires."""
    records = list(event.records)
    for position, each in enumerate(records):
        first_tried = int(each.attributes.approximate_first_receive_timestamp) / 1000
        message = Message(
            each.body,
            each.receipt_handle,
            int(each.attributes.approximate_receive_count),
            datetime.fromtimestamp(first_tried, UTC),
        )
        try:
            is_done = deliver(services, features, message)
        except Exception:
            log_fault("deliver failed", message_id=each.message_id)
            record("worker.failed", worker="deliver")
            is_done = False
        if not is_done:
            held_back = records[position:]
            return {"batchItemFailures": [{"itemIdentifier": m.message_id} for m in held_back]}
    return {"batchItemFailures": []}


def read_effect(features: Sequence[Feature], body: str) -> tuple[EffectHandler[Any], Effect]:
    handlers = {each.effect.tag(): each for feature in features for each in feature.handlers}
    tagged = decode(body, _Tagged)
    if tagged.format > MESSAGE_FORMAT:
        raise ValueError(f"A newer Dibs queued this {tagged.type}. Deploy that version again.")
    handler = handlers[tagged.type]
    if tagged.format < MESSAGE_FORMAT:
        return handler, convert(handler.effect.upgrade(decode(body, dict)), handler.effect)
    return handler, decode(body, handler.effect)


def deliver(services: Services, features: Sequence[Feature], message: Message) -> bool:
    """Whether the message is done with. One that keeps raising ends in the dead-letter queue."""
    handler, effect = read_effect(features, message.body)
    correlation_id.set(effect.id)
    pause: float = min(2 ** (message.attempt - 1), _LONGEST_BACKOFF)
    perform = handler.retry if handler.retry and message.attempt > 1 else handler.perform
    try:
        perform(services, effect)
    except DeliveryFailed as failure:
        if failure.permanent or services.clock.now() - message.first_tried_at > handler.patience:
            _give_up(services, handler, effect, str(failure))
            return True
        record("effect.retried", what=effect.describe(), cause=str(failure))
        pause = max(pause, min(failure.retry_after, _LONGEST_RETRY_AFTER))
    except NotYet as early:
        pause = early.seconds
    except StoreUnreachable as error:
        log_fault("store unreachable", what=effect.describe())
        if isinstance(error, RoleDenied):  # It will not pass by itself, so an alarm must tell.
            record("worker.failed", worker="deliver")
    else:
        record("effect.delivered", what=effect.describe())
        return True
    services.outbox.postpone(effect, message.receipt_handle, pause)
    return False


def _give_up(services: Services, handler: EffectHandler[Any], effect: Effect, cause: str) -> None:
    record("effect.undeliverable", what=effect.describe(), cause=cause)
    (handler.give_up or report_undeliverable)(services, effect, cause)


def report_undeliverable(services: Services, effect: Effect, cause: str, about: str = "") -> None:
    """Reports that are `about` the same thing are deduplicated."""
    services.outbox.send(
        OwnAlert(
            id=f"undeliverable-{digest(effect.id)}",
            key=UNDELIVERABLE + (about or effect.group.replace(" ", "/")),
            at=services.clock.now(),
            severity=Severity.P1,
            title=f"Dibs could not {effect.describe()}",
            body=f"The destination {cause}. Check it, and its entry in dibs.toml.",
        )
    )
