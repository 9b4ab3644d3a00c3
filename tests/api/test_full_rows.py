"""Filled to every documented limit at once, no row, message or parameter outgrows its store."""

import random
from collections import Counter

import pytest
from pynamodb.expressions.update import Update

from dibs.config.channels import MOST_CHANNELS
from dibs.features.keys.revocation import MOST_REVOKED
from dibs.model.codec import convert
from dibs.model.keys import KeyRequest
from dibs.runtime.keys.signed import issue_key
from dibs.store.expressions import serialize
from tests.support.locker import Locker
from tests.support.mail import compose, through_ses
from tests.support.pager import Pager, channel
from tests.support.shop import Shop
from tests.support.world import hook
from tests.tools.format_samples import lose_a_sandbox

LARGEST_ROW, LARGEST_KEY, LONGEST_EXPRESSION = 400 * 1024, 1024, 4096
LARGEST_MESSAGE, LARGEST_PARAMETER = 256 * 1024, 8192
# What must stay free for each attempt on a row, so that attempts can gain a field.
SPARE = 400

dice = random.Random(0)


def wide(length):
    """Four bytes to a character, and nothing for deflate to find."""
    return "".join(chr(dice.randrange(0x10000, 0x110000)) for _ in range(length))


def name(length=100):
    return "".join(dice.choices("abcdefghijklmnopqrstuvwxyz0123456789", k=length))


def link():
    return "https://" + wide(2040)


def news():
    return {"phase": wide(200), "logs_url": link()}


def ending():
    return {"error": wide(2000), "url": link()}


def idempotent():
    return {"idempotency-key": name(256)}


def size_of(typed):
    """As DynamoDB counts it, but for numbers, which it stores in less."""
    ((kind, value),) = typed.items()
    if kind == "M":
        return 3 + sum(1 + len(key.encode()) + size_of(each) for key, each in value.items())
    if kind == "L":
        return 3 + sum(1 + size_of(each) for each in value)
    return len(("".join(value) if kind == "SS" else str(value)).encode())


def ok(answer):
    assert answer.status < 300, answer.text
    return answer


def widest_key(world):
    """Unlisted, with as many makers as a key can carry, and names that no other key has."""
    request = convert({"scopes": ["admin"], "name": wide(100), "expires_in": "1h"}, KeyRequest)
    makers = [f"key_{0:09}{dice.randbytes(6).hex()}" for _ in range(4)]
    keyring, now = world.services.settings.keyring, world.clock.now()
    return issue_key(keyring, request, now, via=wide(100), makers=makers).key


@pytest.fixture
def world(quick, monkeypatch):
    """It checks each write and each message, and keeps the size of each kind's largest row."""
    store, send, quick.largest = quick.tap.store, quick.queues.send, Counter()
    write, update, call = store._write, store.update, quick.call

    def signed_call(*request, key=None, **options):
        return call(*request, key=key or widest_key(quick), **options)

    def checked_write(*arguments):
        won, item = write(*arguments)
        if won and item:
            kind = item["pk"]["S"].partition("#")[0]
            quick.largest[kind] = max(quick.largest[kind], size_of({"M": item}))
            assert max(size_of(item["pk"]), size_of(item["sk"])) <= LARGEST_KEY
        return won, item

    def checked_update(key, statement, arguments):
        sent = serialize(when=statement.when, actions=Update(*statement.actions))
        assert max(len(sent.get(each, "")) for each in ("when", "actions")) <= LONGEST_EXPRESSION
        return update(key, statement, arguments)

    def checked_send(effect):
        send(effect)
        for message in quick.queues.messages[-1:]:
            # SQS refuses these two characters, so they are sent as escapes, of twice the size.
            escapes = sum(map(message.body.count, "\ufffe\uffff"))
            assert len(message.body.encode()) + 3 * escapes <= LARGEST_MESSAGE

    monkeypatch.setattr(quick, "call", signed_call)
    monkeypatch.setattr(store, "_write", checked_write)
    monkeypatch.setattr(store, "update", checked_update)
    monkeypatch.setattr(quick.queues, "send", checked_send)
    quick.configure(subscribers={name(): hook("platform")})
    yield quick
    assert max(quick.largest.values()) <= LARGEST_ROW
    assert max(map(len, quick.aws.clients["ssm"].values.values())) <= LARGEST_PARAMETER


def join(locker, count):
    return [ok(locker.take(headers=idempotent(), limit=100, owner=wide(100))) for _ in range(count)]


def test_a_lock_shows_what_each_of_100_holders_reported(world):
    locker = Locker(world, name())
    reported = [(hold, news()) for hold in join(locker, 100)]
    for hold, each in reported:
        ok(locker.heartbeat(hold, **each))
    ok(locker.heartbeat(first := reported[0][0]))
    shown = [{key: hold[key] for key in ("phase", "logs_url")} for hold in locker.view["holders"]]
    assert shown == [each for _, each in reported]
    assert ok(locker.finish(first))["logs_url"] == reported[0][1]["logs_url"]


@pytest.mark.slow
def test_a_full_lock_fits_and_so_does_the_crowd_that_comes_once_all_have_died(world):
    locker = Locker(world, name())
    holders = join(locker, 100)
    for hold in holders:  # The longest news that stays on the lock's own row.
        ok(locker.heartbeat(hold, phase=wide(16), logs_url="https://" + wide(14)))
    join(locker, 200)
    assert locker.take(limit=100).outcome == (409, "limit_reached")
    leaver = holders.pop()
    finish = {"status": "failed", **ending()}
    ok(world.post(f"{locker.path}/holds/{leaver['id']}/finish", finish, key=leaver["token"]))
    for hold in holders:
        ok(locker.heartbeat(hold, phase=wide(16), logs_url="https://" + wide(14)))
    world.run_for("7m")
    for hold in join(locker, 100):
        ok(locker.heartbeat(hold, **news()))
    assert world.largest["lock"] + 300 * SPARE <= LARGEST_ROW


def work(source_bytes=4096):
    return {
        "revision": wide(256),
        "requested_by": wide(100),
        "reason": wide(200),
        "source": {"k": wide((source_bytes - 8) // 4)},
        "timeout": "3650d",
    }


@pytest.mark.parametrize("source_bytes", [256, 4096], ids=["on the row", "on their own rows"])
def test_a_full_queue_fits_and_so_do_the_takeovers_after_it_is_emptied(world, source_bytes):
    shop = Shop(world, name())
    for status in ("succeeded", "failed"):
        ok(shop.heartbeat(earlier := shop.claim(slug=name(63), **work()), **news()))
        ok(shop.finish(earlier, status, **ending()))
    ok(shop.heartbeat(running := shop.claim(**work()), **news()))
    for _ in range(100):
        ok(shop.claim(idempotency_key=name(256), queue="all", slug=name(63), **work(source_bytes)))
    assert shop.claim(queue="all", **work()).outcome == (409, "limit_reached")
    for each in world.get(f"{shop.path}/queue")["items"][:10]:
        ok(shop.redeploy(each, built_by="caller", requested_by=wide(100)))
    ok(shop.freeze(wide(500)))
    ok(shop.heartbeat(running, **news()))
    ok(shop.unfreeze())
    ok(shop.unpublish())
    for _ in range(6):
        world.advance("6m")
        ok(shop.heartbeat(shop.claim(**work()), **news()))
    world.settle()
    assert world.largest["app"] + 113 * SPARE <= LARGEST_ROW


def test_a_job_fits_through_failures_and_takeovers(world):
    path = f"/v1/jobs/{name()}"
    for number in range(40):
        run = ok(world.post(f"{path}/runs", {"every": "10m", "retries": 100}, headers=idempotent()))
        ok(world.post(f"{path}/runs/{run['id']}/heartbeat", news(), key=run["token"]))
        if number < 30:
            finish = {"status": "failed" if number else "succeeded", **ending()}
            ok(world.post(f"{path}/runs/{run['id']}/finish", finish, key=run["token"]))
        world.advance("10m")
    ok(world.call("PUT", f"{path}/pause", {"reason": wide(200)}))
    world.settle()


def test_a_check_fits_with_its_lease_and_the_largest_mail(world):
    check = {"every": "1m", "within": "30s", **hook("signup")}
    world.configure(
        inboxes={"default": {"type": "ses", "domain": "inbox.test"}}, checks={name(): check}
    )
    world.run_for("1m")
    lease = world.web.at("signup")[0].data["lease"]
    labels = " ".join(f"dibs{dice.getrandbits(64):016x}" for _ in range(20_000))
    mail = compose(labels, subject="X", sender="Y").replace(b": X", f": {wide(9000)}".encode(), 1)
    through_ses(world, lease["address"], mail.replace(b": Y", f": {wide(9000)}".encode(), 1))
    world.run_for("40m")
    assert {"check", "awaited", "lease", "mail"} <= set(world.largest)


def labels(text):
    return {f"{number:02}{text(254)}": text(256) for number in range(50)}


TEXTS = {
    "wide": wide,
    "escaped by JSON": lambda length: "\x01" * length,
    "escaped for SQS": lambda length: "\uffff" * length,
}


@pytest.mark.parametrize("text", TEXTS.values(), ids=TEXTS)
def test_an_alert_fits_with_its_deliveries_and_what_is_owed(world, text):
    channels = {name(): channel("ops") for _ in range(MOST_CHANNELS - 1)}
    world.configure(channels=channels | {name(): channel("down")})
    world.web.answers["down"] = 503
    pager, key = Pager(world), wide(200)
    for _ in range(8):
        ok(pager.fire(key, "P0", title=text(500), body=text(8000), labels=labels(text)))
        world.run_for("10s")
        ok(pager.resolve(key))
    assert {"alert", "delivery", "owed", "channel"} <= set(world.largest)


@pytest.mark.parametrize("text", TEXTS.values(), ids=TEXTS)
def test_the_queued_part_of_a_large_group_fits(world, text):
    small = [{"status": "firing", "labels": {"n": n, "severity": "P1"}} for n in range(200)]
    notes = {"summary": text(500), "description": text(8000)}
    large = [
        {"status": status, "labels": each, "annotations": notes}
        for each in (labels(text) | {"alertname": number} for number in range(4))
        for status in ("firing", "resolved")
    ]
    answer = world.post("/v1/integrations/alertmanager", {"alerts": small + large})
    assert ok(answer)["queued"] == len(large)
    world.settle()


@pytest.mark.slow
def test_receipts_fit_however_often_channels_are_replaced(world):
    pager = Pager(world)
    for _ in range(16):
        world.configure(channels={name(): channel(name(8)) for _ in range(MOST_CHANNELS)})
        for _ in range(6):
            ok(pager.fire(severity="P0"))
            world.run_for("1s")
    assert len(pager.view()["deliveries"]) >= MOST_CHANNELS


def test_the_largest_silences_are_refused_before_their_row_is_full(world):
    def silence(text, matched):
        body = {"prefix": text(200), "match": text(matched), "reason": text(300), "duration": 60}
        return world.post("/v1/silences", body, headers=idempotent()).outcome

    assert [silence(name, 1980) for _ in range(100)] == [201] * 100
    world.advance("2m")
    outcomes = [silence(wide, 495) for _ in range(100)]
    assert outcomes[:80] == [201] * 80 and set(outcomes) == {201, (409, "limit_reached")}


def test_keys_and_their_revocations_fit(world):
    wanted = {"scopes": ["build"], "apps": [f"{name()}*" for _ in range(32)], "name": wide(100)}
    ok(world.post("/v1/keys", wanted, headers=idempotent()))
    for _ in range(MOST_REVOKED):  # An id starts with its expiry, and these are all far off.
        ok(world.call("DELETE", f"/v1/keys/key_1{dice.getrandbits(80):020x}"))
    world.settle()
    assert len(world.services.settings.revoked.ids) == MOST_REVOKED


def test_the_reconcilers_report_fits_however_many_are_missing(world):
    for _ in range(300):
        body = {"sandbox_id": name(128), "state": "running"}
        ok(world.call("PUT", f"/v1/workspaces/{name()}", body))
    world.advance("10m")
    lose_a_sandbox(world)
    world.settle()
    assert world.get("/v1/reconciler/missing")["missing"] == 300
    assert max(world.largest[kind] for kind in ("reconciler", "job")) < 10_000
