"""The whole service in one thread: real routes and workers, with time and faults under control."""

import json
from collections import Counter
from copy import copy
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from urllib.parse import urlsplit

from dibs import wiring
from dibs.config.schema import Config
from dibs.features.keys.signing import ensure_keyring
from dibs.model.codec import convert
from dibs.model.durations import Duration
from dibs.model.keys import KeyRequest
from dibs.model.problems import StoreUnreachable
from dibs.runtime.http.gateway import serve
from dibs.runtime.keys.signed import issue_key
from dibs.runtime.outbox.deliver import Message, deliver
from dibs.runtime.outbox.relay import relay
from dibs.runtime.services import MailReceiving, Services
from dibs.runtime.sweep import sweep
from dibs.store.table import Table
from dibs.system.web import Answer
from dibs.tools.local.api import Api
from dibs.tools.local.roles import running_as, with_roles
from dibs.tools.local.server import Incoming
from dibs.tools.local.template import Template
from tests.support.memory import (
    FakeClock,
    MemoryBucket,
    MemoryParameters,
    MemoryQueues,
    MemoryTopics,
)
from tests.support.roles import CheckedClient, CheckedOutbox, CheckedSettings, check_table_call
from tests.support.sockets import MemorySockets

SECRET = "whsec_" + "c2VjcmV0" * 4
TOPIC = "arn:aws:sns:us-east-1:000000000000:dibs"
WRITES = {"update", "put", "delete"}


def hook(name):
    return {"url": f"https://{name}.test/", "secret": SECRET}


template = cache(Template)


class Crash(BaseException):
    """The process died here."""


class Tap:
    """Wraps a store: counts its calls, keeps its stream, and runs faults around chosen calls."""

    def __init__(self, store):
        self.store = store
        self.calls = Counter()
        self.stream = []
        self.down = False
        self._faults = []

    def intercept(self, operation, kind, fault):
        """Once, call `fault(perform)` in place of the next such call on such a row."""
        self._faults.append((operation, kind, fault))

    def before(self, operation, kind, action):
        def fault(perform):
            action()
            return perform()

        self.intercept(operation, kind, fault)

    def lose_reply(self, operation, kind, meanwhile=lambda: None):
        """The write lands, its reply is lost, and the SDK sends it again."""

        def fault(perform):
            perform()
            meanwhile()
            return perform()

        self.intercept(operation, kind, fault)

    @property
    def writes(self):
        return sum(self.calls[operation] for operation in WRITES)

    def __getattr__(self, operation):
        def call(subject, *arguments, **options):
            check_table_call(operation, subject)
            self.calls[operation] += 1
            if self.down:
                raise StoreUnreachable("The table did not answer")
            return self.around(
                operation, subject, lambda: self._perform(operation, subject, arguments, options)
            )

        return call

    def around(self, operation, subject, perform):
        kind = subject["pk"]["S"].partition("#")[0] if isinstance(subject, dict) else None
        for entry in self._faults:
            if entry[:2] == (operation, kind):
                self._faults.remove(entry)
                return entry[2](perform)
        return perform()

    def _perform(self, operation, subject, arguments, options):
        if operation not in WRITES:
            return getattr(self.store, operation)(subject, *arguments, **options)
        old = self.store.get({"pk": subject["pk"], "sk": subject["sk"]})
        won, new = getattr(self.store, operation)(subject, *arguments)
        if won and new and "wake" in new:
            self.stream.append((old, new))
        return won, new


@dataclass
class Response:
    status: int
    headers: dict
    text: str

    @property
    def json(self):
        return json.loads(self.text)

    def __getitem__(self, name):
        return self.json[name]

    @property
    def outcome(self):
        return (self.status, self["code"]) if self.status >= 400 else self.status


@dataclass
class Sent:
    host: str
    url: str
    headers: dict
    json: dict | None

    @property
    def type(self):
        return self.json["type"]

    @property
    def data(self):
        return self.json["data"]


class Web:
    """The destinations. Each answers 200 unless `answers[host]` is a status, answer or function."""

    def __init__(self):
        self.answers = {}
        self.tried = []
        self.accepted = []

    def exchange(self, method, url, body, headers):
        sent = Sent(
            urlsplit(url).hostname.removesuffix(".test"), url, headers, body and json.loads(body)
        )
        self.tried.append(sent)
        answer = self.answers.get(sent.host, 200)
        answer = answer(sent) if callable(answer) else answer
        answer = answer if isinstance(answer, Answer) else Answer(answer or 200, {}, b"")
        if answer.status < 300:
            self.accepted.append(sent)
        return answer

    def at(self, host, event=None):
        return [s for s in self.accepted if s.host == host and (event is None or s.type == event)]


class FakeAws:
    def __init__(self):
        self.clients = {"ssm": MemoryParameters(), "s3": MemoryBucket(), "sns": MemoryTopics()}

    def client(self, service, region=None, endpoint=None):
        return CheckedClient(service, self.clients[service])


class World:
    def __init__(self, store, socket_url=""):
        """With no `socket_url`, it offers no sockets."""
        self.socket_url = socket_url
        self.clock = FakeClock()
        self.tap = Tap(store)
        self.queues = MemoryQueues(self.clock)
        self.web = Web()
        self.aws = FakeAws()
        self.sockets = self.aws.clients["apigatewaymanagementapi"] = MemorySockets(self)
        self.services = self.replica()
        self.configure()
        ensure_keyring(self.services.settings, self.clock.now())
        self.admin = self.key("admin")

    def replica(self, clock=None, outbox=None):
        """Another process, which shares only the stores."""
        clock = clock or self.clock
        settings = CheckedSettings(self.aws, clock, "/dibs", timedelta(seconds=45))
        return Services(
            table=Table(self.tap, clock, 2, lambda: settings.config),
            outbox=CheckedOutbox(outbox or self.queues),
            settings=settings,
            clock=clock,
            aws=self.aws,
            url="https://dibs.test",
            socket_url=self.socket_url,
            topic_arn=TOPIC,
            longest_wait=2,
            most_held=3,
            mail=MailReceiving("inbox.test", "mail"),
        )

    @running_as(None)
    def configure(self, **sections):
        defaults = {
            "orchestrator": {"type": "webhook", **hook("builds")},
            "channels": {"ops": {"type": "webhook", **hook("ops")}},
        }
        self.services.settings.push_config(convert(defaults | sections, Config))

    def key(self, *scopes, **limits):
        request = convert({"scopes": scopes, "name": scopes[0], **limits}, KeyRequest)
        return issue_key(self.services.settings.keyring, request, self.clock.now()).key

    def call(self, method, path, body=None, *, key=None, headers=None, on=None):
        handler = serve(lambda: on or self.services, wiring.routes())
        api = copy(_api())
        api._invoke = with_roles(lambda _function, event: handler(event, None))
        sent = {"authorization": f"Bearer {key or self.admin}", **(headers or {})}
        raw = (
            body if isinstance(body, bytes) else b"" if body is None else json.dumps(body).encode()
        )
        answer = api(Incoming(method, path, sent, raw))
        self.clock.sleep(0.001)
        return Response(answer.status, answer.headers, answer.body.decode())

    def get(self, path, **options):
        return self.call("GET", path, **options)

    def post(self, path, body=None, **options):
        return self.call("POST", path, body, **options)

    def invoke(self, function, work, *arguments, on=None):
        """Call `work` with the services, under the role of one of the template's functions."""
        with running_as(function):
            return work(on or self.services, *arguments)

    def relay(self):
        while self.tap.stream:
            self.invoke("Relay", relay, wiring.features(), *self.tap.stream[0])
            del self.tap.stream[0]

    def deliver(self, message, on=None, *, keep=False):
        self.queues.receive(message)
        received = Message(message.body, message, message.attempts, message.first_tried_at)
        is_done = self.invoke("Deliver", deliver, wiring.features(), received, on=on)
        if is_done and not keep and message in self.queues.messages:
            self.queues.messages.remove(message)

    def settle(self):
        """Run the outbox until it has nothing to do at this instant."""
        self.relay()
        while ready := self.queues.receivable():
            self.deliver(ready[0])
            self.relay()

    def sweep(self):
        return self.invoke("Sweep", sweep, wiring.features(), self.clock.now())

    def advance(self, length):
        """Let time pass with no worker running."""
        self.clock.time += Duration.parse(length)

    def run_for(self, length, step=10):
        """Let time pass with every worker running."""
        end = self.clock.now() + Duration.parse(length)
        self.settle()
        while self.clock.now() < end:
            minute = self.clock.now().minute
            self.advance(min(step, (end - self.clock.now()).total_seconds()))
            if self.clock.now().minute != minute:
                self.sweep()
            self.settle()


@cache
def _api():
    return Api(template(), None)
