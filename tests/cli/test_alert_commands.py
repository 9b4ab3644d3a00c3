"""The commands that raise, list and mute alerts, and `dibs status`."""

import asyncio
import json
import threading
from datetime import UTC, datetime, timedelta, timezone
from types import SimpleNamespace

import pytest

from dibs import AsyncClient, Client
from dibs.model.codec import convert
from dibs.model.locks import LockView
from dibs.tools.local.dev_process import replica
from dibs.tools.mcp import server
from tests.support.live import cli, eventually, recording, start_cli, unique
from tests.support.pager import Pager, channel


@pytest.fixture
def world(quick):
    return quick


@pytest.fixture
def pager(world):
    return Pager(world)


def test_the_commands():
    key = unique("cli")
    with (
        recording() as ops,
        replica({"channels": {"ops": {"type": "webhook", **ops.hook}}}) as dibs,
    ):
        first = cli(dibs, "alert", key, "Disk\nfull", "--severity", "p1", "--label", "host=a=b")
        assert (first.returncode, first.stdout) == (0, "accepted (first): it goes to ops\n")
        again = cli(dibs, "alert", key, "Again", "--json")
        assert json.loads(again.stdout)["outcome"] == "suppressed"
        assert eventually(lambda: ops.alerts(key))[0]["labels"] == {"host": "a=b"}
        assert cli(dibs, "resolve", key).returncode == 0
        eventually(lambda: ops.alerts(key, "alert.resolved"))
        assert "P1 resolved" in cli(dibs, "status").stdout
        silence = json.loads(cli(dibs, "silence", key, "1h", "--json").stdout)
        assert "silenced" in cli(dibs, "alert", key, "Muted").stdout
        assert "P2 silenced" in cli(dibs, "status").stdout
        assert silence["id"] in cli(dibs, "silence").stdout
        assert cli(dibs, "silence", "--end", silence["id"]).returncode == 0
        assert "ops      ok      answered 200" in cli(dibs, "channel", "test").stdout
        assert cli(dibs, "alert", key, "x", "--severity", "high").returncode == 2


def test_dev_prints_what_is_sent_to_the_topic(tmp_path):
    (tmp_path / "dibs.toml").write_text(
        '[channels.db]\ntype = "slack"\nurl = "http://127.0.0.1:1/"\nmatch = "db/*"\n'
    )
    with start_cli(None, "dev", "--port", 0, "--json", cwd=tmp_path) as dev:
        watchdog = threading.Timer(40, dev.terminate)
        watchdog.start()
        try:
            ready = SimpleNamespace(**json.loads(dev.stdout.readline()))
            assert "topic" in cli(ready, "alert", "web", "Site is down", "--severity", "P0").stdout
            assert any(each.startswith("topic: ") and "Site is down" in each for each in dev.stderr)
        finally:
            watchdog.cancel()
            dev.terminate()


def test_alert_says_when_no_channel_takes_it(world, run):
    world.configure(channels={"db": channel("db", match="db/*")})
    assert "no channel takes it, so nobody is told" in run("alert", "a", "Slow")
    assert "so it goes to the stack's topic" in run("alert", "b", "Down", "--severity", "P1")


def test_a_pattern_mutes_and_says_how_many_alerts_it_covers(world, pager, run):
    for key, severity in [("a/disk", "P2"), ("b/disk", "P1"), ("c/disk", "P0"), ("a/cpu", "P2")]:
        pager.fire(key, severity)
    assert "It matches 2 known keys (2 firing)." in run(
        "silence", "*/disk", "1h", "--reason", "New disks"
    )
    assert (pager.reason("d/disk"), pager.reason("d/cpu")) == ("silenced", "first")
    assert pager.told(key="d/disk") == []
    assert run("silence").split()[-3:] == ["admin", "New", "disks"]


def test_a_silence_takes_labels_and_a_start(world, pager, run):
    start = world.clock.now().replace(microsecond=0) + timedelta(hours=1)
    elsewhere = start.astimezone(timezone(timedelta(hours=2))).isoformat()
    said = run("silence", "*", "1h", "--label=team=a", "--label=team=b", "--from", elsewhere)
    assert f"* team=a|b is muted from {start:%Y-%m-%dT%H:%M:%SZ}" in said
    assert pager.reason("early", labels={"team": "a"}) == "first"
    world.advance("61m")
    reasons = [pager.reason(team, labels={"team": team}) for team in "abc"]
    assert reasons == ["silenced", "silenced", "first"]
    assert "for how long" in run("silence", "--label", "team=a", status=2)


@pytest.mark.parametrize("spared", ["prod/pay", "prod/pay/", "prod/pay/*", "*/pay/"])
def test_a_silence_reads_its_exceptions_as_it_reads_its_prefix(pager, run, spared):
    run("silence", "prod/", "1h", "--exclude", spared)
    assert [pager.reason(key) for key in ("prod/pay/down", "prod/web")] == ["first", "silenced"]


def test_brackets_in_a_prefix_are_plain_text(pager, run):
    run("silence", "disk[sda]", "1h")
    assert [pager.reason(key) for key in ("disk[sda]/full", "disks")] == ["silenced", "first"]


@pytest.mark.parametrize("keys", ["db/{a,b}/", "db/{a,b}", "db/a,db/b", "db/a|db/b", "^db/"])
def test_a_prefix_that_would_mute_nothing_is_refused(run, keys):
    assert "`prefix`" in run("silence", keys, "1h", status=2)
    assert "`exclude`" in run("silence", "*", "1h", "--exclude", keys.rstrip("/"), status=2)


@pytest.mark.parametrize("start", ["h/[::1]/", "h/[::1]/*", "h/[::1]*", "h/[::1]/up{a=1,b=2}"])
def test_a_keys_own_signs_are_plain_in_a_prefix(pager, run, start):
    run("silence", start, "1h")
    assert pager.reason("h/[::1]/up{a=1,b=2}") == "silenced"


def test_the_list_takes_several_prefixes_and_leaves_out_all_under_a_slash(pager, run):
    for key in ("k/db/disk", "k/db/old/disk", "k/web/down", "k/mail/down"):
        pager.reason(key)
    found = run("alerts", "--json", "--prefix=k/db/", "--prefix=k/web/", "--exclude=k/db/old/")
    assert {each["key"] for each in json.loads(found)} == {"k/db/disk", "k/web/down"}
    for words in (["--exclude=a/*,b/*"], ["--exclude=c", "--exclude=a/*,b/*"]):
        assert "by itself" in run("alerts", *words, status=2)


def test_every_exclude_and_severity_that_is_given_counts(pager, run):
    filters = ["--exclude=pay/*", "--exclude=auth/*", "--severity=P1", "--severity=P2,P3"]
    run("silence", "*", "1h", *filters)
    reasons = [pager.reason(key, "P1") for key in ("pay/down", "auth/down", "web/down")]
    assert reasons == ["first", "first", "silenced"]
    assert [each["key"] for each in json.loads(run("alerts", "--json", *filters))] == ["web/down"]


def test_a_key_that_may_only_silence_still_can(world, run, monkeypatch):
    monkeypatch.setenv("DIBS_API_KEY", world.key("silence"))
    assert "db/ is muted" in run("silence", "db/", "1h")


def test_alerts_are_listed_searched_and_shown(world, pager, run):
    pager.fire("db/disk", "P1", labels={"zones": "a,b"}, body="Only 2% is left")
    pager.fire("web", title="Slow \x1b[2J pages")
    world.settle()
    assert "\x1b" not in run("alerts")
    assert [each["key"] for each in json.loads(run("alerts", "slow", "--json"))] == ["web"]
    _, found, counts = run("alerts", "--label", "zones=a,b", "--firing").splitlines()
    assert "db/disk  Disk is full" in found and counts == "Firing in all: 1 P1, 1 P2."
    shown = run("alerts", "--show", "db/disk")
    assert all(each in shown for each in ("P1 firing", "Only 2% is left", "raised", "told"))
    assert "No alert" in run("alerts", "--show", "none", status=1)


def test_the_async_client_and_mcp_read_and_mute_alerts(world, pager, run):
    pager.fire("db/disk", labels={"team": "data"})
    pager.fire("web")

    async def use_both():
        client, tools = AsyncClient(), server(Client())
        assert [each.key async for each in client.alerts(labels={"team": "d*"})] == ["db/disk"]
        assert (await client.alert_detail("web")).timeline[0].what == "raised"
        await tools.call_tool("silence", {"prefix": "*/disk", "duration": "1h", "reason": "Swap"})
        found = (await tools.call_tool("list_alerts", {"search": "data"})).structured_content
        assert ([each["key"] for each in found["alerts"]], found["firing"]["P2"]) == (
            ["db/disk"],
            2,
        )
        one = await tools.call_tool("get_alert", {"key": "db/disk"})
        assert one.structured_content["silenced_until"]

    asyncio.run(use_both())


def test_status_fits_a_screen_and_leads_with_what_needs_attention(world, pager, run, monkeypatch):
    for number in range(60):
        pager.fire(f"a/{number}", "P3")
    pager.fire("z", "P0", title="Site is down")
    hold = {"id": "h", "lock": "l", "status": "held", "created_at": datetime.now(UTC).isoformat()}
    for number in range(60):
        world.call("POST", f"/v1/apps/app-{number}/deployments", {"built_by": "caller"})
    for number in range(30, 60):
        Client().freeze(f"app-{number}", "Sale")
    locks = [LockView(f"lock-{n}", 1, [], []) for n in range(3000)]
    locks.append(convert({"lock": "jam", "limit": 1, "holders": [], "waiters": [hold]}, LockView))
    monkeypatch.setattr(Client, "locks", lambda _: iter(locks))
    with monkeypatch.context() as patch:
        patch.delattr(Client, "apps")  # It would read every page.
        shown = run("status")
    assert len(shown.splitlines()) < 24 and "Site is down" in shown.splitlines()[1]
    assert "Firing in all: 1 P0, 60 P3. See the rest with: dibs alerts" in shown
    assert shown.index("jam") < shown.index("3,000 more. See the rest")
    apps = shown.count("frozen by admin: Sale")
    assert apps == shown.count("app-") > 0
    assert f"{60 - apps} more, {30 - apps} needing attention. See the rest" in shown
    assert run("status", "--all").count("app-") == 60
    assert len(json.loads(run("status", "--json"))["alerts"]) == 61
    assert "See the rest with --all" in run("alerts")
