"""Recognises a request that is sent again, for routes whose own rows could not."""

from collections.abc import Collection
from datetime import datetime, timedelta
from typing import Self, TypeVar

from pynamodb.attributes import UnicodeAttribute

from dibs.model.codec import decode, encode
from dibs.model.ids import digest, new_id
from dibs.model.problems import KEY_REUSED, Code, Rejected
from dibs.runtime.http.routing import Request
from dibs.store.rows import Instant, Row
from dibs.store.table import Table

T = TypeVar("T")

_KEPT_FOR = timedelta(days=1)


class RequestRow(Row):
    """A request's first arrival. One that has no Idempotency-Key is never stored."""

    kind = "request"
    fingerprint = UnicodeAttribute()
    at = Instant()
    answer = UnicodeAttribute(null=True)

    @classmethod
    def of(
        cls, request: Request, body: object, now: datetime, without: Collection[str] = ()
    ) -> Self:
        name = digest(request.grant.sender, request.idempotency_key or new_id(now))
        fingerprint = request.fingerprint(body, without=without)
        return cls.named(name, fingerprint=fingerprint, at=now, ttl=now + _KEPT_FOR)

    @property
    def id(self) -> str:
        """For what the request makes. A resend has the same, even while the table is down."""
        return digest(self.name, self.fingerprint)

    def answered(self, kind: type[T]) -> T | None:
        return decode(self.answer, kind) if self.answer else None


def first_arrival(table: Table, arrival: RequestRow) -> RequestRow:
    """`arrival` itself, unless it is a resend."""
    if not arrival.fingerprint:
        return arrival
    first = table.put(arrival, Row.pk.does_not_exist()).row
    if first.fingerprint != arrival.fingerprint:
        raise Rejected(Code.IDEMPOTENCY_KEY_REUSED, KEY_REUSED.detail)
    return first


def keep_answer(table: Table, first: RequestRow, answer: object) -> None:
    """Until this has landed a resend does the work again, so that must go by `id` and `at`."""
    if first.stored:
        answered = first.copy()
        answered.answer = encode(answer).decode()
        table.rewrite(answered, first)
