"""The OpenAPI file against the service that it describes."""

import os
import re
from urllib.parse import unquote

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from dibs import wiring
from dibs.features.meta.openapi import document
from dibs.model.codec import plain
from dibs.runtime.keys.signed import issue_token
from dibs.system import web
from dibs.tools.local.server import Outgoing, serving
from tests.support.memory import MemoryTable
from tests.support.world import World

SCHEMA = schemathesis.openapi.from_dict(plain(document(wiring.routes())))
EXAMPLES = int(os.environ.get("OPENAPI_EXAMPLES", 10))
CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]
# A made-up header may have one of these names. The request would then never reach the API.
FRAMING = {"content-length", "transfer-encoding"}
OPERATIONS = {each.ok().label: each.ok() for each in SCHEMA.get_all_operations()}


@pytest.fixture(scope="module")
def served(running):
    """One world for all operations, so that later ones read what earlier ones wrote."""
    world = World(MemoryTable())
    inboxes = {"x": {"type": "ses", "domain": "inbox.test"}}
    world.configure(inboxes=inboxes, jobs={"declared": {"every": "1h"}})
    running.enter_context(pytest.MonkeyPatch.context()).setattr(web, "exchange", world.web.exchange)

    def answer(incoming):
        got = world.call(incoming.method, incoming.target, incoming.body, headers=incoming.headers)
        return Outgoing(got.status, got.text.encode(), got.headers)

    return world, running.enter_context(serving(answer))


def existing(world, path):
    """Parameters that name something real, which random ones never would."""
    if path.endswith("/ping-url"):
        return {"job": "declared"}
    if "{secret}" in path:
        secret = world.get("/v1/jobs/declared/ping-url")["path"].rpartition("/")[2]
        return {"secret": secret, **({"signal": "fail"} if "{signal}" in path else {})}
    if "{app}" in path:
        world.call("DELETE", "/v1/apps/x/freeze")
        made = world.post("/v1/apps/x/deployments", {"built_by": "caller"}).json
    elif "{job}" in path:
        world.call("DELETE", "/v1/jobs/x/pause")
        made = world.post("/v1/jobs/x/runs", {"every": 1}).json
    else:
        made = world.post("/v1/inboxes/x/leases").json
    known = made.get("id") or made.get("deployment_id") or made["run_id"]
    return {name: known if name == "id" else "x" for name in re.findall(r"\{(\w+)\}", path)}


def can_be_invalid(operation):
    takes_anything = operation.path.startswith("/v1/pings/")
    return (list(operation.iter_parameters()) or operation.body) and not takes_anything


CASES = [
    (label, mode)
    for label, operation in OPERATIONS.items()
    for mode in GenerationMode
    if mode is GenerationMode.POSITIVE or can_be_invalid(operation)
]


@pytest.mark.parametrize(("label", "mode"), CASES)
@pytest.mark.slow
def test_no_request_gets_a_5xx_or_an_answer_that_the_file_does_not_describe(served, label, mode):
    (world, url), operation = served, OPERATIONS[label]

    @settings(
        max_examples=EXAMPLES,
        derandomize=True,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(operation.as_strategy(generation_mode=mode), st.booleans())
    def check(case, aim_at_something_real):
        if aim_at_something_real:
            case.path_parameters = existing(world, operation.path)
        for name in list(case.headers or ()):
            if name.lower() in FRAMING:
                del case.headers[name]
        key = world.admin
        if label.endswith(("heartbeat", "finish")):
            attempt = unquote(case.formatted_path).rpartition("/")[0]
            key = issue_token(world.services.settings.keyring, attempt, world.clock.now())
        case.call_and_validate(
            base_url=url, headers={"Authorization": f"Bearer {key}"}, checks=CHECKS
        )

    check()
