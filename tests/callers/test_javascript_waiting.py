"""How dibs.js paces itself, against a server whose answers are scripted."""

import json
import threading
import time
from urllib.parse import parse_qsl, urlsplit

import pytest

from dibs.tools.local.server import Outgoing, serving
from tests.support.node import node


def answer(status, content, **headers):
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return Outgoing(status, json.dumps(content).encode(), {"dibs-version": "1", **named})


def building(pause):
    return answer(200, {"id": "d", "status": "building", "version": 1}, dibs_poll_after=pause)


DONE = answer(200, {"id": "d", "status": "succeeded", "version": 2, "finished_at": "now"})
THROTTLED = answer(429, {"message": "Too Many Requests"})
LEASE = answer(201, {"id": "l"})
SILENCE = None
FOLLOW = """
const seen = [];
for await (const { status } of new Dibs().follow("shop", "d")) seen.push(status);
return seen;
"""


@pytest.fixture
def script(running):
    """Serves the answers in turn, and the last for ever."""

    class Script:
        def __init__(self, *answers):
            self.answers, self.requests, self.times = list(answers), [], []
            self.url = running.enter_context(serving(self))

        def __call__(self, incoming):
            self.requests.append(incoming)
            self.times.append(time.monotonic())
            turn = self.answers.pop(0) if self.answers[1:] else self.answers[0]
            if turn is SILENCE:
                over.wait()
            return turn or DONE

        @property
        def queries(self):
            return [dict(parse_qsl(urlsplit(each.target).query)) for each in self.requests]

    over = threading.Event()
    yield Script
    over.set()


def test_it_polls_no_sooner_than_the_server_says_and_holds_no_request(script):
    server = script(building(0), building(0.8), DONE)
    assert node(FOLLOW, server.url) == ["building", "succeeded"]
    assert [list(query) for query in server.queries] == [["waited"]] * 3
    assert float(server.queries[2]["waited"]) >= 0.8


def test_a_post_that_a_proxy_answers_is_resent_as_the_same_request(script):
    server = script(Outgoing(200, b'{"login": "required"}'), answer(202, {"outcome": "accepted"}))
    send = """
    const send = (headers) => new Dibs().request("/v1/alerts", { method: "post", headers });
    return [await send(), await send(), await send({ "Idempotency-Key": "mine" })];
    """
    assert node(send, server.url) == [{"outcome": "accepted"}] * 3
    first, resent, other, own = (each.headers["idempotency-key"] for each in server.requests)
    assert first == resent != other and own == "mine"


def test_it_backs_off_further_each_time_and_obeys_retry_after(script):
    server = script(answer(429, {}, retry_after=1), answer(503, {}), DONE)
    assert node(FOLLOW, server.url) == ["succeeded"]
    first, second, third = server.times
    assert second - first >= 1 and third - second >= 0.49


@pytest.mark.parametrize(("status", "outcome"), [(429, None), (502, "unreachable")])
def test_minutes_of_throttling_do_not_end_a_wait_as_an_outage_does(script, status, outcome):
    server = script(*[answer(status, {})] * 40, DONE)
    skip_pauses = """
    let time = 0;
    const [later, requestTimeout] = [setTimeout, 15_000];
    performance.now = () => time;
    globalThis.setTimeout = (resume, ms, ...rest) => {
      // Node's own fetch sets timers too, and those must stay real.
      const isOurs = new Error().stack.split("\\n")[2].includes("dibs-time.js");
      if (!isOurs || ms === requestTimeout) return later(resume, ms, ...rest);
      return later(() => resume(void (time += ms)));
    };
    """
    follow = 'return (await failure(new Dibs().follow("shop", "d").next()))?.code ?? null;'
    assert node(skip_pauses + follow, server.url) == outcome


def test_a_request_with_no_answer_is_sent_again_as_the_same_request(script):
    server = script(SILENCE, answer(201, {"id": "d"}), DONE)
    publish = 'return new Dibs({ requestTimeout: 1000 }).publish("shop");'
    result = node(publish, server.url)
    assert (result["state"], result["joined"]) == ("succeeded", False)
    first, second = (each.headers["idempotency-key"] for each in server.requests[:2])
    assert first == second


def test_a_key_function_that_hangs_is_given_up_on(script):
    body = """
    const dibs = new Dibs({ key: () => new Promise(() => {}), requestTimeout: 50 });
    return failure(dibs.request("/v1/apps", { patience: 0 }));
    """
    assert node(body, script(DONE).url)["code"] == "no_key"


@pytest.mark.parametrize("stall", [SILENCE, building(3600), answer(429, {}, retry_after=3600)])
def test_a_signal_stops_a_wait_wherever_it_is(script, stall):
    body = """
    const signal = AbortSignal.timeout(300);
    return failure(new Dibs({ requestTimeout: 3600000 }).publish("shop", {}, { signal }));
    """
    assert node(body, script(answer(201, {"id": "d"}), stall).url)["name"] == "TimeoutError"


def test_only_the_last_request_of_a_wait_asks_for_the_diagnosis(script):
    miss = {"code": "no_matching_message", "detail": "Not yet."}
    pending = answer(404, miss, dibs_poll_after=3600)
    server = script(LEASE, THROTTLED, pending, answer(404, {**miss, "detail": "The reason."}))
    body = 'return failure((await new Dibs().lease()).wait({ subject: "a&b=c", timeout: 1500 }));'
    assert node(body, server.url)["message"] == "The reason."
    assert ["waited" in query for query in server.queries[1:]] == [True, True, False]
    assert server.queries[-1] == {"subject": "a&b=c"}


def test_an_unfinished_build_is_never_given_as_the_result(script):
    server = script(answer(201, {"id": "d"}), answer(200, {"status": "building", "version": 1}))
    assert node('return failure(new Dibs().publish("shop"));', server.url)["code"] == "unpaced"


@pytest.mark.parametrize(
    ("call", "url", "key", "advice"),
    [
        ("new Dibs()", "", "k", "Set DIBS_URL"),
        ("new Dibs()", "127.0.0.1:1", "k", "Set DIBS_URL"),
        ("new Dibs()", "http://127.0.0.1:1", "", "Set DIBS_API_KEY"),
        ('new Dibs().lease("a", { timeout: "1m" })', "http://127.0.0.1:1", "k", "milliseconds"),
    ],
)
def test_a_wrong_setting_is_explained(call, url, key, advice):
    assert advice in node(f"return failure((async () => {call})());", url, key)["message"]


MISUSES = {
    'lease.wait("Password reset")': "wait({ subject, from, after, timeout, signal })",
    "lease.wait(/Confirm/)": "wait({ subject,",
    "lease.wait({ subject: /Confirm/ })": "`subject` as a string",
    'lease.wait({ sender: "a" })': "no option `sender`",
    "lease.wait({ after: {} })": "`after` as a message",
    'lease.wait({ toString: "a" })': "no option `toString`",
    'dibs.lease({ duration: "1h" })': 'lease("default", { duration,',
    'dibs.lease("a", { duration: -1 })': "milliseconds",
    'dibs.lease("a", { signal: new AbortController() })': "AbortSignal",
    "dibs.publish()": "`app` as a string",
    'dibs.publish("shop", "v1")': "publish(app, { slug,",
    'dibs.publish("shop", { onUpdate() {} })': "no option `onUpdate`",
    'dibs.publish("shop", { sequence: NaN })': "whole number",
    'dibs.publish("shop", {}, () => {})': "publish(app, work, { onUpdate, signal })",
    'dibs.follow("shop", { id: "d" }).next()': "`id` as a string",
    'dibs.request("/v1/apps", { body: "{}" })': "`body` as an object",
    'dibs.request("v1/apps")': "starts with /",
    'new Dibs("dibs_key")': "new Dibs({ url, key, requestTimeout })",
    'new Dibs({ apiKey: "k" })': "no option `apiKey`",
    'new Dibs({ key: Promise.resolve("k") })': "`key` as a string",
    'describe("succeeded")': "describe(update)",
}


def test_a_wrong_argument_is_a_type_error_that_says_what_to_write(script):
    server = script(LEASE, DONE)
    calls = ", ".join(f"failure((async () => {call})())" for call in MISUSES)
    body = f"const dibs = new Dibs(), lease = await dibs.lease(); return Promise.all([{calls}]);"
    for (call, advice), error in zip(MISUSES.items(), node(body, server.url), strict=True):
        assert error and error["name"] == "TypeError" and advice in error["message"], (call, error)
    assert len(server.requests) == 1


@pytest.mark.parametrize(("duration", "sent"), [("90_000", 90), ('"30m"', "30m"), ("null", None)])
def test_a_duration_that_is_a_number_is_milliseconds(script, duration, sent):
    server = script(LEASE)
    node(f'return new Dibs().lease("a", {{ duration: {duration} }});', server.url)
    assert json.loads(server.requests[0].body).get("duration") == sent
