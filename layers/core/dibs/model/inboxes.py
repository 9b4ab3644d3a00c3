"""Inbox leases, and the mail that they see."""

import re
import unicodedata
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Annotated

from msgspec import Meta, Struct, field

from dibs.model.codec import Invalid
from dibs.model.durations import Duration
from dibs.model.fields import (
    Choice,
    Input,
    PageQuery,
    Reference,
    Waited,
    WaitSeconds,
    Watching,
    one_line,
)
from dibs.model.times import TO_THE_SECOND

LONGEST_LEASE = timedelta(days=1)
Phrase = Annotated[str, Meta(max_length=1_000)]


class LeaseRequest(Input, kw_only=True):
    duration: Duration = field(default_factory=lambda: Duration(minutes=10))

    def __post_init__(self) -> None:
        if self.duration > LONGEST_LEASE:
            raise Invalid("duration", "must be at most 1d")


class LeaseQuery(Input, kw_only=True):
    wait: WaitSeconds = 0
    waited: Waited = 0


class Lease(Struct, kw_only=True):
    id: str
    inbox: str
    address: str
    label: str
    starts_at: datetime
    expires_at: datetime


class MessageQuery(Input, kw_only=True):
    subject: Phrase | None = None
    sender: Phrase | None = field(default=None, name="from")
    after: Reference | None = None
    wait: WaitSeconds = 0
    waited: Waited | None = None
    """A caller that sends this will ask again, so a miss is not explained."""
    watching: Watching = False


class MessagesQuery(PageQuery, kw_only=True):
    subject: Phrase | None = None
    sender: Phrase | None = field(default=None, name="from")


class PieceQuery(Input, kw_only=True):
    offset: Annotated[int, Meta(ge=0)] = 0


class Piece(Struct):
    """Part of a mail's source or of an attachment. Pass `next` as `?offset=` for the rest."""

    content: bytes
    size: int
    """Of the whole, in bytes."""
    next: int | None


class Header(Struct):
    name: str
    value: str


class Attachment(Struct, omit_defaults=True):
    name: str | None
    content_type: str
    size: int
    """In bytes, once decoded."""
    content_id: str | None = None
    """What a `cid:` address in the HTML names it by."""


class Anchor(Struct, frozen=True):
    """A link of the HTML, with the text that a reader sees."""

    text: str
    url: str


class Message(Struct, kw_only=True):
    id: str
    received_at: datetime
    sender: str = field(name="from")
    recipient: str
    subject: str
    text: str
    html: str | None
    links: list[str]
    codes: list[str]
    """One-time codes, the likeliest first."""
    truncated: bool
    headers: list[Header] = []
    attachments: list[Attachment] = []
    anchors: list[Anchor] = []

    @property
    def summary(self) -> str:
        """Its time, sender and subject, on one line."""
        return one_line(f"{self.received_at:{TO_THE_SECOND}} from {self.sender}: {self.subject}")

    def link(self, text: str) -> str:
        """The first link with this as its text, or in its text, or else in its address."""
        __tracebackhide__ = True
        part = folded(text)
        found = [
            *(each.url for each in self.anchors if part == folded(each.text)),
            *(each.url for each in self.anchors if part in folded(each.text)),
            *(url for url in self.links if part in folded(url)),
        ]
        if found:
            return found[0]
        texts = {each.url: each.text for each in self.anchors if each.text}
        links = [_without_secrets(texts.get(url, ""), url) for url in self.links]
        raise _lacks(f'link with "{text}"', "links", links)

    def code(self, pattern: str | re.Pattern[str] = "") -> str:
        """The likeliest code, or the first that fits `pattern`: its first group, if it has one."""
        __tracebackhide__ = True
        wanted = re.compile(pattern or ".+")
        found = [match for each in self.codes if (match := wanted.fullmatch(each))]
        for text in (self.subject, self.text) if pattern else ():
            found += filter(_stands_alone, wanted.finditer(text))
        if found:
            return found[0][1] if wanted.groups else found[0][0]
        raise _lacks(f"code like {wanted.pattern}" if pattern else "code", "codes", self.codes)

    def attachment_index(self, name: str) -> int:
        names = [each.name for each in self.attachments]
        if name not in names:
            raise _lacks(f'attachment "{name}"', "attachments", filter(None, names))
        return names.index(name)


def folded(text: str | None) -> str:
    """Folded headers, no-break spaces and composed accents all read as a person reads them."""
    return " ".join(unicodedata.normalize("NFKC", text or "").casefold().split())


def _stands_alone(match: re.Match[str]) -> bool:
    """Six digits of an order number are no code."""
    text, (start, end) = match.string, match.span()
    return start < end and not re.search(
        "[A-Za-z0-9]", text[start - 1 : start] + text[end : end + 1]
    )


def _without_secrets(text: str, url: str) -> str:
    """No query, fragment or login, since reports are kept. A link's text may be its address."""
    address = re.split("[?#]", url)[0]
    return re.sub(r"(?<=\S)[?#]\S+|(?<=//)[^/\s]*@", "", f"{text} <{address}>")


def _lacks(what: str, plural: str, others: Iterable[str]) -> LookupError:
    listed = "".join(f"\n  {one_line(each)}" for each in others)
    return LookupError(f"This message has no {what}. Its {plural}:{listed or ' none'}")


class Miss(Choice):
    """From the nearest miss to the furthest."""

    WRONG_SUBJECT = "wrong_subject"
    WRONG_SENDER = "wrong_sender"
    AFTER_LEASE = "after_lease"
    WRONG_LABEL = "wrong_label"
    WRONG_RECIPIENT = "wrong_recipient"
    BEFORE_LEASE = "before_lease"


class NearMiss(Struct):
    reason: Miss
    received_at: datetime


class Finding(Struct):
    """One thing that `doctor` looked at."""

    ok: bool
    text: str
