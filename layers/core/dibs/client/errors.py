"""What the client raises, sorted by the caller's next move."""

from dibs.model.inboxes import NearMiss
from dibs.model.problems import Problem


class DibsError(Exception):
    pass


class Refused(DibsError):
    """Dibs said no. The same request would get the same answer."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem.detail)
        self.problem = problem
        self.code = problem.code


class NoMail(Refused):
    """No matching mail came in time. The message names the nearest miss."""

    @property
    def near_misses(self) -> list[NearMiss]:
        return self.problem.near_misses or []


class Unreachable(DibsError):
    """Dibs did not answer, or could not reach its store. The request may have taken effect."""


class ClaimLost(DibsError):
    """The work was cancelled, or someone else may hold its claim. Stop."""
