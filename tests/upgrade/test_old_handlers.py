"""CloudFormation gives each function its new layer first, so 0.2.0's handlers must run on it."""

import json
import os
import re
import subprocess
import sys
import time
from datetime import UTC, datetime
from string import Template

import boto3
import pytest

from dibs.tools.local.server import Outgoing, serving
from tests.conftest import new_emulator
from tests.support.live import ROOT, recording
from tests.support.provider import Provider, providing
from tests.upgrade.calls import webhook
from tests.upgrade.release import PROGRAMS

OPEN_ROUTES = {"GET /", "GET /page/{file}", "GET /openapi.json", "GET /v1/health"}
# The function, the status of its sample event, and a part of the answer.
API = [
    ("admin", 200, '"app":"shop"'),
    ("alerts", 202, '"reason":"first"'),
    ("heartbeat", 200, '"cancel":false'),
    ("inbox", 201, "@inbox.test"),
    ("jobs", 201, '"status":"running"'),
    ("locks", 201, '"status":"held"'),
    ("probe", 200, '"ok":true'),
    ("publish", 409, '"code":"publish_in_progress"'),
    ("wait", 200, '"status":"building"'),
]
WORKERS = {"alarms", "codebuild", "deliver", "mail", "reconcile", "relay", "sweep"}


class OldStack:
    """0.2.0's stores, handlers, environments and sample events, with today's layer."""

    def __init__(self, release, endpoint, config):
        self.root, self.endpoint = release.root, endpoint
        made = json.loads(release.python(PROGRAMS / "provision.py", endpoint, json.dumps(config)))
        self.functions = made["functions"]
        self.values = {"KEY": made["key"], "NOW": datetime.now(UTC).isoformat()}

    def sample(self, function):
        text = (self.root / "events" / f"{function}.json").read_text()
        return json.loads(Template(text).safe_substitute(self.values))

    def invoke(self, function, *events):
        """In a process of its own, which imports only what this function does."""
        done = subprocess.run(
            [sys.executable, PROGRAMS / "invoke.py"],
            cwd=self.root / "functions" / function,
            env=os.environ
            | self.functions[function]["environment"]
            | {"AWS_ENDPOINT_URL": self.endpoint, "PYTHONPATH": str(ROOT / "layers" / "core")},
            input=json.dumps(events or [self.sample(function)]),
            capture_output=True,
            text=True,
            timeout=60,
        )
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def setting(self, name):
        return self.functions["admin"]["environment"][name]

    def client(self, service):
        return boto3.client(service, endpoint_url=self.endpoint)


@pytest.fixture(scope="module")
def pings():
    return []


@pytest.fixture(scope="module")
def stack(release, running, pings):
    watchdog = running.enter_context(serving(lambda ping: pings.append(ping) or Outgoing(200)))
    receiver = running.enter_context(recording())
    config = {
        "orchestrator": webhook(receiver),
        "channels": {"ops": webhook(receiver)},
        "watchdog": {"url": watchdog},
        "sandboxes": running.enter_context(providing(Provider({"unowned": "running"}))),
    }
    stack = OldStack(release, new_emulator(running), config)
    claim = json.dumps({"slug": "shop", "revision": "3f9c2ab", "built_by": "caller"})
    [answer] = stack.invoke("publish", stack.sample("publish") | {"body": claim})
    assert answer["statusCode"] == 201, answer
    held = json.loads(answer["body"])
    stack.values |= {"DEPLOYMENT_ID": held["id"], "TOKEN": held["token"]}
    return stack


def test_every_function_is_tried(stack):
    folders = {each.parent.name for each in stack.root.glob("functions/*/app.py")}
    assert folders == {function for function, *_ in API} | WORKERS


@pytest.mark.parametrize(("function", "status", "part"), API, ids=[each[0] for each in API])
def test_a_function_serves_a_request_and_knows_all_its_routes(stack, function, status, part):
    sample, routes = stack.sample(function), stack.functions[function]["routes"]

    def without_a_key(route):
        parameters = dict.fromkeys(re.findall(r"{(\w+)}", route), "dibs.js")
        return sample | {"routeKey": route, "pathParameters": parameters, "headers": {}}

    answer, *others = stack.invoke(function, sample, *map(without_a_key, routes))
    assert answer["statusCode"] == status and part in answer["body"], answer
    statuses = {route: each["statusCode"] for route, each in zip(routes, others, strict=True)}
    assert statuses == {route: 200 if route in OPEN_ROUTES else 401 for route in routes}


def test_relay_and_deliver_take_a_change_to_its_destination(stack, pings):
    change = stack.sample("relay")
    change["Records"][0]["dynamodb"]["NewImage"]["minute"] = {"N": str(int(time.time()))}
    assert stack.invoke("relay", change) == [{"batchItemFailures": []}]
    sqs, [record] = stack.client("sqs"), stack.sample("deliver")["Records"]
    queues = (stack.setting(f"DIBS_{name}_QUEUE") for name in ("WORK", "URGENT", "ALERTS"))
    records = [
        record | {"body": each["Body"], "receiptHandle": each["ReceiptHandle"]}
        for queue in queues
        for each in sqs.receive_message(QueueUrl=queue, MaxNumberOfMessages=10).get("Messages", ())
    ]
    assert stack.invoke("deliver", {"Records": records}) == [{"batchItemFailures": []}]
    assert len(pings) == 1


def test_alarms_raises_an_alert(stack):
    [answer] = stack.invoke("alarms")
    assert answer["reason"] == "first"


def test_codebuild_looks_for_the_build(stack):
    assert stack.invoke("codebuild") == [{"awaited": False}]


def test_mail_files_a_message(stack):
    mail = {"Key": "incoming/sample-mail", "Body": b"Subject: A sample\r\n\r\nHello.\r\n"}
    stack.client("s3").put_object(Bucket=stack.setting("DIBS_MAIL_BUCKET"), **mail)
    assert stack.invoke("mail") == [{"leasable_recipients": 1}]


def test_reconcile_makes_a_pass(stack):
    [answer] = stack.invoke("reconcile")
    assert answer["summary"] and answer["trouble"] is None


def test_sweep_looks_for_due_rows(stack):
    [answer] = stack.invoke("sweep")
    assert answer.keys() == {"due_rows"}
