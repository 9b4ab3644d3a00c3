"""Rows on which 0.1.0 left takeover after takeover, each with the state that 0.1.0 read from it."""

import json
from pathlib import Path

import pytest

from dibs.model.codec import encode, narrowed
from dibs.model.publishes import Deployment
from tests.formats.test_formats import ROW_TYPES, is_within, kind_of

SAMPLES = json.loads(Path(__file__).with_name("takeovers.json").read_text())


@pytest.mark.parametrize("sample", SAMPLES.values(), ids=SAMPLES)
def test_a_chain_of_takeovers_reads_as_it_did_in_the_release(sample):
    item, expected = sample["row"], dict(sample["state"])
    holder = expected.pop("building" if kind_of(item) == "app" else "running")
    state = ROW_TYPES[kind_of(item)].from_raw_data(item).load()
    if kind_of(item) == "app":
        assert list(state.recent) == expected.pop("recent_ids")
        # As the API shows them, since storage leaves out the fields that have their default.
        state.live = state.live and narrowed(state.live, Deployment)
        for builds in (state.holders, state.ended):
            builds[:] = [narrowed(each, Deployment) for each in builds]
    else:
        assert sorted(state.setbacks) == expected.pop("alerting")
        expected["windows"] = {"next": expected.pop("next_window"), "recent": expected["windows"]}
    assert is_within(expected | {"holders": [holder]}, json.loads(encode(state)))
    assert state.expiries[holder["id"]].timestamp() == float(item["expires_at"]["N"])
