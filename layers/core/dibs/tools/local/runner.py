"""Starts everything that `dibs dev` runs, in this process, and stops it again."""

import json
import os
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError
from msgspec import Struct

from dibs import wiring
from dibs.config.schema import Config
from dibs.features.keys.signing import ensure_keyring
from dibs.model.keys import KeyRequest, Scope
from dibs.runtime.keys.signed import issue_key
from dibs.system.aws import Aws
from dibs.system.telemetry import logger
from dibs.tools.local import all_mail
from dibs.tools.local.api import Api
from dibs.tools.local.concurrency import with_concurrency_limits
from dibs.tools.local.emulator import StartupError, await_port, emulator, isolated_environment
from dibs.tools.local.receiver import Received, receiving
from dibs.tools.local.resources import create_resources
from dibs.tools.local.roles import Roles, enforce, with_roles
from dibs.tools.local.server import Incoming, Outgoing, serving
from dibs.tools.local.smtp import receiving_mail
from dibs.tools.local.sockets import Sockets
from dibs.tools.local.stand_in import StandInOrchestrator
from dibs.tools.local.template import Template
from dibs.tools.local.throttles import with_route_throttles
from dibs.tools.local.topic import printing_topic
from dibs.tools.local.triggers import Triggers

__all__ = ["Options", "Ready", "StartupError", "run_locally"]

Say = Callable[[str], None]

_PARAMETERS = {"MailDomain": "inbox.test"}


@dataclass(frozen=True, kw_only=True)
class Options:
    port: int
    smtp_port: int
    config: Config | None
    aws_endpoint: str | None
    tick: timedelta | None
    parameters: Mapping[str, str]
    concurrency: int


class Ready(Struct):
    url: str
    key: str
    smtp: str


@contextmanager
def run_locally(options: Options, say: Say) -> Iterator[Ready]:
    """It takes over this process's environment, as Lambda does."""
    handlers: dict[str, Any] = {}
    try:
        template = Template({**_PARAMETERS, **options.parameters})
        run = with_roles(lambda function, event: handlers[function](event, None))
        invoke = with_concurrency_limits(template, options.concurrency, run)
    except ValueError as error:
        raise StartupError(str(error)) from None
    logger.setLevel(os.environ.get("POWERTOOLS_LOG_LEVEL", "WARNING"))
    logger.registered_handler.setStream(sys.stderr)  # type: ignore[attr-defined]
    with ExitStack() as running:
        endpoint = options.aws_endpoint or running.enter_context(emulator())
        # What is still running when the emulator goes will fail, and that is no news.
        running.callback(logger.setLevel, "CRITICAL")
        environment = isolated_environment(endpoint)
        os.environ.clear()
        os.environ.update(environment)
        handlers.update({name: template.handler(name) for name, _ in template.functions()})
        throttled = with_route_throttles(template, invoke)
        api = Api(template, all_mail.with_all_mail(throttled), all_mail.router)
        sockets = Sockets(template, invoke)
        ready = threading.Event()

        def answer_when_ready(incoming: Incoming) -> Outgoing:
            ready.wait()  # Callers of an earlier run may be asking already.
            return sockets.answer(incoming) or api(incoming)

        with _listening_on(options.port, "--port"):
            url = running.enter_context(serving(answer_when_ready, options.port))
        if not options.aws_endpoint:
            await_port(endpoint)
        _provision(template, endpoint)
        enforce(Roles(template))
        os.environ.update(
            DIBS_PUBLIC_URL=url,
            DIBS_SOCKET_URL=url.replace("http", "ws", 1) + sockets.path,
            DIBS_SETTINGS_MAX_AGE="1",
            DIBS_MAIL_DOMAIN="*",
            DIBS_MAIL_RULE_SET="",
            DIBS_DEFAULT_CONFIG=json.dumps(_stand_ins(running, say)),
        )
        services = wiring.services()
        keyring = ensure_keyring(services.settings, services.clock.now())
        if options.config:
            services.settings.push_config(options.config)
        triggers = running.enter_context(Triggers(template, services.aws, invoke, options.tick))
        running.enter_context(printing_topic(services.aws, services.topic_arn, say))
        if options.aws_endpoint:
            running.callback(triggers.drain)
        with _listening_on(options.smtp_port, "--smtp-port"):
            smtp = running.enter_context(
                receiving_mail(template, services.aws, invoke, options.smtp_port)
            )
        key = issue_key(
            keyring, KeyRequest(scopes=[Scope.ADMIN], name="dibs dev"), services.clock.now()
        )
        ready.set()
        yield Ready(url, key.key, smtp)


def _provision(template: Template, endpoint: str) -> None:
    try:
        create_resources(template, Aws())
    except (BotoCoreError, ClientError, ValueError) as error:
        raise StartupError(f"The emulator at {endpoint} cannot be used: {error}") from None
    for _, function in template.functions():
        os.environ.update(template.environment(function))


def _stand_ins(running: ExitStack, say: Say) -> dict[str, Any]:
    """The configuration for whatever dibs.toml leaves out."""

    def print_alert(message: Received) -> None:
        alert = message.data
        say(f"{message.type} [{alert['severity']}] {alert['key']}: {alert['title']}")

    def webhook(handle: Callable[[Received], None]) -> dict[str, str]:
        return {"type": "webhook", **running.enter_context(receiving(handle))}

    return {
        "orchestrator": webhook(StandInOrchestrator(say)),
        "channels": {"console": webhook(print_alert)},
        "inboxes": {"default": {"type": "ses", "domain": _PARAMETERS["MailDomain"]}},
    }


@contextmanager
def _listening_on(port: int, option: str) -> Iterator[None]:
    try:
        yield
    except (OSError, OverflowError) as error:
        cause = getattr(error, "strerror", error)
        raise StartupError(
            f"Port {port} cannot be used ({cause}). Set another with {option}."
        ) from None
