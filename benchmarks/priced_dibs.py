"""Dibs's side of a priced build: the real client, routes and workers, with a bill."""

from functools import partial
from io import StringIO
from urllib.parse import urlsplit

from benchmarks.bill import GATEWAY_SECONDS, QUEUE_CALLS_PER_MESSAGE, Bill, function_seconds
from benchmarks.metering import Meter
from benchmarks.timeline import Timeline
from dibs import Client
from dibs.client import calls, holding
from dibs.client.steps import Pause
from dibs.model.claims import Result
from dibs.system.telemetry import logger
from dibs.tools.local.api import Api
from dibs.tools.local.server import Incoming
from tests.support.world import template

_CALLS = ("table calls", "index queries", "messages")


def megabytes(function):
    defaults = template().document["Globals"]["Function"]
    return (defaults | dict(template().functions())[function])["MemorySize"]


def function_of(send):
    """The function to which the template routes a request."""
    gateway = Api(template(), lambda name, _event: {"statusCode": 200, "headers": {}, "body": name})
    return gateway(Incoming(send.method, urlsplit(send.url).path, {}, b"")).body.decode()


class PricedDibs:
    def __init__(self, driver):
        self._driver, self._world = driver, driver.world
        self._meter, self._log, self.bill = Meter(self._world), StringIO(), Bill()
        self._timeline = Timeline(self._world.clock, self._exchange, self._connect)
        self._world.sockets.carry = self._carry
        logger.registered_handler.setStream(self._log)

    def build(self, work, seconds, followers, *, by_command, phases=()):
        """The bill, and each follower's delay to see the end."""
        self.bill, self._seen, self._phases = Bill(), [], phases
        self._timeline.socket_minutes = 0
        self._end = self._timeline.seconds + seconds
        self._world.web.accepted.clear()
        builder = self._command(work) if by_command else self._orchestrator()
        self._timeline.start(builder, self._sweeps(), *(self._follower(work, s) for s in followers))
        if not (followers or by_command):
            self._timeline.start(calls.publishes.publish(self._driver.client, "shop", **work))
        self._timeline.run(after_step=self._work_the_outbox)
        self.bill["socket minutes"] = self._timeline.socket_minutes
        return self.bill, self._seen

    def _follower(self, work, start):
        yield Pause(start)
        client = self._driver.client
        published = yield from calls.publishes.publish(client, "shop", **work)
        assert (yield from calls.following.outcome(client, published)).shipped
        self._seen.append(self._timeline.seconds - self._end)

    def _orchestrator(self):
        while not (starts := self._world.web.at("builds", "deployment.start")):
            yield Pause(0.1)
        hold = holding.from_webhook(Client, starts[0].data)
        yield from holding.confirm(hold)
        yield from self._hold_until_the_end(hold)

    def _command(self, work):
        _, hold = yield from calls.publishes.build(self._driver.client, "shop", **work)
        yield from self._hold_until_the_end(hold)

    def _hold_until_the_end(self, hold):
        self._timeline.start(*holding.background(hold))
        length = self._end - self._timeline.seconds
        for phase in self._phases:  # Each begins in the middle of its share of the time.
            yield Pause(length / len(self._phases) / 2)
            yield from holding.progress(hold, phase)
            yield Pause(min(length / len(self._phases) / 2, self._end - self._timeline.seconds))
        yield Pause(self._end - self._timeline.seconds)
        hold.url = "https://shop.example.com"
        yield from holding.finish(hold, Result.SUCCEEDED)

    def _sweeps(self):
        """They run in any case, yet this one build pays for all of them."""
        while self._timeline.seconds < self._end:
            self._invoke("Sweep", self._world.sweep)
            yield Pause(60)

    def _exchange(self, send):
        self.bill["requests"] += 1
        answer, seconds = self._invoke(function_of(send), partial(self._driver.exchange, send))
        return answer, GATEWAY_SECONDS + seconds

    def _connect(self, url):
        self.bill["socket messages"] += 1
        socket, seconds = self._invoke("Connect", partial(self._world.sockets.open, url))
        return socket, GATEWAY_SECONDS + seconds

    def _carry(self, socket):
        self.bill["socket messages"] += 1
        self._timeline.carry(socket)

    def _work_the_outbox(self):
        world = self._world
        while world.tap.stream or world.queues.receivable():
            if world.tap.stream:
                self.bill["stream records"] += len(world.tap.stream)
                self._invoke("Relay", world.relay)
            for message in world.queues.receivable():
                self._invoke("Deliver", partial(world.deliver, message))

    def _invoke(self, function, work):
        """What it returns, and the seconds that it takes. Time that it sleeps is paid for too."""
        before, began = self._meter.counts.copy(), self._timeline.seconds
        webhooks, messages = len(self._world.web.tried), self.bill["socket messages"]
        result = work()
        used = self._meter.counts - before
        outgoing = sum(used[each] for each in _CALLS) + len(self._world.web.tried) - webhooks
        seconds = function_seconds(outgoing, hints=self.bill["socket messages"] - messages)
        # A `World` moves its clock a millisecond after each request.
        seconds += max(0, self._timeline.seconds - began - 0.001)
        self.bill.add_invocation(megabytes(function), seconds, self._log)
        self.bill["write units"] += used["write units"]
        self.bill["read units"] += used["read units"] + used["index queries"] / 2
        self.bill["queue calls"] += used["messages"] * QUEUE_CALLS_PER_MESSAGE
        return result, seconds
