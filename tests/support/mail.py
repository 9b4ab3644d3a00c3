"""Making mail, and delivering it to a `World` as SES would."""

from email import policy
from email.message import EmailMessage
from email.utils import make_msgid
from mimetypes import guess_type
from uuid import uuid4

from dibs.features.inboxes.ses import INCOMING, receive
from dibs.tools.local.smtp import ses_event

SUBJECT = "Confirm your account"


def compose(
    text="Welcome.", subject=SUBJECT, sender="Shop <hello@shop.test>", files=None, **headers
):
    mail = EmailMessage(policy.SMTP)
    mail["From"], mail["Subject"], mail["Message-ID"] = (
        sender,
        subject,
        make_msgid(domain="shop.test"),
    )
    # Neither of these may count.
    mail["To"], mail["Date"] = "someone-else@example.test", "Mon, 01 Jan 2001 00:00:00 +0000"
    for name, value in headers.items():
        mail[name.replace("_", "-")] = value
    mail.set_content(text)
    for name, content in (files or {}).items():
        mail.add_attachment(content, *guess_type(name)[0].split("/"), filename=name)
    return mail.as_bytes()


def through_ses(world, to, raw, at=None, on=None):
    """Returns the notification, so that a test can send it again."""
    ses_id = uuid4().hex
    world.aws.clients["s3"].put_object("mail", INCOMING + ses_id, raw)
    notification = ses_event(ses_id, [to], at or world.clock.now())["Records"][0]["ses"]
    world.invoke("Mail", receive, notification, on=on)
    world.clock.sleep(0.001)
    return notification
