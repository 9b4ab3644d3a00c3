"""A write to an app, a job or a lock, as the states on either side of it."""

from dibs.features.jobs.rows import JobRow
from dibs.features.locks.rows import LockRow
from dibs.features.publishes.rows import AppRow

_ROWS = {row.kind: row for row in (AppRow, JobRow, LockRow)}


def claims_of(old, new):
    """None for any other row."""
    if kind := _ROWS.get(new["pk"]["S"].partition("#")[0]):
        row = kind.from_raw_data(new)
        return (kind.from_raw_data(old) if old else row.blank()).load(), row.load()
    return None


def attempts_of(claim):
    return {each.id: each for each in (*claim.ended, *claim.holders, *claim.queue)}
