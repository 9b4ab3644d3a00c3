"""The building blocks of requests and answers."""

from enum import StrEnum
from typing import Annotated, Generic, Self, TypeVar

from msgspec import Meta, Struct

T = TypeVar("T")

HINTS: dict[str, str] = {}
"""What each pattern asks for, in words, so that an error need not show the pattern."""


def shaped(pattern: str, hint: str) -> Meta:
    """Constrain a string to `pattern`; `hint` completes the sentence "It must be …"."""
    whole = rf"^(?:{pattern})$(?!\n)"  # Python's `$` alone would allow a final line break.
    HINTS[whole] = hint
    return Meta(pattern=whole, description=f"{hint[0].upper()}{hint[1:]}.")


def line(longest: int) -> Meta:
    return shaped(rf"[^\x00-\x1f\x7f]{{1,{longest}}}", f"one line of 1 to {longest} characters")


def clip(text: str, longest: int) -> str:
    return text if len(text) <= longest else text[: longest - 1] + "…"


def one_line(text: str) -> str:
    return " ".join("".join(each if each.isprintable() else " " for each in text).split())


NAME_PATTERN = r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}"
Name = Annotated[
    str,
    shaped(NAME_PATTERN, "1 to 100 letters, digits, '.', '_' or '-', the first a letter or digit"),
]
_URL = r"https?://[^\x00-\x20\x7f]"
LONGEST_AFTER_SCHEME = 2_040
Link = Annotated[
    str,
    shaped(rf"{_URL}{{1,{LONGEST_AFTER_SCHEME}}}", "an http(s) URL of at most 2,048 characters"),
]
LinkOfAnyLength = Annotated[str, shaped(rf"{_URL}+", "an http(s) URL")]
Reference = Annotated[str, shaped(r"[!-~]{1,200}", "1 to 200 ASCII characters, with no spaces")]


class Choice(StrEnum):
    """An enumeration that ignores letter case on input."""

    @classmethod
    def _missing_(cls, value: object) -> Self | None:
        wanted = str(value).strip().casefold()
        return next((member for member in cls if member.casefold() == wanted), None)


class Input(Struct, kw_only=True, forbid_unknown_fields=True):
    """Something that a user wrote, where an unknown field is a mistake and not an extension."""


Why = Annotated[str, line(200)]


class ReasonQuery(Input, kw_only=True):
    reason: Why | None = None
    """For the event log."""


class Page(Struct, Generic[T]):
    """Part of a list. Pass `next` as `?after=` for the rest."""

    items: list[T]
    next: str | None = None


class PageQuery(Input, kw_only=True):
    after: Annotated[str, line(200)] | None = None
    limit: Annotated[int, Meta(ge=1, le=100)] = 50


WaitSeconds = Annotated[float, Meta(ge=0, le=86_400, description="Longest wait, in seconds.")]
Waited = Annotated[float, Meta(ge=0, description="For how many seconds the caller has polled.")]
Watching = Annotated[bool, Meta(description="The caller has a socket open, and gets hints.")]
WATCH = "dibs-watch"
"""The header that gives the URL of a socket, on which a hint says when to read again."""
POLL_AFTER = "dibs-poll-after"
"""The header that gives the seconds from the start of a request until the next should start."""
