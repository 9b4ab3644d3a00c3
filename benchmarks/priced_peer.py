"""The peer's side of a priced build: its real handler on the emulator, with a bill."""

import json
import warnings
from contextlib import redirect_stdout
from importlib import import_module
from io import StringIO
from types import SimpleNamespace

from benchmarks.bill import QUEUE_CALLS_PER_MESSAGE, Bill, function_seconds
from benchmarks.metering import read_units, write_units
from benchmarks.timeline import Timeline
from dibs.client.steps import Pause
from tests.support.memory import FakeClock

PUBLISH = "POST /v1/apps/{app}/deployments"
STATUS = "GET /v1/apps/{app}/deployments/{id}"
POLL_EVERY, HEARTBEAT_EVERY, MEGABYTES = 2, 30, 512
CONTEXT = SimpleNamespace(
    function_name="peer",
    memory_limit_in_mb=MEGABYTES,
    aws_request_id="request",
    invoked_function_arn="arn:aws:lambda:us-east-1:000000000000:function:peer",
    get_remaining_time_in_millis=lambda: 15_000,
)


class PricedPeer:
    def __init__(self, aws):
        self._aws, self._table = aws, aws.services.aws.client("dynamodb")
        self._table.create_table(
            TableName="peer",
            BillingMode="PAY_PER_REQUEST",
            KeySchema=[{"AttributeName": "id", "KeyType": "HASH"}],
            AttributeDefinitions=[{"AttributeName": "id", "AttributeType": "S"}],
        )
        self.bill, self._calls, self._log = Bill(), 0, StringIO()
        with redirect_stdout(self._log):  # It makes its clients and its logger as it is imported.
            peer = import_module("benchmarks.peer")
        self._handler = import_module("benchmarks.peer_builds").handler
        self._items, self._key, self._share = {}, None, 1
        peer.dynamodb.meta.events.register("before-parameter-build", self._before_table_call)
        peer.dynamodb.meta.events.register("after-call", self._after_table_call)
        peer.sqs.meta.events.register("after-call", self._after_send)

    def build(self, work, seconds, publishers, followers):
        """The bill, and each follower's delay to see the end."""
        self.bill, timeline, seen = Bill(), Timeline(FakeClock()), []
        end = timeline.seconds + seconds
        deployment = self._ask(PUBLISH, work, 201)["id"]
        for _ in range(publishers - 1):
            self._ask(PUBLISH, work, 409)

        def builder():
            while end - timeline.seconds > HEARTBEAT_EVERY:
                yield Pause(HEARTBEAT_EVERY)
                self._ask(PUBLISH + "/{id}/heartbeat", id=deployment)
            yield Pause(end - timeline.seconds)
            self._ask(PUBLISH + "/{id}/finish", {"status": "succeeded"}, id=deployment)

        def follower(start):
            yield Pause(start)
            while self._ask(STATUS, id=deployment)["status"] != "succeeded":
                yield Pause(POLL_EVERY)
            seen.append(timeline.seconds - end)

        timeline.start(builder(), *map(follower, followers))
        timeline.run()
        return self.bill, seen

    def _ask(self, route, body=None, status=200, **path):
        self._calls = 0
        with redirect_stdout(self._log), warnings.catch_warnings(action="ignore"):
            answer = self._handler(self._aws.event(route, body, app="shop", **path), CONTEXT)
        assert answer["statusCode"] == status, answer
        self.bill["requests"] += 1
        self.bill.add_invocation(MEGABYTES, function_seconds(self._calls), self._log)
        return json.loads(answer["body"])

    def _before_table_call(self, params, **_):
        self._key = (params.get("Key") or params["Item"])["id"]["S"]
        self._share = 1 if params.get("ConsistentRead") else 0.5

    def _after_table_call(self, model, **_):
        self._calls += 1
        old = self._items.get(self._key, {})
        if model.name == "GetItem":
            self.bill["read units"] += self._share * read_units(old)
            return
        found = self._table.get_item(TableName="peer", Key={"id": {"S": self._key}})
        self._items[self._key] = new = found.get("Item", {})
        self.bill["write units"] += write_units(old, new)

    def _after_send(self, **_):
        self._calls += 1
        self.bill["queue calls"] += QUEUE_CALLS_PER_MESSAGE
