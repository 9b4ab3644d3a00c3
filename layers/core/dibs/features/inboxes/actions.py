"""Taking a lease, looking for its mail, and releasing it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta

from dibs.config.inboxes import ImapInbox, Inbox
from dibs.features.inboxes import imap, leases, ses
from dibs.features.inboxes.diagnosis import Diagnosis, diagnose
from dibs.features.inboxes.imap_connection import connected
from dibs.features.inboxes.lease_ids import has_same_key
from dibs.features.inboxes.leases import LeaseRow
from dibs.features.inboxes.mailbox import Mailbox
from dibs.features.inboxes.matching import Arrival, label_of, matches
from dibs.features.inboxes.parsing import as_message
from dibs.model.inboxes import Finding, Lease, Message, MessageQuery
from dibs.model.problems import Code, Rejected
from dibs.runtime import hints
from dibs.runtime.services import Services
from dibs.runtime.waiting import looks
from dibs.system.telemetry import record


@dataclass(frozen=True)
class Busy:
    until: datetime


def take(services: Services, name: str, duration: timedelta, lease_id: str) -> Lease | Busy:
    """A resend gets the lease that its first try took, which has another id than `lease_id`."""
    inbox, now = _inbox(services, name), services.clock.now()
    if earlier := leases.find_by_key(services.table, lease_id, now):
        return earlier.lease

    def lease_for(lease_id: str, expires_at: datetime) -> Lease:
        label = label_of(lease_id)
        address = inbox.address_for(label)
        return Lease(
            id=lease_id,
            inbox=name,
            address=address,
            label=label,
            starts_at=now,
            expires_at=expires_at,
        )

    lease = lease_for(lease_id, now + duration)
    domain = lease.address.rpartition("@")[2]
    if not (isinstance(inbox, ImapInbox) or services.mail.takes(domain)):
        detail = f"This stack receives no mail for {domain}. Deploy it with MailDomain={domain}."
        raise Rejected(Code.NOT_FOUND, detail)
    if inbox.is_single:
        claim = leases.claim_address(services.table, lease)
        if not has_same_key(lease_id, claim.holder):
            return Busy(claim.expires_at)
        lease = lease_for(claim.holder, claim.expires_at)  # A retry gets what the first try won.
    cursors = None
    if isinstance(inbox, ImapInbox):
        try:
            with connected(services, name, inbox) as connection:
                cursors = imap.cursors_of(connection.imap, inbox)
        except Rejected:
            if inbox.is_single and not leases.find(services.table, lease.id, now):
                leases.free_address(services.table, lease)
            raise
    kept = leases.keep(services.table, lease, cursors)
    if kept.id == lease.id:
        record("lease.granted", lease_id=lease.id, inbox=name)
    elif inbox.is_single:  # Another request with the same key came in between.
        leases.free_address(services.table, lease)
    return kept


def look(
    services: Services, row: LeaseRow, wanted: MessageQuery, seconds: float = 0
) -> Message | Diagnosis | None:
    """The match, or else why there is none. A caller that will poll again is not told why."""
    lease = row.lease
    left = (lease.expires_at - services.clock.now()).total_seconds()
    for _ in looks(services, min(seconds, left)):
        # Opened for each look, so that a held request keeps no other from its turn.
        with mailbox_of(services, row) as mailbox:
            candidates = mailbox.candidates()
            if found := matches(candidates, lease, wanted):
                message = message_of(mailbox, found[0], lease)
                at = message.received_at.isoformat()
                record("mail.matched", received_at=at, lease_id=lease.id, inbox=lease.inbox)
                return message
    if wanted.waited is not None:
        return None
    with mailbox_of(services, row) as mailbox:
        diagnosis = diagnose([*candidates, *mailbox.surroundings()], lease, wanted)
    told = [f"{miss.reason} {miss.received_at.isoformat()}" for miss in diagnosis.near_misses]
    record("mail.missed", near_misses=told, lease_id=lease.id, inbox=lease.inbox)
    return diagnosis


def message_of(mailbox: Mailbox, arrival: Arrival, lease: Lease) -> Message:
    return as_message(mailbox.open(arrival), arrival.id, arrival.received_at, lease.address)


def release(services: Services, row: LeaseRow) -> None:
    # The lease ends before the address is free, so that two never overlap.
    lease = row.lease
    leases.end(services.table, row, services.clock.now())
    if lease.label not in lease.address:
        leases.free_address(services.table, lease)
    if not row.cursors:
        hints.send(services, ses.subject_of(lease.label))
    record("lease.released", lease_id=lease.id, inbox=lease.inbox)


def examine(services: Services, name: str) -> list[Finding]:
    inbox = _inbox(services, name)
    if not isinstance(inbox, ImapInbox):
        return list(ses.examine(services, inbox))
    try:
        with connected(services, name, inbox, afresh=True) as connection:
            return list(imap.examine(connection.imap, inbox))
    except Rejected as refusal:
        return [Finding(False, str(refusal))]


@contextmanager
def mailbox_of(services: Services, row: LeaseRow) -> Iterator[Mailbox]:
    inbox = _inbox(services, row.lease.inbox) if row.cursors else None
    if isinstance(inbox, ImapInbox):
        with connected(services, row.lease.inbox, inbox) as connection:
            yield imap.ImapMailbox(connection, services.clock, row.lease, row.cursors)
    elif inbox:
        detail = f"{row.lease.inbox} is no longer an IMAP inbox, as it was when the lease began."
        raise Rejected(Code.NOT_FOUND, f"{detail} Take a new lease.")
    else:
        yield ses.SesMailbox(services, row.lease)


def _inbox(services: Services, name: str) -> Inbox:
    inboxes = services.settings.credentials.inboxes
    if name not in inboxes:
        advice = (
            f"Use one of {', '.join(inboxes)}" if inboxes else f"Add [inboxes.{name}] to dibs.toml"
        )
        raise Rejected(Code.NOT_FOUND, f"No inbox is named {name}. {advice}.")
    return inboxes[name]
