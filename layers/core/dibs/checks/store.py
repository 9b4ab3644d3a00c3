"""A check is kept as a job is, under a kind of its own so that their names cannot clash."""

from pynamodb.attributes import UnicodeAttribute

from dibs.claims.rows import Row
from dibs.jobs.store import JobRow


class CheckRow(JobRow):
    kind = "check"


class AwaitedRow(Row):
    """Due for as long as a run's mail is awaited. The run's id names it, and names the lease."""

    kind = "awaited"
    check = UnicodeAttribute(null=True)
