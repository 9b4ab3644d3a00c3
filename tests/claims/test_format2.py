"""0.2.0 kept a doubt and a timeout only in the words of an error. They keep their meaning."""

import json
from datetime import datetime
from pathlib import Path

import pytest

from dibs import wiring
from dibs.runtime.outbox.deliver import read_effect
from tests.support.shop import Shop

# Written by 0.2.0. Each app's `last` has a twin in its history, and each is named for its ending.
SAMPLES = json.loads(Path(__file__).with_name("doubts.json").read_text())
MEANINGS = {
    "failed": (None, False),
    "exited-0": ("exited_0_when_stopped", False),
    "silent": ("went_silent", False),
    "timed-out": (None, True),
    "timed-out-silent": ("went_silent", True),
}


@pytest.mark.parametrize("app", MEANINGS)
def test_rows_keep_their_meaning_as_they_are_and_once_rewritten(quick, app):
    quick.clock.time, shop = datetime.fromisoformat(SAMPLES["time"]), Shop(quick, app)
    for item in SAMPLES["rows"]:
        quick.tap.store.put(item, None)
    for _ in range(3):
        oldest = quick.get(f"{shop.path}/deployments")["items"][-2:]
        assert [(each["doubt"], each["ended_by_timeout"]) for each in oldest] == [MEANINGS[app]] * 2
        shop.ship()


def test_queued_messages_keep_their_meaning():
    assert {each["type"] for each in SAMPLES["messages"]} == {"DeploymentEvent", "StopBuild"}
    for message in SAMPLES["messages"]:
        deployment = read_effect(wiring.features(), json.dumps(message))[1].deployment
        assert (deployment.doubt, deployment.ended_by_timeout) == MEANINGS[deployment.app]
