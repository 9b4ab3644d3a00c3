"""`dibs dev` keeps to the limits that AWS would set."""

import threading
from collections import Counter
from datetime import timedelta
from uuid import uuid4

import pytest

from dibs.tools.local import token_bucket
from dibs.tools.local.concurrency import Throttled, with_concurrency_limits
from dibs.tools.local.resources import create_resources
from dibs.tools.local.template import Template
from dibs.tools.local.throttles import with_route_throttles
from dibs.tools.local.triggers import Triggers
from tests.support.live import cli, eventually

FOLLOW = {"routeKey": "GET /v1/apps/{app}/deployments/{id}"}
ALERT = {"routeKey": "POST /v1/alerts"}
OK = {"statusCode": 200, "batchItemFailures": []}


@pytest.fixture
def now(monkeypatch):
    seconds = [0]
    monkeypatch.setattr(token_bucket, "monotonic", lambda: seconds[0])
    return seconds


def test_each_route_takes_its_burst_and_then_its_rate(now):
    api = with_route_throttles(Template(), lambda *_: OK)

    def answered(event):
        return sum(api("any", event) == OK for _ in range(300))

    assert (answered(FOLLOW), answered(ALERT)) == (4, 200)
    refusal = api("Wait", FOLLOW)
    assert (refusal["statusCode"], refusal["body"]) == (429, '{"message":"Too Many Requests"}')
    now[0] = 0.125
    assert (answered(FOLLOW), answered(ALERT)) == (2, 25)
    now[0] = 60
    assert (answered(FOLLOW), answered(ALERT)) == (4, 200)


def test_an_account_starts_ten_requests_a_second_for_each_execution(now):
    api = with_route_throttles(Template(), with_concurrency_limits(Template(), 10, lambda *_: OK))
    assert Counter(api("Alerts", ALERT)["statusCode"] for _ in range(150)) == {200: 100, 503: 50}


@pytest.mark.parametrize(
    ("reserved", "limit", "running"),
    [
        ("0", 10, {"Wait": 10}),
        ("3", 106, {"Wait": 3, "Inbox": 3, "Alerts": 100}),
    ],
)
def test_functions_share_whatever_concurrency_is_not_reserved(reserved, limit, running):
    started = Counter()

    def stay_and_start_another(function, _event):
        started[function] += 1
        for each in ("Wait", "Inbox", "Alerts"):
            try:
                return invoke(each, None)
            except Throttled:
                continue
        return None

    template = Template({"WaitConcurrency": reserved})
    invoke = with_concurrency_limits(template, limit, stay_and_start_another)
    for _ in range(2):  # The second time shows that executions are given back.
        started.clear()
        invoke("Wait", None)
        assert started == running


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ("--concurrency 0", "1 or more"),
        ("--concurrency 10 --parameter WaitConcurrency=2", "104 or more"),
        ("--parameter PollsPerSecond=many", "a whole number"),
    ],
)
def test_limits_that_aws_would_refuse_are_explained(tmp_path, words, advice):
    refused = cli(None, "dev", "--port", 0, *words.split(), cwd=tmp_path)
    assert (refused.returncode, advice in refused.stderr) == (2, True)


@pytest.fixture
def stack(ministack, ministack_url, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", ministack_url)  # For the stream's client.
    template = Template({"LambdaConcurrency": "100"})
    template.values["AWS::StackName"] = f"test-{uuid4().hex[:8]}"
    create_resources(template, ministack)
    return template


def queue_alerts(aws, stack, count):
    for n in map(str, range(count)):
        aws.client("sqs").send_message(
            QueueUrl=stack.values["AlertsQueue"],
            MessageBody=n,
            MessageGroupId=n,
            MessageDeduplicationId=n,
        )


def in_flight_and_waiting(aws, stack):
    names = ["ApproximateNumberOfMessagesNotVisible", "ApproximateNumberOfMessages"]
    found = aws.client("sqs").get_queue_attributes(
        QueueUrl=stack.values["AlertsQueue"], AttributeNames=names
    )
    return [int(found["Attributes"][name]) for name in names]


def test_a_queue_runs_whole_batches_and_no_more_at_once_than_it_may(ministack, stack):
    dict(stack.functions())["Deliver"]["Events"]["Alerts"]["Properties"]["BatchSize"] = 2
    batches, finish = [], threading.Event()

    def deliver(_function, event):
        batches.append(records := event["Records"])
        finish.wait(30)
        failed = [each["messageId"] for each in records if each["body"] == "0"]
        return {"batchItemFailures": [{"itemIdentifier": each} for each in failed]}

    queue_alerts(ministack, stack, 20)
    with Triggers(stack, ministack, deliver, timedelta(days=3650)):
        eventually(lambda: len(batches) >= 8)
        finish.wait(0.3)
        assert in_flight_and_waiting(ministack, stack) == [16, 4]
        finish.set()
        eventually(lambda: in_flight_and_waiting(ministack, stack) == [1, 0])
    assert [len(each) for each in batches] == [2] * 10


def test_throttled_background_work_waits_and_then_runs(ministack, stack):
    # A throttle is no failure, so it uses up none of these.
    dict(stack.functions())["Relay"]["Events"]["Stream"]["Properties"]["MaximumRetryAttempts"] = 0
    tries, ran = Counter(), set()

    def busy_at_first(function, event):
        tries[function, str(event)] += 1
        if tries[function, str(event)] <= 3:
            raise Throttled
        ran.add(function)
        return OK

    queue_alerts(ministack, stack, 1)
    row = {"pk": {"S": "a"}, "sk": {"S": "a"}, "wake": {"S": "relay"}}
    ministack.client("dynamodb").put_item(TableName=stack.values["Table"], Item=row)
    with Triggers(stack, ministack, busy_at_first, timedelta(seconds=1)):
        eventually(lambda: ran == {"Deliver", "Relay", "Sweep", "Reconcile"}, 10)
