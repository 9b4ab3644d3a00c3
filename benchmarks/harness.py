"""What the benchmarks share."""

import json
import os
import statistics
import time
from contextlib import contextmanager

from dibs import wiring
from dibs.config.schema import Config
from dibs.features.keys.signing import ensure_keyring
from dibs.model.codec import convert
from dibs.model.keys import KeyRequest, Scope
from dibs.runtime.keys.signed import issue_key
from dibs.system.aws import Aws
from dibs.system.telemetry import logger
from dibs.tools.local.api import http_event
from dibs.tools.local.emulator import await_port, emulator, isolated_environment
from dibs.tools.local.resources import create_resources
from dibs.tools.local.server import Incoming
from dibs.tools.local.template import Template
from tests.support.world import hook


class Stack:
    """The template's stores on a new emulator, and this process set up as its functions are."""

    def __init__(self, endpoint, config):
        environment = isolated_environment(endpoint)
        os.environ.clear()
        os.environ.update(environment)
        await_port(endpoint)
        self.endpoint, self.template = endpoint, Template({"MailDomain": "inbox.test"})
        create_resources(self.template, Aws())
        os.environ.update(self.template.environment({}), DIBS_SETTINGS_MAX_AGE="3600")
        logger.registered_handler.setStream(open(os.devnull, "w"))  # noqa: SIM115
        wiring.services.cache_clear()
        self.services = services = wiring.services()
        services.settings.push_config(
            convert({"orchestrator": {"type": "webhook", **hook("builds")}, **config}, Config)
        )
        self.keyring = ensure_keyring(services.settings, services.clock.now())
        self.key = issue_key(
            self.keyring, KeyRequest(scopes=[Scope.ADMIN], name="admin"), services.clock.now()
        ).key

    def event(self, route, body=None, key=None, query="", **parameters):
        method, path = route.split()
        headers = {"authorization": f"Bearer {key or self.key}", "content-type": "application/json"}
        event = http_event(
            route, parameters, Incoming(method, path.format(**parameters) + query, headers, b"")
        )
        return event if body is None else {**event, "body": json.dumps(body)}

    def seed(self, rows):
        """Store rows in bulk, with no index entry."""
        client, items = self.services.aws.client("dynamodb"), []
        for row in rows:
            row.version, row.format = 1, row.current_format
            items.append({"PutRequest": {"Item": row.serialize()}})
        for start in range(0, len(items), 25):
            client.batch_write_item(
                RequestItems={os.environ["DIBS_TABLE"]: items[start : start + 25]}
            )


@contextmanager
def stack(**config):
    with emulator() as endpoint:
        yield Stack(endpoint, config)


def timed(work, clock=time.perf_counter):
    began = clock()
    work()
    return clock() - began


def median_ms(work, times=15, clock=time.perf_counter):
    work()
    return 1000 * statistics.median(timed(work, clock) for _ in range(times))


def verdict(measure, figure, target, detail=""):
    """Print one row, and return whether it meets its target."""
    met = figure <= target
    print(
        f"{measure:58}{figure:7.2f}  (at most {target:g}: {'met' if met else 'MISSED'})  {detail}",
        flush=True,
    )
    return met
