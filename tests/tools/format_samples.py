"""Writes a sample of all that Dibs stores: python -m tests.tools.format_samples FILE

Run it once for each new format. The file of a released format is never changed.
"""

import json
import sys
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

from dibs.config.subscribers import EventType
from dibs.features.alerts.delivery import arrivals
from dibs.features.workspaces import reconciler
from dibs.model.codec import encode
from dibs.model.problems import StoreUnreachable
from dibs.system import web
from tests.support.locker import Locker
from tests.support.mail import compose, through_ses
from tests.support.memory import MemoryTable
from tests.support.pager import Pager
from tests.support.shop import Shop
from tests.support.sockets import SOCKET_URL
from tests.support.world import World, hook


def lose_a_sandbox(world):
    world.configure(sandboxes={"type": "e2b", "api_key": "key", "url": "https://e2b.test"})
    world.web.answers["e2b"] = lambda sent: web.Answer(200, {}, b"[]") if "?" in sent.url else 404
    world.invoke("Reconcile", reconciler.tick, world.clock.now())
    world.post("/v1/reconciler/confirm", {"report": world.get("/v1/reconciler/missing")["id"]})


def fall_behind(world):
    world.configure(jobs={"bill": {"every": "1m", "catch_up": "1h", **hook("bill")}})
    world.web.answers["bill"] = lambda _sent: 202
    world.run_for("3m")
    start = world.web.at("bill")[0].data
    path = f"/v1/jobs/bill/runs/{start['run']['id']}/finish"
    world.post(path, {"status": "succeeded"}, key=start["token"])
    world.settle()


def fill_a_delivery(world):
    world.web.answers["ops"] = 503
    with patch.object(arrivals, "_ROW_IS_FULL_AT", 10):  # Or the sample would be very large.
        for _ in range(2):
            Pager(world).fire("flood", "P0")
        world.settle()


def use_everything(world):
    world.configure(
        watchdog={"url": hook("monitor")["url"]},
        subscribers={"platform": {**hook("platform"), "events": list(EventType)}},
        jobs={"report": {"every": "1h", "idempotent": True, **hook("report")}},
        inboxes={"default": {"type": "ses", "address": "only@inbox.test"}},
        checks={"signup": {"every": "1h", **hook("signup")}},
    )
    shop, blog, pager = Shop(world), Shop(world, "blog"), Pager(world)
    blog.publish()
    world.settle()
    blog.unpublish()
    blog.finish(blog.starts[0], "cancelled")
    for revision in "abc":
        shop.ship(slug="shop", revision=revision, source={"env": "blue"}, sequence=1)
    shop.finish(shop.claim(), "failed", error="No space left")
    shop.finish(shop.claim(), "cancelled", doubt="exited_0_when_stopped")
    late = shop.claim(timeout="1ms")
    world.advance("1ms")
    shop.finish(late, "cancelled")
    shop.heartbeat(shop.claim(revision="d"), phase="testing")
    shop.read(shop.publish(revision="e", source={"note": "x" * 300}), "?since=9&wait=0.1")
    world.post("/v1/jobs/meter/runs", {"cron": "0 * * * *", "tz": "Europe/Paris"})
    run = world.post("/v1/jobs/backup/runs", {"every": "1d"})
    world.post(
        f"/v1/jobs/backup/runs/{run['id']}/finish", {"status": "succeeded"}, key=run["token"]
    )
    yesterday = datetime.fromisoformat(run["window_start"]) - timedelta(days=1)
    world.post("/v1/jobs/backup/runs", {"every": "1d", "window": yesterday.isoformat()})
    for _ in range(3):
        hold = Locker(world).take(limit=2, owner="host-1")
        Locker(world).heartbeat(hold, phase="copying", logs_url="https://logs.test/" + "x" * 100)
    Locker(world).watch(hold)
    world.call("PUT", "/v1/workspaces/w1", {"sandbox_id": "s1", "state": "paused"})
    silence = {"prefix": "quiet/", "duration": "1h"}
    world.post("/v1/silences", silence, headers={"idempotency-key": "quiet"})
    world.post(
        "/v1/keys", {"scopes": ["build"], "apps": ["shop"], "expires_in": "9d", "name": "ci"}
    )
    world.call("DELETE", f"/v1/keys/{world.post('/v1/keys', {'scopes': ['read']})['id']}")
    world.post("/v1/silences", {"labels": {"team": "web"}, "duration": "1h", "reason": "Moving"})
    pager.fire("quiet/disk")
    pager.fire("cache", labels={"host": "a"})
    firing = {
        "status": "firing",
        "labels": {"alertname": "Load"},
        "startsAt": world.clock.now().isoformat(),
    }
    world.post("/v1/integrations/alertmanager", {"alerts": [firing, firing]})
    pager.fire("power", "P0")
    world.post("/v1/silences", {"prefix": "soon/", "duration": "30s"})
    pager.fire("soon/load")
    world.run_for("1m")
    pager.resolve("cache")
    world.relay()
    world.tap.down = True
    pager.fire()
    pager.resolve()
    with suppress(StoreUnreachable):
        world.sweep()
    world.settle()
    world.tap.down = False
    lease = world.web.at("signup")[0].data["lease"]
    through_ses(world, lease["address"], compose(f"{lease['label']}: your code is 123456"))
    world.run_for("1m")
    world.post("/v1/alerts/ack", {"key": "power", "note": "Calling the data centre"})
    lose_a_sandbox(world)
    fall_behind(world)
    fill_a_delivery(world)
    world.configure(orchestrator={"type": "codebuild", "project": "apps"})
    world.aws.clients["codebuild"] = SimpleNamespace(
        start_build=lambda **_: {"build": {"id": "apps:1"}}
    )
    Shop(world, "docs").publish()
    world.settle()
    world.sweep()
    lists = ("apps", "apps/shop/deployments", "alerts", "silences", "jobs", "checks", "workspaces")
    return [
        f"/v1/{each}"
        for each in (
            *lists,
            "locks",
            "keys",
            "events",
            "alert?key=cache",
            "checks/signup/runs",
            f"leases/{lease['id']}/message",
        )
    ]


def main(path):
    world, messages = World(MemoryTable(), socket_url=SOCKET_URL), {}
    web.exchange, send = world.web.exchange, world.queues.send

    def keep_and_send(effect):
        messages.setdefault(effect.tag(), json.loads(encode(effect)))
        send(effect)

    world.queues.send = keep_and_send
    paths = use_everything(world)
    samples = {
        "time": world.clock.now().isoformat(),
        "key": world.admin,
        "parameters": world.aws.clients["ssm"].values,
        "objects": {k: v.decode() for k, v in world.aws.clients["s3"].objects.items()},
        "rows": list(world.tap.store.items.values()),
        "messages": list(messages.values()),
        "answers": [[each, world.get(each).json] for each in paths],
    }

    def spelled(value):
        entries = ",\n".join(f"  {json.dumps(each)}" for each in value)
        return f"[\n{entries}\n ]" if isinstance(value, list) else json.dumps(value)

    path.write_text(
        "{\n" + ",\n".join(f' "{k}": {spelled(v)}' for k, v in samples.items()) + "\n}\n"
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
