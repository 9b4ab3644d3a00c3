"""The calls of an inbox that holds its lease."""

from contextlib import suppress
from dataclasses import dataclass

from dibs.client.api import Api
from dibs.client.calls import inboxes
from dibs.client.errors import Unreachable
from dibs.client.steps import Call, Length
from dibs.model.inboxes import Lease, Message


@dataclass(frozen=True)
class BaseInbox:
    """What `LeasedInbox` and `AsyncLeasedInbox` share."""

    _api: Api
    lease: Lease

    @property
    def address(self) -> str:
        return self.lease.address

    @property
    def label(self) -> str:
        """For a single-address inbox: put it in the subject, the body or an X-Dibs-Label header."""
        return self.lease.label


def wait(
    inbox: BaseInbox,
    *,
    subject: str | None = None,
    sender: str | None = None,
    after: Message | None = None,
    timeout: Length = "1m",
) -> Call[Message]:
    """The lease's earliest matching mail, or the first after `after`. Else `NoMail` says why."""
    after_id = after.id if after else None
    return inboxes.message(
        inbox._api, inbox.lease.id, subject=subject, sender=sender, after=after_id, timeout=timeout
    )


def messages(
    inbox: BaseInbox,
    *,
    subject: str | None = None,
    sender: str | None = None,
    at_least: int = 0,
    timeout: Length = "1m",
) -> Call[list[Message]]:
    """Every match so far, oldest first. It waits up to `timeout` until there are `at_least`."""
    return inboxes.messages(
        inbox._api,
        inbox.lease.id,
        subject=subject,
        sender=sender,
        at_least=at_least,
        timeout=timeout,
    )


def expect_none(
    inbox: BaseInbox,
    within: Length,
    *,
    subject: str | None = None,
    sender: str | None = None,
    after: Message | None = None,
) -> Call[None]:
    """Raise `UnexpectedMail` if the lease has matching mail, or gets some `within` this time."""
    after_id = after.id if after else None
    return inboxes.expect_none(
        inbox._api, inbox.lease.id, within=within, subject=subject, sender=sender, after=after_id
    )


def raw(inbox: BaseInbox, message: Message) -> Call[bytes]:
    """The message as it was received."""
    return inboxes.download(inbox._api, inbox.lease.id, message.id, "raw")


def attachment(inbox: BaseInbox, message: Message, which: str | int) -> Call[bytes]:
    """The content of the attachment with this name, or at this place in `message.attachments`."""
    index = which if isinstance(which, int) else message.attachment_index(which)
    return inboxes.download(inbox._api, inbox.lease.id, message.id, "attachments", str(index))


def leave(inbox: BaseInbox) -> Call[None]:
    with suppress(Unreachable):  # It ends by itself, too.
        yield from inboxes.release(inbox._api, inbox.lease.id)
