"""A Discord webhook. It has no plain text, so whatever could be markup is escaped."""

import re
from urllib.parse import parse_qsl, urlencode, urlsplit

from dibs.features.alerts.channels.fitting import Room, utf16_length
from dibs.features.alerts.channels.notice import COLOURS, Message

_MARKUP = re.compile(r"[\\*_~`|<>\[\]#@:-]|(?<=\d)\.(?=\s)")


def _escape(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", text)


def _size(text: str) -> int:
    return utf16_length(_escape(text))


def payload(message: Message) -> dict[str, object]:
    embed = {
        "title": _escape(Room(256, _size).clip(message.headline)),
        "description": _escape(message.details(Room(4_096, _size))),
        "color": COLOURS[message.tag],
        **({"url": message.link} if message.link else {}),
    }
    return {"embeds": [embed], "allowed_mentions": {"parse": []}}


def endpoint(url: str) -> str:
    parts = urlsplit(url)
    # A URL with no version goes to v6, whose Retry-After may be in milliseconds.
    path = re.sub(r"/api(/v\d+)?/webhooks/", "/api/v10/webhooks/", parts.path)
    # Without `wait`, Discord reports success for a message that it did not save.
    query = urlencode(dict(parse_qsl(parts.query), wait="true"))
    return parts._replace(path=path, query=query).geturl()
