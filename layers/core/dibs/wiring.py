"""Joins the parts. Features are imported late, so that each function loads only what it runs."""

import os
from datetime import timedelta
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

from dibs.config.schema import Config
from dibs.model.codec import decode
from dibs.model.effects import Lane
from dibs.runtime.outbox.queues import Queues
from dibs.runtime.services import MailReceiving, Services
from dibs.runtime.settings import Settings
from dibs.store.dynamodb import DynamoDB
from dibs.store.table import Table
from dibs.system.aws import Aws
from dibs.system.clock import Clock

if TYPE_CHECKING:
    from dibs.runtime.feature import Feature
    from dibs.runtime.http.routing import Route

_FEATURES = (
    "publishes alerts jobs locks inboxes checks workspaces subscribers keys trust events page "
    "verify"
)


@cache
def services() -> Services:
    """Built from the environment that template.yaml gives each function."""
    env, clock = os.environ, Clock()
    aws = Aws(endpoint=env.get("DIBS_AWS_ENDPOINT") or None)
    settings = Settings(
        aws,
        clock,
        env["DIBS_SETTINGS_PATH"],
        timedelta(seconds=float(env["DIBS_SETTINGS_MAX_AGE"])),
        lambda: decode(env.get("DIBS_DEFAULT_CONFIG", "{}"), Config),
    )
    store, shards = DynamoDB(aws, env["DIBS_TABLE"]), int(env["DIBS_INDEX_SHARDS"])
    return Services(
        table=Table(store, clock, shards, lambda: settings.config),
        outbox=Queues(aws, {lane: env[f"DIBS_{lane.name}_QUEUE"] for lane in Lane}),
        settings=settings,
        clock=clock,
        aws=aws,
        url=env.get("DIBS_PUBLIC_URL", ""),
        socket_url=env.get("DIBS_SOCKET_URL", ""),
        topic_arn=env["DIBS_TOPIC"],
        mail=MailReceiving(
            *(env.get(f"DIBS_MAIL_{n}", "") for n in ("DOMAIN", "BUCKET", "RULE_SET"))
        ),
        longest_wait=float(env["DIBS_LONGEST_WAIT"]),
        most_held=int(env["DIBS_MOST_HELD"]) if env["DIBS_MOST_HELD"] else None,
    )


@cache
def features() -> "tuple[Feature, ...]":
    modules = (import_module(f"dibs.features.{name}.feature") for name in _FEATURES.split())
    return tuple(module.FEATURE for module in modules)


@cache
def routes() -> "tuple[Route, ...]":
    from dibs.features.meta.routes import router_for

    return (*(route for feature in features() for route in feature.routes), *router_for(routes))
