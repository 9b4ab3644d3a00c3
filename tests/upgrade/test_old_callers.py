"""Programs that use the client and the command line of release 0.2.0 work with today's server."""

import json
from functools import partial
from textwrap import dedent

import pytest

from dibs.tools.local.dev_process import replica
from tests.support.live import eventually, recording
from tests.upgrade.calls import Api, send_mail, told


@pytest.fixture(scope="module")
def pager(running):
    return running.enter_context(recording())


@pytest.fixture(scope="module")
def api(running, pager):
    config = {"channels": {"pager": {"type": "webhook", **pager.hook}}}
    return Api(running.enter_context(replica(config)))


@pytest.fixture
def python(release, api):
    return partial(release.python, server=api.server)


@pytest.fixture
def program(python):
    """Runs source that has a `client`, and returns the words that it prints."""
    return lambda source: python(
        "-c", f"import dibs\nclient = dibs.Client()\n{dedent(source)}"
    ).split()


@pytest.fixture
def dibs(python):
    return lambda line, *more, **expected: python("-m", "dibs", *line.split(), *more, **expected)


def test_the_client_builds_joins_and_reads(program):
    assert program("""
        with client.build("shop", revision="v1", slug="store") as build:
            build.hold.progress("migrating")
            print(client.publish("shop", revision="v1").deployment.phase)
        print(client.wait("shop", build.deployment.id).status, client.app("shop").slug)
        print(*[each.revision for each in client.deployments("shop")])
    """) == ["migrating", "succeeded", "store", "v1"]


def test_the_client_follows_an_orchestrators_build_to_its_end(program):
    assert program("""
        started = client.publish("blog", revision="v1").deployment
        print(client.wait("blog", started.id).status)
    """) == ["succeeded"]


def test_the_client_runs_a_window_once(program):
    assert program("""
        digest = client.once("digest", every="365d")(lambda: "sent")
        print(digest(), digest(), *[run.status for run in client.runs("digest")])
        print("digest" in [each.job for each in client.jobs()])
    """) == ["sent", "None", "succeeded", "True"]


def test_the_client_raises_resolves_and_silences_alerts(program, pager):
    assert program("""
        silence = client.silence("muted/", "1h")
        for key in ("credits", "credits", "muted/disk"):
            print(client.alert(key, "Low", dedupe_for="24h").reason)
        print(client.resolve("credits").reason, *[each.state for each in client.alerts("credits")])
        client.end_silence(silence.id)
        print(client.silences())
    """) == ["first", "duplicate", "silenced", "resolved", "resolved", "[]"]
    eventually(lambda: told(pager, "credits") == ["alert.firing", "alert.resolved"])


def test_the_client_waits_for_mail(program, api):
    assert program(f"""
        import smtplib
        with client.inbox() as inbox, smtplib.SMTP({api.server.smtp!r}) as smtp:
            smtp.sendmail("a@shop.test", [inbox.address], "Subject: Hi\\n\\nYour code is 481516.")
            print(*inbox.wait(subject="Hi").codes)
            try:
                inbox.wait(subject="Bye", timeout=0)
            except dibs.NoMail:
                print("missed")
    """) == ["481516", "missed"]


def test_the_client_records_workspaces_and_makes_keys(program):
    assert program("""
        client.put_workspace("acme", "sandbox", "paused")
        reader = dibs.Client(None, client.create_key(["read"]).key)
        print(reader.workspace("acme").state, *[each.id for each in reader.workspaces()])
    """) == ["paused", "acme"]


def test_the_client_takes_a_lock_in_turn(program):
    assert program("""
        with client.lock("migrate") as hold:
            try:
                client.lock("migrate", wait=0).__enter__()
            except dibs.Refused as refused:
                print(hold.fence, hold.slot, refused.code, *[each.lock for each in client.locks()])
        with client.lock("migrate") as hold:
            print(hold.fence)
    """) == ["1", "1", "lock_held", "migrate", "2"]


def test_the_client_freezes_pauses_and_revokes(program):
    assert program("""
        client.publish("sale", revision="v1")
        client.freeze("sale", "The sale")
        print(client.app("sale").freeze.reason)
        client.unfreeze("sale")
        report = client.once("report", every="365d")(lambda: None)
        report()
        client.pause_job("report")
        print(bool(client.job("report").paused))
        client.resume_job("report")
        client.revoke_key(client.create_key(["read"], name="gone").id)
        print(*[each.status for each in client.keys() if each.name == "gone"])
    """) == ["The", "sale", "True", "revoked"]


def test_the_awaiting_client_publishes(python):
    source = """
        import asyncio, dibs
        async def main():
            async with dibs.AsyncClient() as client:
                started = (await client.publish("wiki", revision="v1")).deployment
                print((await client.wait("wiki", started.id)).status)
        asyncio.run(main())
    """
    assert python("-c", dedent(source)) == "succeeded\n"


def test_the_command_line_holds_a_lock(dibs):
    assert dibs("lock pool --limit 2 -- printenv DIBS_FENCE DIBS_SLOT") == "1\n1\n"


def test_the_command_line_publishes_and_shows_it(dibs):
    assert dibs("publish site --revision abc123 --sequence 2 -- printenv DIBS_FENCE") == "1\n"
    assert dibs("publish site --revision older --sequence 1 -- echo ran", status=1) == ""
    assert "abc123" in dibs("status site")
    assert "site" in dibs("status")


def test_the_command_line_runs_a_window_once(dibs):
    assert [dibs("run backup --every 365d -- echo ran") for _ in range(2)] == ["ran\n", ""]
    assert "succeeded" in dibs("job runs backup")


def test_the_command_line_raises_and_resolves_an_alert(dibs, pager):
    dibs("alert disk Full --severity P1")
    assert "disk" in dibs("alerts")
    eventually(lambda: told(pager, "disk"))
    assert "Full" in dibs("alerts --show disk")
    dibs("resolve disk")
    eventually(lambda: told(pager, "disk") == ["alert.firing", "alert.resolved"])


def test_the_command_line_waits_for_mail(dibs, api):
    lease = json.loads(dibs("inbox lease --json"))
    send_mail(api.server, lease, "Welcome")
    assert json.loads(dibs("inbox wait --json", lease["id"]))["subject"] == "Welcome"
    dibs("inbox release", lease["id"])
