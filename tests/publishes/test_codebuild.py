"""CodeBuild as the orchestrator."""

import json
import re
from datetime import datetime

import pytest

from dibs.features.publishes.polling import take_event
from tests.support.codebuild import DENIAL, UNREACHABLE, CodeBuild, event_about, refusal
from tests.support.live import ROOT, sample


@pytest.fixture
def world(quick):
    quick.configure(
        orchestrator={"type": "codebuild", "project": "apps"}, claims={"start_within": "15m"}
    )
    return quick


@pytest.fixture
def codebuild(world):
    return world.aws.clients.setdefault("codebuild", CodeBuild(world.clock))


def test_dibs_heartbeats_for_a_long_build_and_finishes_it_though_its_event_is_lost(
    world, shop, codebuild
):
    deployment = shop.publish(revision="abc", source={"env": "blue"})
    world.run_for("30m", step=60)
    ((build, request),) = codebuild.tokens.values()
    variables = {each["name"]: each["value"] for each in request["environmentVariablesOverride"]}
    assert (request["sourceVersion"], variables["DIBS_FENCE"], variables["DIBS_SOURCE"]) == (
        "abc",
        "1",
        '{"env":"blue"}',
    )
    assert (shop.status(deployment), shop.read(deployment)["phase"]) == ("building", "pre build")
    exported = [{"name": "DIBS_APP_URL", "value": "https://shop.test"}]
    build.update(buildStatus="SUCCEEDED", exportedEnvironmentVariables=exported)
    world.run_for("1m")
    assert (shop.view["live"]["url"], shop.view["live"]["error"], world.sweep()) == (
        "https://shop.test",
        None,
        0,
    )


@pytest.mark.parametrize(
    ("status", "phase_status", "expected"),
    [
        ("SUCCEEDED", "SUCCEEDED", "succeeded"),
        ("FAILED", "FAILED", "failed"),
        ("FAILED", "TIMED_OUT", "failed"),
        ("TIMED_OUT", "TIMED_OUT", "failed"),
        ("FAULT", "FAULT", "failed"),
        ("STOPPED", "STOPPED", "cancelled"),
    ],
)
def test_an_event_finishes_every_final_status_at_once(
    world, shop, codebuild, status, phase_status, expected
):
    deployment = shop.publish()
    world.settle()
    phase = {
        "phaseType": "BUILD",
        "phaseStatus": phase_status,
        "contexts": [{"message": "make: 2"}],
    }
    codebuild.builds[0].update(buildStatus=status, phases=[phase])
    assert world.invoke("BuildEvents", take_event, event_about(deployment))
    world.settle()
    ended = shop.read(deployment)
    assert (ended["status"], ended["logs_url"]) == (expected, "https://console.test/logs")
    assert expected == "succeeded" or f"BUILD {phase_status}" in ended["error"]


def test_the_outside_event_is_understood_and_an_event_alone_decides_nothing(world, shop, codebuild):
    path = sample("events/codebuild-state-change.json")
    deployment = shop.publish()
    world.settle()
    assert not world.invoke("BuildEvents", take_event, json.loads(path.read_text()))
    assert world.invoke("BuildEvents", take_event, event_about(deployment, path))
    world.settle()
    assert shop.status(deployment) == "building"


@pytest.mark.parametrize("outage", ["10s", "8m"])
def test_a_lost_reply_gives_no_second_build_even_after_the_tokens_five_minutes(
    world, shop, codebuild, outage
):
    codebuild.fault = UNREACHABLE
    deployment = shop.publish()
    world.run_for(outage)
    others = [codebuild.add() for _ in range(150)]
    codebuild.fault = None
    world.run_for("1m")
    assert len(codebuild.builds) == len(others) + 1
    codebuild.builds[0]["buildStatus"] = "SUCCEEDED"
    world.run_for("1m")
    assert shop.status(deployment) == "succeeded"


def test_a_cancel_stops_the_build_and_the_slot_waits_for_its_end(world, shop, codebuild):
    first = shop.publish(revision="a")
    world.settle()
    second = shop.publish(revision="b")
    shop.cancel(first)
    world.settle()
    assert codebuild.stopped == ["apps:0"]
    world.run_for("2m")
    assert shop.status(second) == "queued"
    codebuild.builds[0]["buildStatus"] = "STOPPED"
    world.run_for("1m")
    assert (shop.status(first), len(codebuild.builds)) == ("cancelled", 2)


@pytest.mark.parametrize(
    ("code", "status"),
    [("AccountLimitExceededException", "building"), ("ResourceNotFoundException", "failed")],
)
def test_a_full_project_is_waited_for_and_a_missing_one_is_named(
    world, shop, codebuild, code, status
):
    codebuild.fault = refusal(code)
    deployment = shop.publish()
    world.settle()
    assert (shop.status(deployment), code in shop.read(deployment).text) == (status, True)


def started(world, shop, codebuild, **fields):
    deployment = shop.publish(revision="a", **fields)
    world.run_for("2m")
    return deployment


def with_its_reply_lost(world, shop, codebuild, **fields):
    codebuild.fault = UNREACHABLE
    deployment = shop.publish(revision="a", **fields)
    world.settle()
    codebuild.fault = None
    return deployment


def left_by_0_1_0(world, shop, codebuild):
    samples = json.loads((ROOT / "tests/formats/1.json").read_text())
    world.clock.time = datetime.fromisoformat(samples["time"])
    for item in samples["rows"]:
        if item["pk"]["S"].startswith(("app#docs", "codebuild#")):
            world.tap.store.put(item, None)
    shop.path = "/v1/apps/docs"
    codebuild.add()["id"] = "apps:1"
    return shop.view["building"]


@pytest.mark.parametrize("begin", [started, with_its_reply_lost, left_by_0_1_0])
@pytest.mark.parametrize("outage", ["6m", "6h"])
@pytest.mark.parametrize("comes_first", ["sweep", "publish"])
@pytest.mark.parametrize("meanwhile", ["SUCCEEDED", "IN_PROGRESS"])
def test_after_an_outage_of_dibs_codebuild_is_asked_before_a_build_is_judged(
    world, shop, codebuild, begin, outage, comes_first, meanwhile
):
    first = begin(world, shop, codebuild)
    codebuild.builds[0]["buildStatus"] = meanwhile
    world.advance(outage)
    if comes_first == "sweep":
        world.sweep()
    second = shop.publish(revision="b")
    world.run_for("7m", step=60)
    expected = ["succeeded", "building"] if meanwhile == "SUCCEEDED" else ["building", "queued"]
    assert ([shop.status(first), shop.status(second)], codebuild.stopped) == (expected, [])


@pytest.mark.parametrize("begin", [started, with_its_reply_lost])
@pytest.mark.parametrize(("timeout", "stopped_as"), [(None, "cancelled"), ("5m", "failed")])
@pytest.mark.parametrize("end", ["STOPPED", "SUCCEEDED"])
def test_a_build_that_must_stop_keeps_its_slot_through_an_outage_until_it_has_ended(
    world, shop, codebuild, begin, timeout, stopped_as, end
):
    first = begin(world, shop, codebuild, timeout=timeout)
    if not timeout:
        shop.cancel(first)
    world.advance("6h")
    second = shop.publish(revision="b")
    world.run_for("7m", step=60)
    assert (set(codebuild.stopped), shop.status(second)) == ({"apps:0"}, "queued")
    codebuild.builds[0]["buildStatus"] = end
    world.run_for("1m")
    expected = stopped_as if end == "STOPPED" else "succeeded"
    assert (shop.status(first), shop.status(second)) == (expected, "building")


def test_a_build_that_failed_during_an_outage_is_not_said_to_have_timed_out(world, shop, codebuild):
    deployment = started(world, shop, codebuild, timeout="5m")
    codebuild.builds[0]["buildStatus"] = "FAILED"
    world.advance("6h")
    world.run_for("1m")
    assert shop.read(deployment)["error"].startswith("CodeBuild ended with FAILED")


@pytest.mark.parametrize(("cancels", "expected"), [(False, "failed"), (True, "cancelled")])
def test_a_start_that_made_no_build_frees_the_slot(world, shop, codebuild, cancels, expected):
    deployment = with_its_reply_lost(world, shop, codebuild)
    codebuild.builds.clear()
    if cancels:
        shop.cancel(deployment)
    else:
        world.advance("6h")
    world.run_for("1m")
    assert (shop.status(deployment), codebuild.builds, world.sweep()) == (expected, [], 0)


@pytest.mark.parametrize("fault", [UNREACHABLE, refusal("AccessDeniedException")])
def test_a_build_is_abandoned_once_polls_have_failed_for_dead_after_and_is_stopped_later(
    world, shop, codebuild, fault
):
    deployment = started(world, shop, codebuild)
    codebuild.fault = fault
    world.run_for("5m")
    assert shop.status(deployment) == "building"
    world.run_for("2m")
    assert shop.status(deployment) == "abandoned"
    assert "could not ask CodeBuild" in shop.read(deployment)["error"]
    assert shop.read(deployment)["doubt"] == "went_silent"
    codebuild.fault = None
    world.run_for("1m")
    assert set(codebuild.stopped) == {"apps:0"}


def test_only_unbroken_failures_count_and_an_outage_between_two_does_not(world, shop, codebuild):
    deployment = started(world, shop, codebuild)
    for _ in range(3):
        codebuild.fault = UNREACHABLE
        world.run_for("2m")
        world.advance("6h")
        world.run_for("1m")
        codebuild.fault = None
        world.run_for("1m")
    assert (shop.status(deployment), codebuild.stopped) == ("building", [])


def test_a_refused_search_for_a_lost_build_does_not_free_its_slot(world, shop, codebuild):
    deployment = with_its_reply_lost(world, shop, codebuild)
    codebuild.fault = refusal("AccessDeniedException")
    world.run_for("1m")
    codebuild.fault = None
    world.run_for("1m")
    assert (shop.status(deployment), len(codebuild.builds)) == ("building", 1)


@pytest.mark.parametrize("failing", ["start", "retried start", "poll", "stop", "build"])
def test_what_codebuild_says_reaches_the_log_and_no_key_or_alert(
    world, shop, codebuild, failing, caplog
):
    deployment = shop.publish()
    if "start" not in failing:
        world.settle()
    if failing == "build":
        phase = {"phaseType": "BUILD", "phaseStatus": "FAILED", "contexts": [{"message": DENIAL}]}
        codebuild.builds[0].update(buildStatus="FAILED", phases=[phase])
    else:
        is_retried = failing == "retried start"
        codebuild.fault = refusal("ThrottlingException" if is_retried else "AccessDeniedException")
    if failing == "stop":
        shop.cancel(deployment)
    shown = []
    for _ in range(25):
        world.run_for("1m", step=20)
        shown += [shop.read(deployment).text, world.get("/v1/alerts").text]
    alerts = [json.dumps(each.json) for each in world.web.at("ops")]
    assert alerts
    assert shop.read(deployment)["finished_at"]
    assert not [text for text in shown + alerts if re.search("123456789012|deployer|denied", text)]
    logged = [vars(each) for each in caplog.records if DENIAL in str(vars(each))]
    assert {each["deployment_id"] for each in logged} == {deployment["id"]}


def test_a_project_on_lambda_compute_builds(world, shop, codebuild):
    codebuild.is_on_lambda = True
    shop.publish()
    world.settle()
    assert len(codebuild.builds) == 1
