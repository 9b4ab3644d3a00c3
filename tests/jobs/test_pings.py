"""The ping URL: what it takes, who gets it, and where its secret never goes."""

import logging

import pytest

from dibs import wiring
from dibs.features.keys import signing
from dibs.features.meta.openapi import document
from dibs.model.events import DIBS
from tests.support.live import ROOT
from tests.support.meter import JOB, today
from tests.support.world import hook, template

URL = f"{JOB}/ping-url"
JOBS = {"meter": {"cron": "0 * * * *", "timeout": "90m"}, "other": {"every": "1d"}}


@pytest.fixture
def path(quick):
    quick.configure(jobs=JOBS)
    return quick.get(URL)["path"]


def ping(world, path, body=None, method="POST"):
    return world.call(method, path, body, headers={"authorization": ""})


def runs(world):
    return world.get(f"{JOB}/runs")["items"]


@pytest.mark.parametrize("method", ["HEAD", "GET", "POST"])
@pytest.mark.parametrize(
    ("signal", "status"),
    [
        ("", "succeeded"),
        ("/0", "succeeded"),
        ("?rid=728b3763&create=1", "succeeded"),
        ("/fail?rid=728b3763", "failed"),
        ("/255", "failed"),
        ("/-1073741819", "failed"),
    ],
)
def test_a_ping_records_a_run(quick, path, method, signal, status):
    answer = ping(quick, path + signal, method=method)
    assert (answer.status, answer.text) == (200, "OK")
    assert answer.headers["content-type"].startswith("text/plain")
    assert [(each["status"], each["pinged"]) for each in runs(quick)] == [(status, True)]


def test_a_run_that_starts_has_its_timeout_and_a_late_success_resolves_the_alert(meter, path):
    ping(meter.world, f"{path}/start")
    meter.go_to(today("13:30"))
    assert meter.told("dead") == []
    meter.go_to(today("13:32"))
    assert meter.told("dead") == ["P2"]
    ping(meter.world, path)
    assert meter.told("dead") == ["P2", "resolved"]


def test_a_failure_alerts_after_a_success_and_neither_makes_a_claim_skip(meter, path):
    ping(meter.world, path)
    ping(meter.world, f"{path}/fail")
    assert meter.told("failed") == ["P2"]
    assert meter.run() == "12:00"


@pytest.mark.parametrize("signal", ["/0", "/3"])
def test_an_end_that_is_sent_again_is_no_run_of_the_next_window(meter, path, signal):
    ping(meter.world, f"{path}/start")
    meter.go_to(today("13:01"))
    for _ in range(2):
        ping(meter.world, path + signal)
        meter.world.advance("11s")
    assert [each["window_start"] for each in runs(meter.world)] == [today("12:00")]


def test_a_success_that_is_sent_again_is_one_run_but_the_next_windows_is_another(quick, path):
    quick.advance("59m")
    for _ in range(3):
        ping(quick, path)
        quick.advance("20s")
    assert [each["window_start"] for each in runs(quick)] == [today("13:00"), today("12:00")]


def test_a_start_shows_as_running_and_each_start_is_a_run_of_its_own(meter, path):
    for _ in range(2):
        ping(meter.world, f"{path}/start")
        assert meter.view()["windows"][-1]["status"] == "running"
        ping(meter.world, path)
    assert len(runs(meter.world)) == 2


def test_a_write_whose_reply_is_lost_counts_once(quick, path):
    ping(quick, f"{path}/start")
    quick.tap.lose_reply("put", "job")
    ping(quick, f"{path}/fail")
    assert len(runs(quick)) == 1


def test_log_changes_nothing(quick, path):
    assert ping(quick, f"{path}/log", b"half way").text == "OK"
    assert not quick.tap.writes


@pytest.mark.parametrize(
    ("body", "end"),
    [
        (b"", "status 3."),
        (b'{"not": json\n', 'status 3.\n{"not": json'),
        (b"\x1f\x8b\x00\xff end", "\ufffd end"),
        ("é".encode() * 2_000_000 + b"no disk", "éno disk"),
    ],
    ids=["empty", "text", "binary", "large"],
)
def test_any_body_is_taken_and_its_end_is_the_error(quick, path, body, end):
    assert ping(quick, f"{path}/3", body).status == 200
    error = runs(quick)[0]["error"]
    assert error.startswith("It exited with status 3.") and error.endswith(end)
    assert len(error) <= 2000


def test_a_wrong_url_is_404_and_costs_no_table_call(quick, path):
    quick.tap.calls.clear()
    forged = path[:-1] + ("1" if path.endswith("0") else "0")
    for wrong in (
        forged,
        f"{forged}/start",
        path.replace("ping_0_", "ping_1_"),
        path[:-1],
        f"{path}%20",
        f"{path}/finish",
        "/v1/pings/%C3%A9",
        f"/v1/pings/{quick.admin}",
    ):
        assert ping(quick, wrong).outcome == (404, "not_found")
    assert not quick.tap.calls


def test_the_secret_is_no_key_and_reports_only_its_own_job(quick, path):
    assert quick.get(URL, key=path.rpartition("/")[2]).status == 401
    ping(quick, quick.get("/v1/jobs/other/ping-url")["path"])
    assert runs(quick) == []


def test_only_a_declared_job_has_a_url_and_it_outlasts_changes(meter, path):
    world = meter.world
    ping(world, path)
    for jobs in ({}, {"meter": {"every": "1h", **hook("app")}}):
        world.configure(jobs=jobs)
        assert ping(world, path).status == 404
        for refused in (world.get(URL), world.post(URL)):
            assert refused.status == 404 and "[jobs.meter]" in refused["detail"]
    world.configure(jobs={"meter": {"every": "5m"}})
    assert (world.get(URL)["path"], ping(world, path).status) == (path, 200)


def test_a_replaced_url_never_works_again(meter, path):
    world, body = meter.world, {"generation": 0, "reason": "it leaked"}
    new, resent = (world.post(URL, body)["path"] for _ in range(2))
    assert path != new == resent == world.get(URL)["path"]
    assert ping(world, new).status == 200
    world.configure()
    meter.go_to(today("14:00"))
    world.configure(jobs=JOBS)
    for signal in ("", "/start", "/log"):
        assert (ping(world, path + signal).status, ping(world, new + signal).status) == (404, 200)
    events = world.get("/v1/events?search=job.replace_ping_url")["items"]
    assert [(each["actor"], each["reason"]) for each in events] == [("admin", "it leaked")]


@pytest.mark.parametrize("method", ["GET", "POST"])
def test_the_url_needs_the_scope_job_for_that_job(quick, path, method):
    keys = [quick.key("read"), quick.key("job", jobs=["other"]), quick.key("job", jobs=["meter"])]
    assert [quick.call(method, URL, key=key).status for key in keys] == [403, 403, 200]


def test_a_url_outlasts_a_rotation_until_its_signing_key_is_retired(quick, path):
    signing.rotate(quick.services.settings, DIBS, quick.clock.now())
    quick.advance("3m")
    second = quick.get(URL)["path"]
    assert [ping(quick, each).status for each in (path, second)] == [200, 200]
    signing.retire(quick.services.settings, DIBS, quick.clock.now())
    assert [ping(quick, each).status for each in (path, second)] == [404, 200]


def test_with_the_table_down_a_ping_is_told_to_try_again(quick, path):
    quick.tap.down = True
    assert ping(quick, path).outcome == (503, "store_unreachable")


def test_the_secret_is_in_no_log_answer_event_run_or_alert(meter, path, caplog):
    world = meter.world
    caplog.set_level(logging.DEBUG)
    answers = [ping(world, path + each) for each in ("/start", "/nonsense", "/log")]
    answers.append(ping(world, f"{path}/1", f"+ curl https://dibs.test{path}/start".encode()))
    answers.append(ping(world, path, b"x" * 7_000_000))
    world.tap.before("get", "job", lambda: 1 / 0)
    answers.append(ping(world, path))
    world.tap.down = True
    answers.append(ping(world, path))
    world.tap.down = False
    new = world.post(URL)["path"]
    answers.append(ping(world, path))
    assert [each.status for each in answers] == [200, 404, 200, 200, 413, 500, 503, 404]
    assert meter.told("failed") == ["P2"]
    answers += [world.get(each) for each in ("/v1/events", JOB, f"{JOB}/runs", "/v1/alerts")]
    seen = str([answers, world.web.tried, caplog.text, [vars(each) for each in caplog.records]])
    assert all(each in seen for each in ("/v1/pings/[secret]/start", "ZeroDivision", "ping.taken"))
    assert path[-32:] not in seen and new[-32:] not in seen


def test_the_stack_has_no_access_log_or_trace_that_would_hold_the_path():
    assert any("{secret}" in event["Path"] for _, event in template().events("HttpApi"))
    text = (ROOT / "template.yaml").read_text()
    assert not [each for each in ("AccessLog", "Tracing", "LOG_EVENT") if each in text]


def test_each_operation_of_openapi_has_a_name_of_its_own():
    paths = document(wiring.routes())["paths"]
    names = [each["operationId"] for path in paths.values() for each in path.values()]
    assert len(names) == len(set(names))
    operations = paths["/v1/pings/{secret}"]
    assert [method for method, each in operations.items() if "requestBody" in each] == ["post"]
