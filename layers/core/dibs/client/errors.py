"""What the client raises, sorted by the caller's next move."""

from collections.abc import Mapping
from datetime import datetime

from dibs.model.inboxes import Message, NearMiss
from dibs.model.problems import Problem


class DibsError(Exception):
    pass


class Refused(DibsError):
    """Dibs said no. The same request would get the same answer."""

    def __init__(self, problem: Problem, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(problem.detail)
        self.problem = problem
        self.code = problem.code
        self.headers = headers or {}


class NoMail(Refused):
    """No matching mail came in time. The message says what did reach the address."""

    @property
    def near_misses(self) -> list[NearMiss]:
        return self.problem.near_misses or []


class UnexpectedMail(DibsError, AssertionError):
    """Mail came where `expect_none` expected none."""

    def __init__(self, message: Message) -> None:
        super().__init__(f"Expected no mail, but this came: {message.summary}")
        self.message = message


class Unreachable(DibsError):
    """Dibs did not answer, or could not reach its store. The request may have taken effect."""

    def __init__(self, message: str, status: int | None = None, code: str | None = None) -> None:
        super().__init__(message)
        self.status = status
        """The HTTP status, if there was an answer."""
        self.code = code

    def with_advice(self, advice: str) -> "Unreachable":
        return Unreachable(f"{self} {advice}", self.status, self.code)


class WindowFailed(DibsError):
    """`once` did not call its function, and the window has not succeeded and has no tries left."""

    def __init__(
        self, message: str, window_start: datetime | None = None, status: str | None = None
    ) -> None:
        super().__init__(message)  # Task queues rebuild an error from its message alone.
        self.window_start = window_start
        self.status = status
        """`failed`, `dead` or `cancelled`. With `wait`, also `missed`, or None if not known."""


class ClaimLost(DibsError):
    """The work was cancelled, or someone else may hold its claim. Stop."""
