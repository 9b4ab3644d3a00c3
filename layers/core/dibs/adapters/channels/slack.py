"""A Slack incoming webhook. Past about one message a second, it answers 429 with Retry-After."""

from dibs.adapters import web
from dibs.adapters.channels.notice import Notice
from dibs.config.channels import SlackChannel
from dibs.model.chat import slack_message
from dibs.model.codec import encode
from dibs.services import Services


def send(services: Services, channel: SlackChannel, notice: Notice) -> str:
    return str(web.call(services.clock, "POST", channel.url, encode(slack_message(notice.text))))
