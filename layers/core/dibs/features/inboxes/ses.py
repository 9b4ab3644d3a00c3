"""Mail that SES receives: indexed in the table by label, with its content in the bucket."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import islice
from typing import Any

from dibs.config.inboxes import SesInbox
from dibs.features.inboxes.mailbox import finding, message_id
from dibs.features.inboxes.matching import LABEL, MOST_NEAR_MISSES, Arrival, labels_in
from dibs.features.inboxes.parsing import Mail, parse
from dibs.model.codec import decode, encode
from dibs.model.ids import id_at
from dibs.model.inboxes import Finding, Lease
from dibs.model.problems import Code, Rejected
from dibs.model.times import TO_THE_SECOND
from dibs.runtime import hints
from dibs.runtime.services import Services
from dibs.store.rows import Json, Row
from dibs.system.aws import reaching
from dibs.system.telemetry import record

INCOMING, _PARSED = "incoming/", "parsed/"
# As long as the bucket's lifecycle rule, and longer than any lease can be read.
_KEPT_FOR = timedelta(days=3)
_LOOK_BACK = timedelta(days=1)
_MOST_MAIL = 1_000
_MOST_OTHERS = MOST_NEAR_MISSES // 2


class MailRow(Row):
    """Filed under each of its labels, and again, with no headers, under `@` and its domain."""

    kind = "mail"
    arrival = Json(Arrival, null=True)


def subject_of(label: str) -> str:
    """What those who wait for a lease's mail watch."""
    return MailRow.named(label).pk


def receive(services: Services, notification: Mapping[str, Any]) -> int:
    """Take one SES notification, and return how many of its recipients could be a lease's."""
    ses_id = notification["mail"]["messageId"]
    received_at = datetime.fromisoformat(notification["mail"]["timestamp"])
    recipients = {each.lower() for each in notification["receipt"]["recipients"]}
    singles = {i.address_for("") for i in services.settings.config.inboxes.values() if i.is_single}
    leasable = {each for each in recipients if each in singles or LABEL.match(each)}
    mail = _parse_stored(services, ses_id) if leasable else None
    labels: set[str] = set()
    for recipient in recipients:
        # The key comes from the event alone, so an event that is sent twice writes the same rows.
        part = id_at(received_at, ses_id + recipient)
        for name, arrival in _filings(
            recipient, received_at, ses_id, mail if recipient in leasable else None
        ):
            services.table.put(
                MailRow.named(name, part, arrival=arrival, ttl=received_at + _KEPT_FOR)
            )
            labels |= arrival.labels if recipient in leasable else set()
    services.clock.concurrently(lambda label: hints.send(services, subject_of(label)), [*labels])
    record("mail.received", ses_message_id=ses_id, received_at=received_at.isoformat())
    return len(leasable)


def _filings(
    recipient: str, received_at: datetime, ses_id: str, mail: Mail | None
) -> Iterator[tuple[str, Arrival]]:
    labels = labels_in(recipient) or (mail.labels if mail else frozenset())
    envelope = Arrival(received_at=received_at, recipients=frozenset([recipient]), labels=labels)
    yield _domain_of(recipient), envelope
    if mail:
        whole = replace(
            envelope,
            id=message_id(mail, ses_id),
            delivery=ses_id,
            subject=mail.subject,
            sender=mail.sender,
        )
        yield from ((label, whole) for label in labels)


def _parse_stored(services: Services, ses_id: str) -> Mail:
    """Kept for each delivery, since two leases' copies of one mail may differ in their headers."""
    mail = parse(_read(services, INCOMING + ses_id))
    with reaching("The mail bucket"):
        s3 = services.aws.client("s3")
        s3.put_object(Bucket=services.mail.bucket, Key=_PARSED + ses_id, Body=encode(mail))
    return mail


def _read(services: Services, key: str) -> bytes:
    s3, bucket = services.aws.client("s3"), services.mail.bucket
    with reaching("The mail bucket"), s3.get_object(Bucket=bucket, Key=key)["Body"] as stored:
        return bytes(stored.read())


def _domain_of(address: str) -> str:
    return "@" + address.rpartition("@")[2]


@dataclass(frozen=True)
class SesMailbox:
    services: Services
    lease: Lease

    def candidates(self) -> list[Arrival]:
        rows = self.services.table.parts(MailRow, self.lease.label, page_size=_MOST_MAIL)
        return [row.arrival for row in islice(rows, _MOST_MAIL)]

    def surroundings(self) -> list[Arrival]:
        lease = self.lease
        # Mail with no label may have reached a single address, behind any amount of other mail.
        most = _MOST_OTHERS if lease.label in lease.address else _MOST_MAIL
        newest = _newest(self.services, lease.address, lease.expires_at + _LOOK_BACK, most)
        return [
            each
            for place, each in enumerate(newest)
            if place < _MOST_OTHERS or lease.address in each.recipients
            if lease.starts_at - _LOOK_BACK < each.received_at and lease.label not in each.labels
        ]

    def open(self, arrival: Arrival) -> Mail:
        return decode(_read(self.services, _PARSED + (arrival.delivery or arrival.id)), Mail)

    def source(self, arrival: Arrival) -> bytes:
        if not arrival.delivery:
            detail = "Dibs 0.1.0 received this mail, and kept no way to its source. Send it again."
            raise Rejected(Code.NOT_FOUND, detail)
        return _read(self.services, INCOMING + arrival.delivery)


def _newest(services: Services, address: str, before: datetime, most: int) -> list[Arrival]:
    where = Row.sk < id_at(before, "")
    rows = services.table.parts(MailRow, _domain_of(address), where, backwards=True, page_size=most)
    return [row.arrival for row in islice(rows, most)]


def examine(services: Services, inbox: SesInbox) -> Iterator[Finding]:
    address, receiving = inbox.address_for("x"), services.mail
    domain = _domain_of(address)[1:]
    yield finding(
        receiving.takes(domain),
        f"The stack receives mail for {domain}.",
        f"The stack does not receive mail for {domain}. Deploy it with MailDomain={domain}.",
    )
    if receiving.rule_set:
        with reaching("SES"):
            ses = services.aws.client("ses")
            active = ses.describe_active_receipt_rule_set().get("Metadata", {}).get("Name")
            verified = ses.get_identity_verification_attributes(Identities=[domain])
        yield finding(
            active == receiving.rule_set,
            f"Its rule is in the active rule set, {active}.",
            f"Its rule is in {receiving.rule_set}, which is not active. "
            + (
                f"Deploy with MailRuleSet={active}."
                if active
                else "Run `dibs init` to activate it."
            ),
        )
        yield finding(
            verified["VerificationAttributes"].get(domain, {}).get("VerificationStatus")
            == "Success",
            f"SES has verified {domain}.",
            f"SES has not verified {domain}. Verify it, unless its parent domain is verified.",
        )
    last = _newest(services, address, services.clock.now() + _LOOK_BACK, 1)
    yield Finding(
        True,
        f"Mail last came at {last[0].received_at:{TO_THE_SECOND}}."
        if last
        else "No mail has come lately. If some was sent, check the domain's MX record.",
    )
