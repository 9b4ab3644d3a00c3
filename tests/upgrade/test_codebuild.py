"""Today's code follows the builds that 0.2.0 started on CodeBuild."""

import json
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
from botocore import xform_name

from dibs.tools.local.server import Outgoing
from tests.support.codebuild import CodeBuild
from tests.support.live import eventually
from tests.upgrade.calls import ok, path_of

pytestmark = pytest.mark.slow


def over_http(codebuild):
    def answer(incoming):
        service, _, operation = incoming.headers.get("x-amz-target", "").partition(".")
        if not service.startswith("CodeBuild_"):
            return None
        result = getattr(codebuild, xform_name(operation))(**json.loads(incoming.body))
        return Outgoing(200, json.dumps(result, default=datetime.timestamp).encode())

    return answer


def builds_of(codebuild, deployment):
    return [each for each in codebuild.builds if deployment["id"] in str(each["environment"])]


@pytest.fixture(scope="module")
def left(handover):
    codebuild = CodeBuild(SimpleNamespace(now=lambda: datetime.now(UTC)))
    handover.cloud.stand_in = over_http(codebuild)
    left = SimpleNamespace(codebuild=codebuild)
    with handover.before({"orchestrator": {"type": "codebuild", "project": "apps"}}) as old:

        def start(app):
            started = ok(old.publish(app, "v1", built_by="orchestrator"))
            return eventually(lambda: old.get(path_of(started))["heartbeat_at"] and started)

        left.running, left.ended, left.unwanted = map(start, ("running", "ended", "unwanted"))
        left.queued = ok(old.publish("running", "v2", built_by="orchestrator"))
    builds_of(codebuild, left.ended)[0]["buildStatus"] = "FAILED"
    return left


def test_a_running_build_goes_live_and_the_queued_one_starts(api, left):
    for deployment in (left.running, left.queued):
        [build] = eventually(lambda each=deployment: builds_of(left.codebuild, each))
        assert api.status(deployment) == "building"
        build["buildStatus"] = "SUCCEEDED"
        eventually(lambda each=deployment: api.status(each) == "succeeded")
    assert api.get("/v1/apps/running")["live"]["id"] == left.queued["id"]
    assert len(left.codebuild.builds) == 4


def test_a_build_that_ended_during_the_upgrade_has_its_result(api, left):
    eventually(lambda: api.status(left.ended) == "failed")


def test_a_cancel_stops_the_build(api, left):
    [build] = builds_of(left.codebuild, left.unwanted)
    ok(api.cancel(left.unwanted))
    eventually(lambda: build["id"] in left.codebuild.stopped)
    build["buildStatus"] = "STOPPED"
    eventually(lambda: api.status(left.unwanted) == "cancelled")
