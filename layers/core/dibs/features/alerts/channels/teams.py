"""A webhook of Teams Workflows. It answers before it posts, so too large a card is lost unseen."""

import json
import re

from dibs.features.alerts.channels.fitting import Room
from dibs.features.alerts.channels.notice import LINK_TEXT, Message

# A card can use only the theme's colours.
_STYLES = {
    "P0": "attention",
    "P1": "attention",
    "P2": "warning",
    "P3": "accent",
    "acknowledged": "emphasis",
    "resolved": "good",
}
_MARKUP = re.compile(r"[<>&*~`\\{]|\b_|_\b|(?<=\])\(")
_TO_FULL_WIDTH = ord("\N{FULLWIDTH ASTERISK}") - ord("*")


def _paragraphs(text: str, **look: str) -> list[dict[str, object]]:
    """A TextRun shows Markdown as it is, which a TextBlock does not."""
    text = re.sub(r"\{(?=\{(DATE|TIME)\()", "{\N{ZERO WIDTH SPACE}", text)  # It does run these.
    runs = ({"type": "TextRun", "text": line, **look} for line in text.splitlines() if line)
    return [{"type": "RichTextBlock", "spacing": "None", "inlines": [run]} for run in runs]


def _size(text: str) -> int:
    return len(json.dumps(_paragraphs(text)))


def _preview(text: str) -> str:
    """Clients read it as text, Markdown or SSML, so no escape suits all. Look-alikes do."""
    inert = _MARKUP.sub(lambda sign: chr(ord(sign[0]) + _TO_FULL_WIDTH), text)
    return Room(600, lambda each: len(json.dumps(each))).clip(inert)


def payload(message: Message) -> dict[str, object]:
    # With the longest link, these stay under the limit of about 28 KB.
    title, details = Room(2_000, _size).clip(message.headline), message.details(Room(20_000, _size))
    heading = _paragraphs(title, weight="Bolder", size="Medium")
    link = {"type": "Action.OpenUrl", "title": LINK_TEXT, "url": message.link}
    preview = _preview(message.headline)  # Without one, a notification says only "Card".
    card = {
        "type": "AdaptiveCard",
        "version": "1.2",
        "fallbackText": preview,
        "speak": preview,
        "msteams": {"width": "Full"},
        "body": [
            {"type": "Container", "style": _STYLES[message.tag], "items": heading},
            {"type": "Container", "items": _paragraphs(details)},
        ],
        "actions": [link] if message.link else [],
    }
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "content": card}
    return {"type": "message", "summary": preview, "attachments": [attachment]}
