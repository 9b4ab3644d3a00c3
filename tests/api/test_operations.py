"""Rotating the signing key, and what the logs hold."""

import json
import logging

from dibs.features.keys import signing
from dibs.model.events import DIBS
from dibs.system.telemetry import logger
from tests.support.pager import Pager
from tests.support.shop import Shop
from tests.support.world import SECRET


def test_the_signing_key_rotates_with_no_request_refused(quick):
    shop, operator, other = Shop(quick), quick.replica().settings, quick.replica()
    running, old_key = shop.claim(), quick.admin
    signing.rotate(operator, DIBS, quick.clock.now())
    assert signing.retire(operator, DIBS, quick.clock.now()) == []
    for _ in range(8):
        new_key = quick.key("admin")
        assert [quick.get("/v1/apps", key=key, on=other).status for key in (old_key, new_key)] == [
            200,
            200,
        ]
        quick.advance("25s")
    assert shop.finish(running).status == 200
    assert len(signing.retire(operator, DIBS, quick.clock.now())) == 1
    quick.advance("1m")
    assert [quick.get("/v1/apps", key=key).status for key in (old_key, new_key)] == [401, 200]


def test_logs_are_structured_and_counted_and_hold_no_secret(quick, caplog):
    shop = Shop(quick)
    quick.web.answers["ops"] = 500
    with caplog.at_level(logging.INFO):
        shop.publish()
        shop.publish()
        Pager(quick).fire()
        quick.settle()
        made = quick.post("/v1/keys", {"scopes": ["read"]})
        quick.tap.down = True
        shop.finish(shop.starts[0])
    text = [logger.registered_formatter.format(each) for each in caplog.records]
    lines = [json.loads(each) for each in text]
    assert all(line["correlation_id"] for line in lines)
    counted = {line["message"] for line in lines if "times" in line}
    assert counted >= {
        "publish.started",
        "publish.joined",
        "alert.first",
        "effect.retried",
        "api.store_unreachable",
    }
    for secret in (quick.admin, made["key"], shop.starts[0]["token"], SECRET, "ops.test"):
        assert secret not in "".join(text)
