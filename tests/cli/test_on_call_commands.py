"""Acknowledging, dry runs, and what the lists say of an alert."""

import asyncio
import json
import re

import pytest

from dibs import AsyncClient, Client, DibsError
from dibs.client import Refused
from dibs.tools.local.server import Outgoing, serving
from dibs.tools.mcp import server
from tests.support.pager import Pager, channel

INHIBIT = {"db": {"source": {"match": "db/down"}, "target": {"match": "api/*"}}}


@pytest.fixture
def pager(quick):
    return Pager(quick)


def test_ack_says_who_has_it_everywhere_and_stops_the_escalation(quick, pager, run):
    quick.configure(channels={"ops": channel("ops"), "boss": channel("boss", after="10m")})
    pager.fire()
    quick.settle()
    assert "boss delayed" in run("alerts")
    assert "held from boss: delayed until" in run("alerts", "--show", "db")
    assert "admin has it: Adding a disk" in run("ack", "db", "--note", "Adding a disk")
    for words in (["alerts"], ["status"], ["alerts", "--show", "db"]):
        shown = run(*words)
        assert "P2 acknowledged" in shown and "admin has it: Adding a disk" in shown
    quick.run_for("12m", step=60)
    assert (pager.told(), pager.told("boss")) == (["P2"], [])


def test_ack_explains_a_key_that_is_unknown_or_resolved(pager, run):
    assert "No alert" in run("ack", "db", status=1)
    pager.fire()
    pager.resolve()
    assert "is resolved" in run("ack", "db", status=1)


def test_the_clients_act_only_on_the_occurrence_that_was_seen(pager, run):
    pager.fire()
    seen = Client().alert_detail("db").occurrence
    assert asyncio.run(AsyncClient().ack("db", note="Mine", occurrence=seen)).note == "Mine"
    pager.fire(severity="P1")
    for act in (Client().ack, Client().resolve):
        with pytest.raises(Refused) as refusal:
            act("db", occurrence=seen)
        assert refusal.value.code == "changed"
    assert pager.view()["is_firing"] and not pager.view()["acknowledged"]


def test_a_dry_run_names_the_channels_and_the_holds_and_raises_nothing(quick, pager, run):
    late = channel("boss", after="10m", exclude="db/*")
    quick.configure(channels={"ops": channel("ops"), "boss": late}, inhibit=INHIBIT)
    pager.fire("db/down")
    quick.settle()
    verdict, takers, *holds = run("alert", "api/5xx", "Errors", "--dry-run").splitlines()
    assert "would be accepted (first)" in verdict and takers.endswith(": ops, boss")
    assert holds[0] == "held from ops: inhibited while db/down fires"
    assert holds[1].startswith("held from boss: delayed until")
    assert "would be suppressed (duplicate)" in run("alert", "db/down", "Down", "--dry-run")
    assert "api/5xx" not in run("alerts") and pager.view("db/down")["repeats"] == 0
    pager.fire("api/5xx")
    quick.settle()
    assert "ops inhibited by db/down" in run("status")


def test_a_dry_run_says_when_nobody_would_be_told(quick, run):
    quick.configure(channels={"db": channel("db", match="db/*")})
    assert "none, so nobody is told" in run("alert", "web", "Slow", "--dry-run")


def test_a_dry_run_never_goes_to_the_fallback(monkeypatch):
    posted = []

    def fallback(incoming):
        posted.append(incoming)
        return Outgoing(200, b"ok", {})

    with serving(fallback) as url, serving(lambda _: Outgoing(404, b"No", {})) as not_dibs:
        monkeypatch.setenv("DIBS_FALLBACK_URL", url)
        with pytest.raises(DibsError):
            Client(not_dibs, "key").alert("db", "Full", dry_run=True)
        assert posted == []
        assert Client(not_dibs, "key").alert("db", "Full").reason == "fallback"


def test_a_stack_that_ignores_a_dry_run_is_not_taken_to_have_made_one():
    accepted = Outgoing(202, b'{"outcome": "accepted", "reason": "first"}', {})
    with serving(lambda _: accepted) as url, pytest.raises(DibsError, match="really been done"):
        Client(url, "key").alert("db", "Full", dry_run=True)


@pytest.mark.parametrize("keys", ["db/ api/", "prod-.*", "db/.+"])
def test_a_silence_that_matches_nothing_says_so(pager, run, keys):
    for key in ("db/disk", "api/5xx", "prod-web"):
        pager.fire(key)
    assert "It matches no key" in run("silence", keys, "1h")


def test_a_silences_dry_run_names_the_keys_and_changes_nothing(pager, run):
    for number in range(23):
        pager.fire(f"db/{number:02}")
    pager.resolve("db/00")
    _, count, *keys = run("silence", "db/", "1h", "--dry-run").splitlines()
    assert count == "It matches 23 known keys (22 firing)."
    assert (keys[0], keys[-1]) == ("  db/01", "  and 3 more")
    assert run("silence") == "No silences.\n"
    made = pager.silence("db/")["id"]
    run("silence", "--end", made, "--dry-run", status=2)
    assert made in run("silence")


def test_an_agent_learns_what_its_silence_matches_and_cannot_acknowledge(pager, run):
    pager.fire("db/disk")
    tools = server(Client())
    for prefix, matches in {"db/": 1, "bd/": 0}.items():
        asked = tools.call_tool("silence", {"prefix": prefix, "duration": "1h", "reason": "Swap"})
        assert asyncio.run(asked).structured_content["matches"] == matches
    assert not [each for each in asyncio.run(tools.list_tools()) if "ack" in each.name]


def test_a_lapsed_alert_is_no_all_clear(quick, run):
    sent = {"status": "firing", "labels": {"alertname": "Lag"}, "fingerprint": "1"}
    sent["startsAt"] = quick.clock.now().isoformat()
    quick.post("/v1/integrations/alertmanager?lapse_after=2h", {"alerts": [sent]})
    [alert] = json.loads(run("alerts", "--json"))
    assert "unless its source repeats it" in run("alerts", "--show", alert["key"])
    quick.advance("3h")
    for listed in (run("alerts"), run("status")):
        assert "P2 lapsed" in listed
        assert f"never resolved; last heard {alert['heard_at'][:19]}" in listed
    assert "the problem may remain" in run("alerts", "--show", alert["key"])


def test_a_p0_that_repeats_shows_when_it_began_and_counts_that_add_up(quick, pager, run):
    began = f"{quick.clock.now():%Y-%m-%dT%H:%M:%S}"
    for _ in range(26):
        pager.fire(severity="P0")
        quick.advance("1m")
    assert began in run("alerts")
    shown = run("alerts", "--show", "db")
    assert f"began: {began}" in shown and "repeats: 25" in shown
    left_out = int(re.search(r"(\d+) earlier repeats", shown)[1])
    assert left_out + len(re.findall(r"repeated +P0", shown)) == 25
