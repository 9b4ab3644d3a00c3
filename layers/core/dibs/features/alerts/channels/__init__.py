"""Where alerts go. Each sender returns what its provider answered, or raises `DeliveryFailed`."""

from dibs.config import channels
from dibs.features.alerts.channels import discord, email, pagerduty, slack, sns, teams, webhook
from dibs.features.alerts.channels.notice import Digest, Message, Notice
from dibs.model.codec import encode
from dibs.runtime.services import Services
from dibs.system import web

__all__ = ["Digest", "Message", "Notice", "send"]


def send(services: Services, channel: channels.Channel, notice: Message) -> str:
    match channel:
        case channels.WebhookChannel():
            assert isinstance(notice, Notice)
            return webhook.send(services, channel, notice)
        case channels.SlackChannel():
            return _post(services, str(channel.url), slack.payload(notice))
        case channels.TeamsChannel():
            return _post(services, str(channel.url), teams.payload(notice))
        case channels.DiscordChannel():
            return _post(services, discord.endpoint(str(channel.url)), discord.payload(notice))
        case channels.PagerDutyChannel():
            assert isinstance(notice, Notice)
            return pagerduty.send(services, channel, notice)
        case channels.SnsChannel():
            return sns.send(services, channel, notice)
        case channels.EmailChannel():
            return email.send(services, channel, notice)
        case channels.Sink():
            return "dropped"


def _post(services: Services, url: str, payload: object) -> str:
    return str(web.call(services.clock, "POST", url, encode(payload)))
