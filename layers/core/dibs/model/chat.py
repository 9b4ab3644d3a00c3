"""Text for Slack, where `<!channel>` would ping everyone and `<url|words>` would forge a link."""

from html import escape

_LONGEST = 3_900


def slack_message(text: str) -> dict[str, object]:
    escaped = escape(text, quote=False)
    if len(escaped) > _LONGEST:
        kept = escaped[: _LONGEST - 1]
        cut_entity = kept.rfind("&") > kept.rfind(";")
        escaped = (kept[: kept.rfind("&")] if cut_entity else kept) + "…"
    return {"text": escaped, "mrkdwn": False, "unfurl_links": False, "unfurl_media": False}
