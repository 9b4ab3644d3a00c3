"""Every call and capacity unit of a whole publish and a whole alert, relay and deliver included."""

import logging
import secrets
import sys
from collections import Counter
from functools import partial
from unittest.mock import patch
from uuid import uuid4

from benchmarks.harness import verdict
from benchmarks.metering import Meter
from dibs.model.durations import Duration
from dibs.model.keys import KeyRequest, Scope
from dibs.runtime.keys.signed import issue_key
from dibs.system import web
from tests.support.memory import MemoryTable
from tests.support.pager import Pager
from tests.support.shop import Shop
from tests.support.world import World

WARM_UP, SAMPLES, HEARTBEATS = 40, 10, 20


def counted(meter, work):
    before = meter.counts.copy()
    work()
    return meter.counts - before


def publish(world, meter):
    """A ten-minute build with two losers: the counts of each heartbeat and loser, and the rest."""
    shop, before = Shop(world), meter.counts.copy()
    work = {"slug": "shop", "revision": secrets.token_hex(20), "source": {"branch": "main"}}

    def ask(status):
        assert shop.publish(uuid4().hex, **work).status == status

    def heartbeat():
        assert shop.heartbeat(shop.starts[-1], phase="building").status == 200

    ask(201)
    world.settle()
    losers, heartbeats = [counted(meter, partial(ask, 409))], []
    for _ in range(HEARTBEATS):
        heartbeats.append(counted(meter, heartbeat))
        world.run_for("30s")
    losers.append(counted(meter, partial(ask, 409)))
    assert shop.finish(shop.starts[-1], url="https://shop.example.com").status == 200
    world.run_for("3m")
    rest = meter.counts - before - sum(heartbeats + losers, Counter())
    idle = counted(meter, lambda: world.run_for("13m"))  # A stack pays this with no publish too.
    return [rest - idle], heartbeats, losers


def run_job(world):
    held = world.post("/v1/jobs/meter/runs", {"every": "3m"})
    path = f"/v1/jobs/meter/runs/{held['id']}/finish"
    assert world.post(path, {"status": "succeeded"}, key=held["token"]).status == 200


def described(counts):
    kinds = ("table calls", "write units", "read units", "messages")
    return ", ".join(f"{counts[kind]} {kind}" for kind in kinds)


def check_publishes(world, meter):
    """The dearest of each is judged, once the app's row is as full as it gets."""
    samples = [publish(world, meter) for _ in range(WARM_UP + SAMPLES)][WARM_UP:]
    targets = {"a whole ten-minute publish": 8, "a heartbeat": 1, "a publish that loses": 1}
    met = []
    for (name, target), seen in zip(targets.items(), zip(*samples, strict=True), strict=True):
        worst = max((each for some in seen for each in some), key=lambda c: c["write units"])
        met.append(verdict(f"Write units: {name}", worst["write units"], target, described(worst)))
    return all(met)


def show_others(world, meter):
    def show(name, work, then="3m"):
        """Without what the sweep costs an idle stack in the same time."""
        counts = counted(meter, lambda: (work(), world.run_for(then)))
        print(f"{name:58}{described(counts - counted(meter, lambda: world.run_for(then)))}")

    for _ in range(WARM_UP):
        run_job(world)
        world.advance("3m")
    show("A whole run of a job", partial(run_job, world), then="1m")
    world.call("DELETE", "/v1/jobs/meter")
    idle = counted(meter, lambda: world.run_for("1m"))
    print(f"{'An idle minute':58}{described(idle)}")
    pager = Pager(world)
    pager.fire("warm-up", dedupe_for="1d")
    world.run_for("2m")
    show("A suppressed alert", partial(pager.fire, "warm-up"))
    show(
        "A whole alert to one channel, to the end of its window",
        partial(pager.fire, dedupe_for="2m"),
        "4m",
    )


def exchanged_key(world):
    """As CI's is. Its name and its maker are on the row too, so this is the dearer case."""
    rule = {"issuer": "https://ci.test", "audience": "dibs", "claims": {"sub": "shop"}}
    world.configure(trust={"shop-ci": rule | {"scopes": ["operate"]}})
    settings, name = world.services.settings, "release-engineering in acme-platform/shop"
    request = KeyRequest(scopes=[Scope.OPERATE], name=name, expires_in=Duration(days=1))
    source = {"via": "trust.shop-ci", "makers": [settings.config.maker_for("shop-ci")]}
    return issue_key(settings.keyring, request, world.clock.now(), **source).key


def main():
    world = World(MemoryTable())
    world.admin = exchanged_key(world)
    meter = Meter(world)
    logging.disable()
    with patch.object(web, "exchange", world.web.exchange):
        met = check_publishes(world, meter)
        show_others(world, meter)
    logging.disable(logging.NOTSET)
    return met


if __name__ == "__main__":
    sys.exit(not main())
