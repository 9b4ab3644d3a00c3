"""Inbox leases."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from dibs.client.errors import NoMail, Refused, Unreachable
from dibs.client.transport import LONG_POLL, Length, Transport, fresh_key, path_to, until
from dibs.model.codec import decode
from dibs.model.fields import Page
from dibs.model.inboxes import Finding, Lease, Message
from dibs.model.jobs import JobView
from dibs.model.problems import Code

# Mail that was received just in time may take a moment more to be stored.
_SETTLING = timedelta(seconds=2)


class Inboxes(Transport):
    @contextmanager
    def inbox(
        self, name: str = "default", *, duration: Length | None = None, timeout: Length = "10m"
    ) -> Iterator["LeasedInbox"]:
        """Hold a lease for the length of a block.

        with client.inbox() as inbox:
            sign_up(inbox.address)
            link = inbox.wait(subject="Confirm").links[0]
        """
        lease = self.lease(name, duration=duration, timeout=timeout)
        try:
            yield LeasedInbox(self, lease)
        finally:
            with suppress(Unreachable):  # It ends by itself, too.
                self.release(lease.id)

    def lease(
        self, inbox: str = "default", *, duration: Length | None = None, timeout: Length = 0
    ) -> Lease:
        """Lease an address. If the inbox has only one, wait up to `timeout` for a turn."""
        left, path, key = until(timeout), path_to("inboxes", inbox, "leases"), fresh_key()
        while True:
            query = {"wait": min(left(), LONG_POLL)}
            try:
                _, answer = self.request(
                    "POST", path, {"duration": duration}, query=query, idempotency_key=key
                )
                return decode(answer, Lease)
            except Refused as refusal:
                if refusal.code != Code.INBOX_LEASED or not left():
                    raise

    def message(
        self,
        lease_id: str,
        *,
        subject: str | None = None,
        sender: str | None = None,
        after: str | None = None,
        timeout: Length = "1m",
    ) -> Message:
        """The earliest match, or the first after the message `after`. Else `NoMail` says why."""
        left, path = until(timeout), path_to("leases", lease_id, "message")
        wanted = {"subject": subject, "from": sender, "after": after}
        while True:
            asked_at = datetime.now(UTC)
            try:
                return self._get(path, Message, wait=min(left(), LONG_POLL), **wanted)
            except Unreachable:
                if not left():
                    raise
            except Refused as refusal:
                ends = refusal.problem.expires_at
                if refusal.code != Code.NO_MATCHING_MESSAGE or ends is None:
                    raise
                if not left() or asked_at > ends + _SETTLING:
                    raise NoMail(refusal.problem) from None
            # The server does not wait on a lease that has ended, so this loop must.
            time.sleep(max(0, 0.25 - (datetime.now(UTC) - asked_at).total_seconds()))

    def release(self, lease_id: str) -> None:
        self.request("DELETE", path_to("leases", lease_id))

    def examine_inbox(self, inbox: str = "default") -> list[Finding]:
        _, answer = self.request("GET", path_to("inboxes", inbox, "doctor"), slow=True)
        return decode(answer, Page[Finding]).items

    def checks(self) -> Iterator[JobView]:
        return self._list(path_to("checks"), Page[JobView])


@dataclass(frozen=True)
class LeasedInbox:
    client: Inboxes
    lease: Lease

    @property
    def address(self) -> str:
        return self.lease.address

    @property
    def label(self) -> str:
        """For a single-address inbox: put it in the subject, the body or an X-Dibs-Label header."""
        return self.lease.label

    def wait(
        self,
        *,
        subject: str | None = None,
        sender: str | None = None,
        after: Message | None = None,
        timeout: Length = "1m",
    ) -> Message:
        __tracebackhide__ = True
        return self.client.message(
            self.lease.id,
            subject=subject,
            sender=sender,
            after=after.id if after else None,
            timeout=timeout,
        )
