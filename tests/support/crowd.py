"""Many real clients at once, in fake time, behind a new account's throttles and concurrency."""

import random
from collections import Counter

from benchmarks.timeline import Timeline
from dibs.client.steps import Answer
from dibs.tools.local import token_bucket
from dibs.tools.local.api import Api
from dibs.tools.local.concurrency import Throttled
from dibs.tools.local.server import Incoming
from dibs.tools.local.throttles import with_route_throttles
from tests.support.driver import Driver
from tests.support.world import template

CONCURRENCY, REQUEST_SECONDS = 10, 0.05


class Crowd(Timeline):
    def __init__(self, world, monkeypatch):
        super().__init__(world.clock, self._answer, self._open)
        self.world, world.sockets.carry = world, self.carry
        monkeypatch.setattr(token_bucket, "monotonic", lambda: self.seconds)
        monkeypatch.setattr(random, "uniform", random.Random(1).uniform)
        self._driver, self._running, self.refusals = Driver(world, monkeypatch), [], Counter()
        self.client = self._driver.client
        self._gate = Api(template(), with_route_throttles(template(), self._invoke))

    def _invoke(self, _function, _event):
        self._running = [end for end in self._running if end > self.seconds]
        if len(self._running) >= CONCURRENCY:
            raise Throttled
        self._running.append(self.seconds + REQUEST_SECONDS)
        return {"statusCode": 200, "headers": {}, "body": ""}

    def _open(self, url):
        self._running.append(self.seconds + REQUEST_SECONDS)
        return self.world.sockets.open(url), REQUEST_SECONDS

    def _answer(self, send):
        path = send.url.removeprefix(self.client.url)
        gate = self._gate(Incoming(send.method, path, dict(send.headers), b""))
        if gate.status == 200:
            return self._driver.exchange(send), REQUEST_SECONDS
        self.refusals[gate.status] += 1
        return Answer(gate.status, gate.body, gate.headers), REQUEST_SECONDS
