"""How a lock is stored."""

from datetime import datetime, timedelta
from functools import cache

from dibs.claims.rows import ClaimRow, FastPath
from dibs.features.locks import news
from dibs.features.locks.rules import HoldRequest, Lock
from dibs.model.locks import LockHold, LockView
from dibs.store.expressions import Arguments
from dibs.store.rows import Count
from dibs.store.table import Table


class LockRow(ClaimRow[Lock]):
    kind = "lock"
    state_type, request_type, attempt_type = Lock, HoldRequest, LockHold
    attempt_noun, attempts_path = "hold", "/v1/locks/{}/holds"
    history_kept_for = timedelta(days=30)

    limit = Count(null=True)

    @classmethod
    def fast_path(cls, request: HoldRequest) -> tuple[FastPath, Arguments]:
        return _fast_path(request.limit), {}

    def copy_for_fast_path(self, state: Lock) -> None:
        self.limit = state.limit

    def present(self, table: Table, attempts: list[LockHold]) -> list[LockHold]:
        return news.restored(table, super().present(table, attempts))

    def view(self, table: Table, now: datetime) -> LockView:
        view = self.load().view(now)
        view.holders = self.present(table, view.holders)
        view.waiters = self.present(table, view.waiters)
        return view


@cache
def _fast_path(limit: int) -> FastPath:
    """Take an idle lock, or a free place under the limit that its holders agreed on."""
    has_room = (LockRow.limit == limit) & LockRow.has_fewer_holders_than(limit)
    when = LockRow.has_fewer_holders_than(1) | has_room
    return FastPath(when, [LockRow.limit.set(limit)], joins_holders=True)
