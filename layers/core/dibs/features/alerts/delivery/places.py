"""Where a row stands in its channel's line, as one number that an index can sort. Pure.

    waiting │ P0 │ P0 failed │ P1 │ P1 failed │ P2 │ P2 failed │ P3 │ P3 failed │ set aside

Within each rank, rows are in order of time: of the next look, the alert, or the failure.
"""

import zlib
from datetime import UTC, datetime, timedelta

from dibs.features.alerts.delivery.decision import Decision
from dibs.features.alerts.delivery.state import Owed
from dibs.model.alerts import Severity

WAITING, SET_ASIDE = 0, 9
_SEVERITIES = list(Severity)
_TIES = 10**4  # So that a cursor can pass rows that wait for the same moment.
_RANK = 10**14 * _TIES
_EPOCH, _MILLISECOND = datetime.fromtimestamp(0, UTC), timedelta(milliseconds=1)


def rank_for(severity: Severity, *, has_failed: bool = False) -> int:
    return 1 + 2 * _SEVERITIES.index(severity) + has_failed


def start_of(rank: int) -> int:
    return rank * _RANK


def rank_of(place: int) -> int:
    return place // _RANK


def severity_of(place: int) -> Severity | None:
    rank = rank_of(place)
    return _SEVERITIES[(rank - 1) // 2] if WAITING < rank < SET_ASIDE else None


def time_of(place: int) -> datetime:
    return _EPOCH + place % _RANK // _TIES * _MILLISECOND


def on_arrival(key: str, owed: Owed) -> int:
    return _place(key, rank_for(owed.event.alert.severity), owed.event.at)


def after_decision(key: str, decision: Decision, all_owed: list[Owed]) -> int | None:
    owed, look_at = decision.send, decision.look_at
    if owed is None:
        return _place(key, WAITING, look_at) if look_at else None
    if owed.failure and owed.failure.retry_at:
        return _place(key, SET_ASIDE, min(owed.failure.retry_at, look_at or owed.failure.retry_at))
    # What a severe alert must follow goes with that alert's urgency.
    untried = (each for each in all_owed if each.is_alert and not (each.hold or each.failure))
    severity = min(each.event.alert.severity for each in (owed, *untried))
    rank = rank_for(severity, has_failed=owed.failure is not None)
    return _place(key, rank, owed.failure.at if owed.failure else owed.event.at)


def _place(key: str, rank: int, at: datetime) -> int:
    milliseconds = -((_EPOCH - at) // _MILLISECOND)  # Rounded up, so that no look is early.
    return start_of(rank) + milliseconds * _TIES + zlib.crc32(key.encode()) % _TIES


def at_once(key: str) -> int:
    """For a row that needs a look, and may have nothing to send."""
    return _place(key, WAITING, _EPOCH + _MILLISECOND)
