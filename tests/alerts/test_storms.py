"""Storms and broken channels, in fake time, with the template's concurrency."""

import json
import re

import pytest

from dibs.model.problems import StoreUnreachable
from dibs.system import web
from dibs.system.web import Answer
from tests.support.lambdas import TABLE_CALL, Lambdas
from tests.support.pager import channel
from tests.support.world import WRITES, template

SLACK = {"type": "slack", "url": "https://slack.test/"}
PAGERDUTY = {"type": "pagerduty", "routing_key": "k" * 32, "url": "https://pagerduty.test/"}


@pytest.fixture
def world(quick):
    return quick


@pytest.fixture
def lambdas(world):
    return Lambdas(world)


class Destination:
    """It takes a message every `spacing` seconds, and answers 429 to the rest."""

    def __init__(self, world, host, spacing=0):
        self.clock, self.began, self.spacing = world.clock, world.clock.now(), spacing
        self.times, self.texts, self.tries, self.refusal = [], [], [], None
        world.web.answers[host] = self

    @property
    def now(self):
        return (self.clock.now() - self.began).total_seconds()

    def __call__(self, sent):
        self.tries.append(self.now)
        if self.refusal:
            return self.refusal
        if self.times and self.now - self.times[-1] < self.spacing:
            return Answer(429, {"retry-after": "1"}, b"")
        self.times.append(self.now)
        self.texts.append(json.dumps(sent.json))
        return self.clock.sleep(0.1) and 200

    def time_of(self, key):
        return next(at for at, text in zip(self.times, self.texts, strict=True) if key in text)

    @property
    def counts(self):
        """How many alerts each message names or counts."""
        return [int(n[1]) if (n := re.search(r"(\d+) alerts:", t)) else 1 for t in self.texts]


@pytest.fixture
def slack(world):
    world.configure(channels={"slack": SLACK})
    return Destination(world, "slack", spacing=1)


def storm(pager, lambdas, size, severities=("P2",), seconds=0):
    for number in range(size):
        pager.fire(f"storm/{number}", severities[number % len(severities)])
        lambdas.run_for(seconds / size)


def test_a_lone_alert_goes_at_once(pager, lambdas, slack):
    pager.fire()
    lambdas.run_for(0.5)
    assert slack.counts == [1]


def test_a_digest_tells_of_each_key_in_order_and_of_the_most_severe_key_first(
    world, pager, lambdas, slack
):
    pager.fire("first")
    lambdas.run_for(0.5)
    pager.fire("minor", "P3")
    for step in (lambda: pager.fire("db", "P3"), pager.resolve, pager.fire):
        lambdas.run_for(0.1)
        step()
    lambdas.run_for(5)
    lines = re.findall(r"\[(\w+)\] .* \((\w+)\)", world.web.at("slack")[-1].json["text"])
    assert lines == [("P3", "db"), ("resolved", "db"), ("P2", "db"), ("P3", "minor")]


@pytest.mark.parametrize(
    ("severities", "seconds"),
    [
        pytest.param(["P2"], 0, marks=pytest.mark.slow),
        (["P1"], 0),
        pytest.param(["P3", "P2", "P1"], 6, marks=pytest.mark.slow),
    ],
)
def test_300_alerts_are_at_most_six_messages_within_30_s(
    pager, lambdas, slack, severities, seconds
):
    storm(pager, lambdas, 300, severities, seconds)
    lambdas.run_for(40)
    assert sum(slack.counts) == 300
    assert len(slack.times) <= 6 and slack.times[-1] <= 30, slack.times


@pytest.mark.parametrize("delay", [0, 2.3])
@pytest.mark.slow
def test_a_p1_in_a_storm_has_a_message_of_its_own_within_5_s(pager, lambdas, slack, delay):
    storm(pager, lambdas, 300)
    lambdas.run_for(delay)
    pager.fire("checkout", "P1")
    lambdas.run_for(5)
    assert ["storm/" in text for text in slack.texts if "checkout" in text] == [False]


def test_p1s_that_keep_coming_do_not_starve_a_minor_alert(pager, lambdas, slack):
    for number in range(20):
        pager.fire(f"storm/{number}", "P1")
        lambdas.run_for(2)
        if number == 1:
            pager.fire("minor")
    assert any("minor" in text for text in slack.texts)


def test_each_p0_goes_by_itself_and_first(pager, lambdas, slack):
    storm(pager, lambdas, 20, ["P0", "P2"])
    lambdas.run_for(30)
    assert [n for n, t in zip(slack.counts, slack.texts, strict=True) if "[P0]" in t] == [1] * 10
    assert sum(slack.counts) == 20


@pytest.mark.parametrize("broken", [["a"], ["a", "b", "c"]])
@pytest.mark.parametrize("account", ["10", "100"])
@pytest.mark.slow
def test_channels_that_hang_with_1000_keys_open_delay_no_other(world, pager, broken, account):
    lambdas = Lambdas(world, {"LambdaConcurrency": account})

    def hang(_sent):
        world.clock.sleep(web.DEADLINE)
        raise TimeoutError

    healthy = {"pagerduty": PAGERDUTY, "ops": channel("ops", match=["late/*"])}
    world.configure(channels={name: channel(name) for name in broken} | healthy)
    world.web.answers.update(dict.fromkeys(broken, hang))
    pagerduty, ops = Destination(world, "pagerduty"), Destination(world, "ops")
    storm(pager, lambdas, 1000)
    for number in range(3):
        raised_at = ops.now
        pager.fire(f"late/page{number}", "P1")
        pager.fire(f"late/minor{number}", "P3")
        lambdas.run_for(8)
        assert pagerduty.time_of(f"late/page{number}") - raised_at <= 2
        if account != "10":
            assert ops.time_of(f"late/minor{number}") - raised_at <= 2
    if account == "10":  # There, a minor alert waits its turn behind the storm.
        lambdas.run_for(50)
        assert ops.time_of(f"late/minor{number}") - raised_at <= 60


@pytest.mark.parametrize("entry", [channel("ops"), PAGERDUTY | {"min_severity": "P3"}])
def test_a_429_pauses_the_channel_which_resumes_with_each_key_most_severe_first(
    world, pager, lambdas, entry
):
    world.configure(channels={"ops": entry | {"url": "https://ops.test/"}})
    ops = Destination(world, "ops")
    ops.refusal = Answer(429, {"retry-after": "20"}, b"")
    pager.fire("first", "P3")
    lambdas.run_for(1)
    storm(pager, lambdas, 40, ["P3", "P2", "P1", "P0"])
    ops.refusal = None
    lambdas.run_for(18)
    assert len(ops.tries) == 1
    lambdas.run_for(6)
    severities = [re.search(r'["\[](P\d)["\]]', text)[1] for text in ops.texts]
    assert severities == ["P0"] * 10 + ["P1"] * 10 + ["P2"] * 10 + ["P3"] * 11


@pytest.mark.parametrize("mended", ["ops", "replacement"])
def test_what_the_only_channel_refused_for_30_s_is_still_sent(world, pager, lambdas, mended):
    world.web.answers["ops"] = 404
    pager.fire(severity="P0")
    lambdas.run_for(30)
    [report] = world.aws.clients["sns"].published
    assert "cannot deliver alerts to the channel ops" in report["Subject"]
    world.configure(channels={mended: channel(mended)})
    world.web.answers[mended] = 200
    lambdas.run_for(20)
    assert pager.told(mended) == ["P0"]
    assert world.aws.clients["sns"].published[-1]["Subject"].startswith("[resolved]")


def test_an_alert_that_a_channel_chokes_on_does_not_keep_the_others_from_it(world, pager):
    world.web.answers["ops"] = lambda sent: 500 if sent.data["key"] == "poison" else 200
    pager.fire("poison", "P1")
    world.run_for("1m", step=1)
    pager.fire("peer", "P1")
    pager.fire("minor")
    world.run_for("3m", step=1)
    assert (pager.told(key="peer"), pager.told(key="minor")) == (["P1"], ["P2"])
    del world.web.answers["ops"]
    world.run_for("5m")
    assert pager.told(key="poison") == ["P1"]


def test_while_the_table_takes_no_writes_no_chain_of_messages_grows(world, pager, lambdas):
    def refuse_writes(operation, *arguments):
        if operation in WRITES:
            raise StoreUnreachable("The table takes no writes")
        return working(operation, *arguments)

    working = world.tap.around
    pager.fire(severity="P1")
    pager.fire("flaps")
    lambdas.run_for(1)
    world.tap.around, sweep, world.sweep = refuse_writes, world.sweep, lambda: None
    pager.resolve()
    pager.resolve("flaps")
    lambdas.run_for(5)
    pager.fire("flaps")
    lambdas.run_for(600)
    assert [each.data["key"] for each in world.web.at("ops")] == ["db", "flaps", "flaps"]
    world.tap.around, world.sweep = working, sweep
    lambdas.run_for(120)
    assert 2 <= lambdas.deepest <= 4  # Lambda stops a chain at about 16.
    assert (pager.told(), pager.told(key="flaps")[-1]) == (["P1", "resolved"], "P2")


@pytest.mark.slow
def test_the_sweep_after_1000_keys_fits_its_timeout_even_one_call_at_a_time(world, pager):
    for number in range(1000):
        pager.fire(f"storm/{number}")
    world.tap.stream.clear()  # The worst case: the sweep must queue each one.
    world.advance("61s")
    world.tap.calls.clear()
    assert world.sweep() >= 1000
    timeout = template().document["Resources"]["Sweep"]["Properties"]["Timeout"]
    assert (world.tap.calls.total() + len(world.queues.messages)) * TABLE_CALL < timeout
    assert world.sweep() == 0
