"""Joins the parts. Uses are imported late, so that each function loads only what it runs."""

import os
from datetime import timedelta
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

from dibs.aws import Aws
from dibs.claims.dynamodb import DynamoDB
from dibs.claims.table import Table
from dibs.clock import Clock
from dibs.config.schema import Config
from dibs.model.codec import decode
from dibs.model.effects import Lane
from dibs.outbox.queues import Queues
from dibs.services import MailReceiving, Services
from dibs.settings import Settings

if TYPE_CHECKING:
    from dibs.http.routing import Route
    from dibs.outbox.use import Use

_USES = (
    "keys.revocation",
    "publishes.workers",
    "publishes.polling",
    "alerts.workers",
    "alerts.watchdog",
    "jobs.workers",
    "checks.workers",
)
_ROUTES = (
    "page",
    "http.health",
    "keys.routes",
    "publishes.routes",
    "alerts.routes",
    "alerts.probe",
    "jobs.routes",
    "workspaces.routes",
    "inboxes.routes",
    "checks.routes",
)


@cache
def services() -> Services:
    """Built from the environment that template.yaml gives each function."""
    env, clock = os.environ, Clock()
    aws = Aws(endpoint=env.get("DIBS_AWS_ENDPOINT") or None)
    return Services(
        table=Table(DynamoDB(aws, env["DIBS_TABLE"]), clock, int(env["DIBS_INDEX_SHARDS"])),
        outbox=Queues(aws, {lane: env[f"DIBS_{lane.name}_QUEUE"] for lane in Lane}),
        settings=Settings(
            aws,
            clock,
            env["DIBS_SETTINGS_PATH"],
            timedelta(seconds=float(env["DIBS_SETTINGS_MAX_AGE"])),
            lambda: decode(env.get("DIBS_DEFAULT_CONFIG", "{}"), Config),
        ),
        clock=clock,
        aws=aws,
        url=env.get("DIBS_PUBLIC_URL", ""),
        mail=MailReceiving(
            *(env.get(f"DIBS_MAIL_{n}", "") for n in ("DOMAIN", "BUCKET", "RULE_SET"))
        ),
        longest_wait=float(env["DIBS_LONGEST_WAIT"]),
    )


@cache
def uses() -> "tuple[Use, ...]":
    return tuple(import_module(f"dibs.{module}").USE for module in _USES)


@cache
def routes() -> "tuple[Route, ...]":
    from dibs.http.openapi import openapi_route

    declared = (route for module in _ROUTES for route in import_module(f"dibs.{module}").ROUTES)
    return (*declared, openapi_route(routes))
