"""What a command or a client does when its key is revoked under it."""

import asyncio
import time

import pytest

from dibs.client import ClaimLost, Client
from dibs.client.awaiting import AsyncClient
from tests.support.live import eventually, finish_cli, start_cli, unique

WHY = "stopped by the revocation of its key"


@pytest.fixture(scope="module")
def dibs(cluster):
    return cluster({"claims": {"heartbeat": "1s", "dead_after": "30s"}}, 1)[0]


@pytest.fixture
def key(dibs):
    return dibs.client.create_key(["build", "job", "lock"], name="leaver")


def start_as(dibs, key, *words, **options):
    return start_cli(dibs, *words, env={"DIBS_API_KEY": key.key}, **options)


@pytest.mark.parametrize("kind", ["publish", "run --retries=2", "lock"])
def test_a_command_is_stopped_and_frees_its_claim_and_says_why(dibs, key, work, kind):
    process = start_as(
        dibs, key, *work.words(kind), "sh", "-c", "touch began; sleep 50", cwd=work.folder
    )
    eventually((work.folder / "began").exists)
    dibs.client.revoke_key(key.id)
    done = finish_cli(process)
    assert (done.returncode, WHY in done.stderr) == (143, True), done.stderr
    assert work.status_of(kind.split()[0]) == "cancelled"


def test_a_waiter_for_a_lock_never_begins(dibs, key, work):
    with dibs.client.lock(work.name):
        process = start_as(dibs, key, *work.words("lock"), "touch", "began", cwd=work.folder)
        eventually(lambda: dibs.client.lock_status(work.name).waiters)
        dibs.client.revoke_key(key.id)
        done = finish_cli(process)
    assert (done.returncode, "key was revoked" in done.stderr) == (75, True), done.stderr
    assert work.read("began") is None


def test_a_follower_with_another_key_takes_over_a_queued_build(dibs, key, work):
    words = work.words("publish --revision=b")
    with dibs.client.build(work.name, revision="a"):
        leaver = start_as(dibs, key, *words, "touch", "leaver", cwd=work.folder)
        eventually(lambda: dibs.client.app(work.name).queued)
        follower = start_cli(dibs, *words, "touch", "follower", cwd=work.folder)
        assert "following" in follower.stderr.readline()
        dibs.client.revoke_key(key.id)
        left = finish_cli(leaver)
    assert (left.returncode, "key was revoked" in left.stderr) == (1, True), left.stderr
    assert finish_cli(follower).returncode == 0
    assert (work.read("leaver"), work.read("follower")) == (None, "")
    assert dibs.client.app(work.name).live.revision == "b"


def test_a_follower_is_told_who_cancelled(dibs, key, work):
    with dibs.client.build(work.name, revision="a") as build:
        follower = start_cli(dibs, *work.words("publish --revision=a"), "true")
        assert "following" in follower.stderr.readline()
        Client(dibs.url, key.key).cancel(work.name, build.deployment.id)
        eventually(lambda: build.hold.cancelled)
    assert "cancelled by leaver" in finish_cli(follower).stdout
    assert dibs.client.outcome(build).detail == "It was stopped by leaver."


def test_a_blocking_run_is_told_why_as_its_block_ends(dibs, key):
    running = Client(dibs.url, key.key).run(unique("job"), cron="@yearly")

    def revoke_and_go_on(hold):
        dibs.client.revoke_key(key.id)
        eventually(hold.check)

    with pytest.raises(ClaimLost, match=WHY), running as turn:
        revoke_and_go_on(turn.hold)
    assert turn.run.status == "cancelled"


def test_so_is_a_task(dibs, key):
    name = unique("app")

    async def build():
        async with AsyncClient(dibs.url, key.key) as client, client.build(name):
            dibs.client.revoke_key(key.id)
            await asyncio.sleep(30)

    with pytest.raises(ClaimLost, match=WHY):
        asyncio.run(build())
    assert dibs.client.app(name).last.status == "cancelled"


@pytest.mark.slow
def test_a_build_hears_before_its_next_heartbeat_and_outlives_mere_expiry(cluster):
    (dibs,) = cluster({}, 1)
    revoked, expiring = (dibs.client.create_key(["build"], expires_in=t) for t in ("2h", "3s"))
    with (
        Client(dibs.url, expiring.key).build("kept") as kept,
        Client(dibs.url, revoked.key).build("stopped") as stopped,
    ):
        dibs.client.revoke_key(revoked.id)
        eventually(lambda: stopped.hold.cancelled, 20)
        time.sleep(4)
        kept.hold.progress()
    assert (kept.deployment.status, stopped.deployment.status) == ("succeeded", "cancelled")
