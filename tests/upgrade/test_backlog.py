"""Today's code does the work that 0.2.0 left in the stream, in the queues and parked."""

import threading
from types import SimpleNamespace
from urllib.parse import parse_qs

import pytest

from dibs.tools.local.server import Outgoing
from tests.support.live import cli, eventually
from tests.upgrade.calls import (
    FIRING,
    RESOLVED,
    await_told,
    distinct,
    ok,
    path_of,
    runs_of,
    starts,
    told,
    webhook,
)
from tests.upgrade.cloud import QUEUES, STREAM, TABLE

pytestmark = pytest.mark.slow

PLACES = ("parked", "queued", "streamed")
each_place = pytest.mark.parametrize("place", PLACES)


def cloudformation(resources):
    """Tells `dibs replay` of a stack with these resources."""

    def members(name, value, pairs):
        return "".join(
            f"<member><{name}>{n}</{name}><{value}>{v}</{value}></member>" for n, v in pairs.items()
        )

    outputs = members("OutputKey", "OutputValue", {"Url": "-", "SettingsPath": "/dibs/dibs"})
    listed = members("LogicalResourceId", "PhysicalResourceId", resources)
    results = {
        "DescribeStacks": f"<Stacks><member><Outputs>{outputs}</Outputs></member></Stacks>",
        "ListStackResources": f"<StackResourceSummaries>{listed}</StackResourceSummaries>",
    }

    def answer(incoming):
        [action] = parse_qs(incoming.body.decode()).get("Action", [None])
        xml = f"<Response><{action}Result>{results.get(action)}</{action}Result></Response>"
        return Outgoing(200, xml.encode()) if action in results else None

    return answer


def find_queues(cloud):
    names = {"WorkQueue": "work", "UrgentQueue": "urgent", "AlertsQueue": "alerts"}
    names |= {"DeadLetters": "dead", "FailedEvents": "failed"}
    return {
        name: cloud.sqs.list_queues(QueueNamePrefix=f"dibs-{start}")["QueueUrls"][0]
        for name, start in names.items()
    }


def prepare(old, place):
    """What must have been delivered before the work in `place` can be asked for."""
    old.alert(f"{place}/over")
    old.await_delivery(f"{place}/over", "delivered")
    build = ok(old.publish(f"{place}-cancelled", "v1", built_by="orchestrator"))
    eventually(lambda: old.get(path_of(build))["heartbeat_at"])


def ask_for_work(old, left, place):
    ok(old.publish(place, "v1", built_by="orchestrator"))
    ok(old.cancel(starts(left.builder, f"{place}-cancelled")[0]))
    old.ship(f"{place}-gone", "v1", slug=place)
    ok(old.send("DELETE", f"/v1/apps/{place}-gone"))
    ok(old.finish(ok(old.publish(f"{place}-broken", "v1")), "failed"))
    ok(old.claim(f"/v1/jobs/{place}/start", {}))
    left.keys[place] = ok(old.claim("/v1/keys", {"scopes": ["read"]}))
    ok(old.send("DELETE", f"/v1/keys/{left.keys[place]['id']}"))
    for severity in ("P0", "P2"):
        old.alert(f"{place}/{severity}", severity=severity)
    old.resolve(f"{place}/over")


def await_relay(old, cloud, marker):
    """The stream is relayed in order, so all else is queued once this last alert is."""
    is_queued = threading.Event()

    def watch(incoming):
        is_send = incoming.headers.get("x-amz-target") == "AmazonSQS.SendMessage"
        if is_send and marker.encode() in incoming.body:
            is_queued.set()

    cloud.stand_in = watch
    old.alert(marker)
    assert is_queued.wait(30)


@pytest.fixture(scope="module")
def left(handover):
    builder, pager, jobs, platform = (handover.receiver() for _ in range(4))
    left = SimpleNamespace(builder=builder, pager=pager, jobs=jobs, platform=platform, keys={})
    config = {
        "orchestrator": webhook(builder),
        "channels": {"pager": webhook(pager)},
        "jobs": {place: {"every": "365d", **jobs.hook} for place in PLACES},
        "subscribers": {"platform": {**platform.hook, "events": ["deployment.finished"]}},
    }
    cloud = handover.cloud
    with handover.before(config) as old:
        queues = find_queues(cloud)
        for place in PLACES:
            prepare(old, place)

        cloud.refuse(TABLE)
        assert old.alert("outage/told")["reason"] == "fail_open"
        eventually(lambda: told(pager, "outage/told"))
        old.resolve("outage/told")
        cloud.refuse(TABLE, QUEUES)
        assert old.alert("outage/untold")["reason"] == "fail_open"

        cloud.refuse(QUEUES)
        ask_for_work(old, left, "parked")
        await_relay(old, cloud, "end-of-parked")
        for name in ("WorkQueue", "UrgentQueue", "AlertsQueue"):
            cloud.park(queues[name], queues["DeadLetters"])
        ask_for_work(old, left, "queued")
        await_relay(old, cloud, "end-of-queued")
        cloud.refuse(QUEUES, STREAM)
        ask_for_work(old, left, "streamed")
    assert not any(starts(builder, place) or told(pager, f"{place}/P0") for place in PLACES)
    cloud.stand_in = cloudformation(queues | {"Parked": "dibs-parked"})
    return left


@pytest.fixture(scope="module")
def api(handover, left):
    api = handover.after()
    done = cli(None, "replay", "--stack", "dibs", env={"AWS_ENDPOINT_URL": handover.cloud.url})
    assert done.returncode == 0, done.stderr
    return api


@each_place
def test_the_orchestrator_hears_of_a_start_a_cancel_and_an_unpublish(api, left, place):
    def heard():
        about = ((m.type, m.data.get("deployment", m.data)["app"]) for m in distinct(left.builder))
        return {
            ("deployment.stop", f"{place}-cancelled"),
            ("app.unpublished", f"{place}-gone"),
        } <= set(about)

    [start] = eventually(lambda: starts(left.builder, place))
    assert ok(api.finish(start))["status"] == "succeeded"
    eventually(heard)


@each_place
def test_a_failure_reaches_the_pager_and_the_subscriber(api, left, place):
    app = f"{place}-broken"
    await_told(left.pager, f"dibs/deployment/{app}", FIRING)
    eventually(lambda: app in [each.data["deployment"]["app"] for each in distinct(left.platform)])


@each_place
def test_a_job_is_started_once(api, left, place):
    eventually(lambda: api.statuses(f"/v1/jobs/{place}/runs") == ["succeeded"])
    assert len(runs_of(left.jobs, place)) == 1


@each_place
def test_a_revocation_takes_effect(api, left, place):
    eventually(lambda: api.send("GET", "/v1/apps", key=left.keys[place]["key"]).status == 401)


@each_place
def test_alerts_and_resolves_are_delivered(api, left, place):
    for severity in ("P0", "P2"):
        await_told(left.pager, f"{place}/{severity}", FIRING)
    await_told(left.pager, f"{place}/over", FIRING, RESOLVED)


def test_alerts_that_came_while_the_table_was_down_are_delivered_and_listed(api, left):
    await_told(left.pager, "outage/told", FIRING, RESOLVED)
    await_told(left.pager, "outage/untold", FIRING)
    api.await_delivery("outage/told", "resolved")
    api.await_delivery("outage/untold", "delivered")
