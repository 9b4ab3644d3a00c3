"""Tells a message that its channel will not take from a channel that is down. Pure."""

from datetime import datetime, timedelta

from msgspec import Struct

from dibs.model.alerts import Severity
from dibs.model.effects import DeliveryFailed

_BAD_PAYLOAD = {400, 413, 422}
_WHOLE_CHANNEL = {401, 410, 429}
# A P0 keeps its place for longer, in case the channel is only coming and going.
_P0_TRIES = 3
_FIRST_WAIT, _LONGEST_P0_WAIT, _LONGEST_WAIT = 4, 60, 900


class SendFailure(Struct, omit_defaults=True):
    """How the last try of one message failed."""

    at: datetime
    successes: int
    """The channel's count at that time. If it has grown, the channel has worked since."""
    message_failures: int = 0
    """How often the message seemed to be the cause."""
    retry_at: datetime | None = None
    """Set once it is set aside, and is tried only after the rest."""


def is_channel_wide(error: DeliveryFailed) -> bool:
    """Whether no message can have caused it."""
    is_unreachable = error.untouched and error.status is None
    return is_unreachable or bool(error.retry_after) or error.status in _WHOLE_CHANNEL


def is_bad_payload(error: DeliveryFailed) -> bool:
    return error.status in _BAD_PAYLOAD


def after_failure(
    last: SendFailure | None,
    error: DeliveryFailed,
    severity: Severity,
    successes: int,
    now: datetime,
) -> SendFailure | None:
    """A message is to blame if it fails again although the channel has taken another since."""
    if is_channel_wide(error):
        return last
    was, is_p0 = last or SendFailure(now, successes), severity is Severity.P0
    new = SendFailure(now, successes, was.message_failures)
    is_refused = is_bad_payload(error) or was.retry_at is not None
    if is_refused or successes > was.successes:
        new.message_failures += 1
        if is_refused or not is_p0 or new.message_failures >= _P0_TRIES:
            longest = _LONGEST_P0_WAIT if is_p0 else _LONGEST_WAIT
            new.retry_at = now + timedelta(
                seconds=min(_FIRST_WAIT << was.message_failures, longest)
            )
    return new
