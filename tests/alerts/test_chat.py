"""What people see in Slack, Teams and Discord. Each reader checks its service's rules."""

import json
import re
from dataclasses import dataclass
from unicodedata import normalize

import pytest

from dibs.system.web import Answer

MARKUP = (
    "<!channel> <@U1> @everyone <at>Ops</at> <https://evil.test|click> [click](https://evil.test) "
    "*bold* _thin_ ~gone~ `code` ||hidden|| :fire: \\* & {{DATE(2027-01-01T00:00:00Z)}}"
)


@dataclass
class Shown:
    title: str
    details: str
    colour: object
    link: str


def length(text):
    return len(text.encode("utf-16-le")) // 2


def read_slack(message):
    (header,), (attachment,) = message["blocks"], message["attachments"]
    title, (details, link) = header["text"], (each["text"] for each in attachment["blocks"])
    assert header["type"] == "header"
    for text, limit in ((title, 150), (details, 3000)):
        assert (text["type"], text["emoji"]) == ("plain_text", False)
        assert 0 < length(text["text"]) <= limit
    assert message["mrkdwn"] is False and "<" not in message["text"]
    assert len(message["text"]) <= 4000
    url = re.fullmatch(r"<([^<>|&]+)\|Open in Dibs>", link["text"])[1]
    return Shown(title["text"], details["text"], attachment["color"], url)


def read_teams(message):
    assert len(json.dumps(message)) < 28_000
    card = message["attachments"][0]["content"]
    heading, details = card["body"]
    assert heading["items"][0]["inlines"][0]["weight"] == "Bolder"

    def text(container):
        runs = [run for block in container["items"] for run in block["inlines"]]
        assert all(run["type"] == "TextRun" and "{{DATE(" not in run["text"] for run in runs)
        return "\n".join(run["text"] for run in runs).replace("\N{ZERO WIDTH SPACE}", "")

    return Shown(text(heading), text(details), heading["style"], card["actions"][0]["url"])


def read_discord(message):
    (embed,) = message["embeds"]
    assert message["allowed_mentions"] == {"parse": []}

    def text(escaped, limit):
        assert length(escaped) <= limit
        assert not re.search(r"[\\*_~`|<\[@:]|^(#|>|-|\d+\. )", re.sub(r"\\.", "x", escaped), re.M)
        return re.sub(r"\\(.)", r"\1", escaped)

    title, details = text(embed["title"], 256), text(embed["description"], 4096)
    return Shown(title, details, embed["color"], embed["url"])


READERS = {"slack": read_slack, "teams": read_teams, "discord": read_discord}


@pytest.fixture
def world(quick):
    return quick


@pytest.fixture(params=READERS)
def shown(request, world):
    world.configure(channels={"chat": {"type": request.param, "url": "https://chat.test/"}})

    def read():
        world.run_for("20s")
        return [READERS[request.param](each.json) for each in world.web.at("chat")]

    return read


def test_an_alert_has_a_title_its_details_and_a_link_to_the_page(pager, shown):
    pager.fire("db/é |>&", body="It is at 99%.", labels={"host": "db1"})
    (message,) = shown()
    assert message.title == "[P2] Disk is full"
    assert message.details == "It is at 99%.\nkey: db/é |>&\nhost: db1"
    assert message.link == "https://dibs.test/#alerts/db%2F%C3%A9%20%7C%3E%26"


def test_the_colour_follows_the_severity(pager, shown):
    for severity in ("P3", "P2", "P0"):
        pager.fire(severity=severity)
        shown()
    pager.resolve()
    assert len({each.colour for each in shown()}) == 4


def test_users_text_stays_text(pager, shown):
    body = f"# Heading\n> Quote\n- Item\n1. Step\n{MARKUP}"
    pager.fire(MARKUP, title=MARKUP[:100], body=body, labels={MARKUP: MARKUP})
    (message,) = shown()
    assert message.title == f"[P2] {MARKUP[:100].strip()}"
    assert message.details == f"{body}\nkey: {MARKUP}\n{MARKUP}: {MARKUP}"


@pytest.mark.parametrize("filler", ["x", "&", "*", "🔥", "x\n"])
def test_the_longest_alert_fits_and_keeps_its_key(pager, shown, filler):
    labels = {f"{n}{filler * 300}": filler * 300 for n in range(50)}
    pager.fire("🔥" * 200, title=filler * 600, body=filler * 9000, labels=labels)
    (message,) = shown()
    assert "key: " + "🔥" * 50 in message.details and "…" in message.details


@pytest.mark.parametrize(("count", "title"), [(5, MARKUP), (300, "Down"), (60, "🔥&*" * 100)])
def test_digests_fit_and_name_or_count_every_key(world, pager, shown, count, title):
    for number in range(count):
        pager.fire(f"host/{number}", title=title)
    messages = shown()
    text = "\n".join(each.details for each in messages)
    named = re.findall(r"host/\d+", text)
    counted = sum(map(int, re.findall(r"… and (\d+) more", text)))
    assert len(named) == len(set(named)) >= 5 and len(named) + counted == count
    assert len(messages) <= 6 and messages[-1].link == "https://dibs.test/#alerts"


def test_discord_is_asked_to_confirm_and_its_pause_is_kept(world, pager):
    url = "https://chat.test/hook?thread_id=7&wait=false"
    world.configure(channels={"chat": {"type": "discord", "url": url}})
    world.web.answers["chat"] = Answer(429, {"retry-after": "30"}, b'{"retry_after": 29.4}')
    pager.fire()
    world.run_for("29s", step=1)
    assert len(world.web.tried) == 1
    del world.web.answers["chat"]
    world.run_for("5s", step=1)
    assert [s.url for s in world.web.at("chat")] == ["https://chat.test/hook?thread_id=7&wait=true"]


@pytest.mark.parametrize("version", ["", "/v6", "/v9", "/v10", "/v11"])
def test_discord_is_called_in_the_version_whose_pauses_are_in_seconds(world, pager, version):
    url = f"https://chat.test/api{version}/webhooks/1/v6-token?thread_id=7"
    world.configure(channels={"chat": {"type": "discord", "url": url}})
    pager.fire()
    world.settle()
    (sent,) = world.web.at("chat")
    assert sent.url == "https://chat.test/api/v10/webhooks/1/v6-token?thread_id=7&wait=true"


@pytest.mark.parametrize("title", ["Disk is full", MARKUP[:100], MARKUP[100:]])
def test_a_teams_notification_shows_the_title_as_text(world, pager, title):
    world.configure(channels={"chat": {"type": "teams", "url": "https://chat.test/"}})
    pager.fire(title=title)
    world.settle()
    (sent,) = world.web.at("chat")
    card = sent.json["attachments"][0]["content"]
    for preview in (sent.json["summary"], card["fallbackText"], card["speak"]):
        assert normalize("NFKC", preview) == f"[P2] {title.strip()}"
        assert not re.search(r"[<>&*_~`\\{]|\]\(", preview)
