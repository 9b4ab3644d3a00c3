"""The `[inboxes.*]` and `[checks.*]` sections."""

from typing import Annotated

from msgspec import Meta, field

from dibs.config.jobs import Scheduled
from dibs.config.secrets import Destination, Secret
from dibs.config.section import Section
from dibs.model.codec import Invalid
from dibs.model.durations import Duration
from dibs.model.fields import Name, line, shaped
from dibs.model.inboxes import LONGEST_LEASE, Phrase

MOST_INBOXES = 50
_HOST = r"[A-Za-z0-9](?:[A-Za-z0-9.-]{0,251}[A-Za-z0-9])?"
Host = Annotated[str, shaped(_HOST, "a host name such as mail.example.com")]
Address = Annotated[str, shaped(rf"[!-?A-~]{{1,64}}@{_HOST}", "an email address")]


class SesInbox(Section, kw_only=True, tag="ses"):
    domain: Host | None = None
    address: Address | None = None
    """In place of `domain`: the single address that one lease holds at a time."""

    def __post_init__(self) -> None:
        if (self.domain is None) == (self.address is None):
            raise Invalid("domain", "or `address` is required, and only one of the two")

    @property
    def is_single(self) -> bool:
        return self.address is not None

    def address_for(self, label: str) -> str:
        return (self.address or f"{label}@{self.domain}").lower()


class OAuth2(Section, kw_only=True):
    """With a refresh token, that grant; without one, the client credentials grant."""

    token_url: Destination
    client_id: str
    client_secret: Secret
    refresh_token: Secret | None = None
    scope: str | None = None


class ImapInbox(Section, kw_only=True, tag="imap"):
    host: Host
    port: Annotated[int, Meta(ge=1, le=65_535)] = 993
    starttls: bool = False
    ca_certificate: str | None = None
    """In PEM, for a server whose certificate a private authority signed."""
    user: Annotated[str, line(256)]
    password: Secret | None = None
    oauth2: OAuth2 | None = None
    address: Address
    aliases: bool = True
    folders: Annotated[list[Annotated[str, line(200)]], Meta(min_length=1, max_length=10)] = field(
        default_factory=lambda: ["INBOX"]
    )

    def __post_init__(self) -> None:
        if (self.password is None) == (self.oauth2 is None):
            raise Invalid("password", "or `oauth2` is required, and only one of the two")

    @property
    def is_single(self) -> bool:
        return not self.aliases

    def address_for(self, label: str) -> str:
        return (self.address.replace("@", f"+{label}@") if self.aliases else self.address).lower()


Inbox = SesInbox | ImapInbox


class Check(Scheduled, kw_only=True):
    inbox: Name = "default"
    subject: Phrase | None = None
    sender: Phrase | None = field(default=None, name="from")
    within: Duration = Duration(minutes=5)

    def __post_init__(self) -> None:
        if not self.url:
            raise Invalid("url", "is required: it is what Dibs calls to have the mail sent")
        super().__post_init__()
        if self.catch_up:
            raise Invalid("catch_up", "is for jobs, since a check can only try the mail of today")
        if self.within > LONGEST_LEASE or (self.every and self.within >= self.every):
            raise Invalid("within", "(5m by default) must be shorter than `every`, and at most 1d")
