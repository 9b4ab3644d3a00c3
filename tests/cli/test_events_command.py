"""`dibs events`, `--reason`, and the names in each listing."""

import asyncio
import json
import socket
from datetime import timedelta

import pytest

from dibs.cli import main
from dibs.client import Client
from dibs.client.awaiting import AsyncClient
from dibs.tools.local.server import Outgoing, serving
from tests.support.live import eventually, unique


@pytest.fixture(scope="module")
def dibs(cluster):
    return cluster({}, 1)[0]


@pytest.fixture
def name():
    return unique("name")


@pytest.fixture
def say(dibs, monkeypatch, capsys):
    """Runs a command as on-call, and gives all that it printed."""
    monkeypatch.setenv("DIBS_URL", dibs.url)
    monkeypatch.setenv("DIBS_API_KEY", dibs.client.create_key(["operate"], name="on-call").key)

    def say(*words):
        status, said = main(words), "".join(capsys.readouterr())
        assert status == 0, said
        return said

    return say


def reasons(dibs, name, expected):
    def logged():
        found = [each for each in dibs.client.events(search=name) if each.reason]
        return len(found) >= len(expected) and found

    found = eventually(logged)
    assert {each.actor for each in found} == {"on-call"}
    assert {each.action: each.reason for each in found} == expected


def test_what_is_done_to_an_app_has_a_name_and_a_reason(dibs, say, name):
    say("publish", name, "--revision=a", "--sequence=2")
    say("publish", name, "--revision=b", "--sequence=1", "--force", "--reason=New repository")
    first = list(dibs.client.deployments(name))[-1].id
    say("redeploy", name, first, "--reason=Checkout broke", "--requested-by=support")
    say("freeze", name, "--reason=Sale")
    assert "frozen by on-call: Sale" in say("status", "--all")
    say("unfreeze", name, "--reason=Sale is over")
    with dibs.client.build(name, revision="c"):
        queued = dibs.client.publish(name, revision="d").deployment.id
        assert "cancelled by on-call" in say("cancel", name, queued, "--reason=Wrong branch")
    history = say("status", name)
    assert "on-call for support" in history and "stopped by on-call" in history
    assert "key_" not in history
    say("unpublish", name, "--reason=Closed")
    expected = {
        "deployment.force": "New repository",
        "deployment.rollback": "Checkout broke",
        "app.freeze": "Sale",
        "app.unfreeze": "Sale is over",
        "deployment.cancel": "Wrong branch",
        "app.unpublish": "Closed",
    }
    reasons(dibs, name, expected)


def test_so_has_what_is_done_to_a_job_a_lock_and_an_alert(dibs, say, name):
    with Client().run(name, cron="@yearly"):
        pass
    assert ["on-call", socket.gethostname()] == say("job", "runs", name).split()[-3:-1]
    say("job", "pause", name)
    assert "by on-call" in say("job", "show", name) and "paused by on-call" in say("job", "list")
    say("job", "resume", name, "--reason=Fixed")
    say("job", "delete", name, "--reason=Moved")
    Client().request("POST", f"/v1/locks/{name}/holds", {"owner": "web-1"})
    assert "on-call (web-1)" in say("status", "--all")
    assert "on-call (web-1) is broken" in say("unlock", name, "--reason=Host is gone")
    say("alert", name, "Disk is full")
    say("resolve", name, "--reason=Grew it")
    assert "resolved by: on-call" in say("alerts", "--show", name)
    silence = json.loads(say("silence", name, "1h", "--json"))["id"]
    assert "on-call" in say("silence") and "key_" not in say("silence")
    say("silence", "--end", silence, "--reason=Done")
    expected = {
        "job.resume": "Fixed",
        "job.delete": "Moved",
        "lock.unlock": "Host is gone",
        "alert.resolve": "Grew it",
        "silence.end": "Done",
    }
    reasons(dibs, name, expected)


def test_the_timeline_reads_oldest_first_with_host_and_reason(dibs, say, name):
    with Client().run(name, cron="@yearly", host="web-2") as turn:
        turn.hold.finish("failed", "No space\nleft")
    say("job", "pause", name, "--reason=Disk is full")
    eventually(lambda: len(list(dibs.client.events(search=f"on-call {name}"))) >= 2)
    _, failed, paused = say("events", "--since=1h", "ON-CALL", name).splitlines()
    assert failed.split()[1:6] == ["on-call", "run.failed", name, "on", "web-2;"]
    assert failed.endswith("No space left")
    assert paused.split(maxsplit=4)[1:] == ["on-call", "job.pause", name, "reason: Disk is full"]
    assert say("events", name, "no-such-word") == "No events match.\n"

    async def read():
        async with AsyncClient() as client:
            found = client.events(since=timedelta(hours=1), search=f"job. {name}")
            return [each.action async for each in found]

    assert asyncio.run(read()) == ["job.pause"]


def test_an_export_has_every_page_even_after_an_empty_one(quick, monkeypatch, capsys):
    def answer(incoming):
        got = quick.call(incoming.method, incoming.target, incoming.body, headers=incoming.headers)
        pages.append(got.json)
        return Outgoing(got.status, got.text.encode(), got.headers)

    pages, keys = [], [f"{'disk' if number < 60 else 'load'}/{number}" for number in range(80)]
    for key in keys:
        quick.post("/v1/alerts", {"key": key, "title": "High"})
    quick.settle()
    monkeypatch.setattr("dibs.features.events.routes._MOST_READ", 15)
    with serving(answer) as url:
        monkeypatch.setenv("DIBS_URL", url)
        monkeypatch.setenv("DIBS_API_KEY", quick.admin)
        main(["events", "disk/", "--json"])
        assert [each["subject"] for each in json.loads(capsys.readouterr().out)] == keys[:60]
        assert pages[0]["items"] == []
        main(["events"])
        shown, advice = capsys.readouterr()
        assert [line.split()[3] for line in shown.splitlines()[1:]] == keys[-50:]
        assert "--since" in advice
        main(["events", "--since=1h"])
        assert len(capsys.readouterr().out.splitlines()) == 81


def test_a_freeze_says_whose_freeze_it_replaced(dibs, say, name):
    say("publish", name, "--revision=a")
    lead = Client(dibs.url, dibs.client.create_key(["operate"], name="lead").key)
    until = lead.freeze(name, "Sale", "1h").until
    said = say("freeze", name, "--reason=Outage", "--for=2s")
    assert f"the freeze by lead, which was to last until {until:%Y-%m-%dT%H:%M:%SZ}: Sale" in said
