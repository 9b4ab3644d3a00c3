"""How callers wait. A held request is a running function, so Dibs's clients watch or poll."""

import random
from collections.abc import Iterator
from datetime import timedelta

from dibs.model.fields import POLL_AFTER, WATCH
from dibs.runtime.keys.signed import issue_ticket
from dibs.runtime.services import Services
from dibs.store.rows import Instant, Row

# A little under a twentieth and half a second, which leaves time for the request itself.
_SHARE_OF_WAIT, _QUICKEST = 1 / 21, 0.45
_SLOWEST = 10
SAFETY_POLL = 60
"""The most seconds between the reads of a waiter that watches, since a hint may be lost."""


class HeldRequestRow(Row):
    """One of the few places for a request that waits: with `?wait=`, or for an issuer's keys."""

    kind = "held"
    until = Instant(null=True)


def pause_after(waited: float, quickest: float = _QUICKEST, slowest: float = _SLOWEST) -> float:
    """The seconds until the next poll. A ten-minute wait takes about 125 polls."""
    return min(max(waited * _SHARE_OF_WAIT, quickest), slowest)


def poll_after(seconds: float) -> dict[str, str]:
    """The header of an answer whose caller should ask again."""
    return {POLL_AFTER: f"{seconds:.2f}"}


def watch_header(services: Services, subject: str, attempt_id: str = "") -> dict[str, str]:
    """The header that lets a caller watch what it has just read. `subject` is that row's `pk`."""
    if not services.socket_url:
        return {}
    ticket = issue_ticket(services.settings.keyring, subject, attempt_id, services.clock.now())
    return {WATCH: f"{services.socket_url}?ticket={ticket}"}


def looks(services: Services, wait: float, slowest: float = 0.2) -> Iterator[None]:
    """Yield at once, and then again and again for as long as `?wait=` may hold this request."""
    yield
    seconds = min(wait, services.longest_wait)
    if seconds > 0 and _take_any_place(services, seconds):
        polls = services.clock.polls(seconds, slowest)
        next(polls)
        yield from polls


def _take_any_place(services: Services, seconds: float) -> bool:
    """A throttle limits how often requests start, and this limits how many are held at once."""
    if services.most_held is None:
        return True
    places = random.sample(range(services.most_held), services.most_held)
    return any(take_place(services, str(n), timedelta(seconds=seconds)) for n in places)


def take_place(services: Services, name: str, length: timedelta) -> bool:
    now = services.clock.now()
    take = [HeldRequestRow.until.set(now + length)]
    is_free = HeldRequestRow.until.does_not_exist() | (HeldRequestRow.until <= now)
    return services.table.update(HeldRequestRow.named(name), take, is_free).won


def free_place(services: Services, name: str) -> None:
    services.table.update(HeldRequestRow.named(name), [HeldRequestRow.until.remove()], None)
