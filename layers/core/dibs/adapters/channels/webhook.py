"""A signed webhook."""

from dibs.adapters import web
from dibs.adapters.channels.notice import Notice
from dibs.config.channels import WebhookChannel
from dibs.services import Services


def send(services: Services, channel: WebhookChannel, notice: Notice) -> str:
    event = f"alert.{notice.state}"
    return str(web.send_webhook(services.clock, channel, notice.id, event, notice.alert, notice.at))
