"""Rows that a function of 0.1.0 wrote during the update to 0.2.0 may still be stored.

To make the sample, 0.1.0's own code changed rows of 2.json.
"""

import json
from pathlib import Path

import pytest

from tests.formats.test_formats import SAMPLES, is_within, requeue, restore_rows, restore_stores
from tests.support.codebuild import CodeBuild
from tests.support.pager import Pager
from tests.upgrade.calls import ok, path_of

BESIDE = json.loads((Path(__file__).parent / "under_way/beside-0.2.0.json").read_text())


@pytest.fixture
def mixed(quick):
    """The stores of 2.json with no silences, after 0.1.0's functions have written to them."""
    restore_stores(quick, SAMPLES[2])
    quick.aws.clients["codebuild"] = CodeBuild(quick.clock)
    for silence in quick.get("/v1/silences")["items"]:
        ok(quick.call("DELETE", f"/v1/silences/{silence['id']}"))
    restore_rows(quick, BESIDE)
    requeue(quick, BESIDE)
    return quick


def test_an_app_of_format_2_that_0_1_0_stamped_as_format_1_is_whole(mixed):
    path = "/v1/apps/shop/deployments"
    assert is_within(dict(SAMPLES[2]["answers"])[path], mixed.get(path).json)
    building = mixed.get("/v1/apps/shop")["building"]
    assert mixed.post(f"{path_of(building)}/cancel")["cancel_requested"]


@pytest.mark.parametrize(
    ("key", "told"),
    [
        ("soon/load", ["P1", "resolved"]),
        ("alertmanager/Load/2e074e869f5ade8a", ["resolved"]),
        ("cache", ["P2", "resolved"]),
        ("power", ["resolved"]),
    ],
    ids=["escalated", "repeated", "raised again", "resolved"],
)
def test_an_alert_of_format_2_that_0_1_0_changed_is_told_to_its_end(mixed, key, told):
    mixed.run_for("3m")
    assert mixed.get(f"/v1/alert?key={key}")["is_firing"] is (key != "power")
    Pager(mixed).resolve(key)
    mixed.run_for("3m")
    assert Pager(mixed).told(key=key) == told
