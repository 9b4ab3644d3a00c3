"""Silences, all on one row so that one read finds them."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Self

from dibs.config.schema import Config
from dibs.features.alerts.effects import Send, rechecks
from dibs.model.alerts import Alert
from dibs.model.codec import encode
from dibs.model.events import Actor, Kind, LoggedEvent
from dibs.model.matching import Matcher
from dibs.model.problems import Code, Rejected
from dibs.model.silences import Silence, muted_until
from dibs.model.times import TO_THE_SECOND
from dibs.runtime.services import Services
from dibs.store.rows import Json, Row

MOST_SILENCES = 100
_MOST_BYTES = 390_000
_HINT_MAX_AGE = timedelta(seconds=45)


class SilencesRow(Row):
    kind = "silences"
    silences = Json(list[Silence], null=True)

    @classmethod
    def only(cls) -> Self:
        return cls.named("all")

    def effects(self, old: Self, config: Config) -> Iterator[Send]:
        """When a silence is ended early, each channel looks again at what it had muted."""
        if {each.id for each in old.silences or ()} - {each.id for each in self.silences or ()}:
            yield from rechecks(f"silences-{self.version}", config)

    def active(self, now: datetime) -> list[Silence]:
        return [each for each in self.silences or [] if now < each.until]

    def muted_until(self, alert: Alert, now: datetime) -> datetime | None:
        return muted_until(self.silences or [], alert, now)


class _Hint:
    """The silences as this process last saw them, so that most alerts need not read them."""

    row = SilencesRow.only()
    read_at: datetime | None = None


def read(services: Services) -> SilencesRow:
    hint = services.per_process(_Hint)
    hint.row, hint.read_at = services.table.read(SilencesRow.only()), services.clock.now()
    return hint.row


def cached_muted_until(services: Services, alert: Alert, now: datetime) -> datetime | None:
    """The cache is only trusted to say "not muted". Delivery applies a newer silence."""
    hint = services.per_process(_Hint)
    is_recent = hint.read_at is not None and now - hint.read_at < _HINT_MAX_AGE
    if is_recent and not hint.row.muted_until(alert, now):
        return None
    return read(services).muted_until(alert, now)


def add(services: Services, silence: Silence, actor: Actor) -> None:
    now = services.clock.now()

    def decide(row: SilencesRow) -> None:
        others = row.active(now)
        if any(each.id == silence.id for each in others):
            return
        if len(others) >= MOST_SILENCES:
            detail = (
                f"There are {MOST_SILENCES} silences already. End some, or use a shorter prefix."
            )
            raise Rejected(Code.LIMIT_REACHED, detail)
        row.silences, row.action = [*others, silence], _event(actor, "silence.set", silence, now)
        if len(encode(row.silences)) > _MOST_BYTES:
            detail = (
                f"The silences would pass {_MOST_BYTES:,} bytes. End some, or shorten this one."
            )
            raise Rejected(Code.LIMIT_REACHED, detail)

    services.table.change(services.table.read(SilencesRow.only()), decide)
    services.per_process(_Hint).read_at = None


def end(services: Services, silence: Silence, actor: Actor) -> None:
    def decide(row: SilencesRow) -> None:
        if silence in (row.silences or []):
            row.silences = [each for each in row.silences if each != silence]
            if (now := services.clock.now()) < silence.until:
                row.action = _event(actor, "silence.end", silence, now)

    services.table.change(services.table.read(SilencesRow.only()), decide)


def _event(actor: Actor, action: str, silence: Silence, now: datetime) -> LoggedEvent:
    """A silence is deleted when it ends, so its event says all that it was."""
    terms = {name: getattr(silence, name) for name in (*Matcher.__struct_fields__, "include_p0")}
    if silence.subject not in (silence.prefix, f"{silence.prefix}*"):
        terms = {"prefix": silence.prefix, **terms}
    parts = [f"{name} {encode(value).decode()}" for name, value in terms.items() if value]
    since = f"from {silence.starts_at:{TO_THE_SECOND}} " if silence.starts_at else ""
    detail = ", ".join([f"{since}until {silence.until:{TO_THE_SECOND}}", *parts])
    return actor.event(action, Kind.SILENCE, silence.subject, now, detail, attempt_id=silence.id)
