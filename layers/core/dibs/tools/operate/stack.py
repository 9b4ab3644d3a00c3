"""A deployed stack, found by its name."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import cached_property
from urllib.parse import urlsplit

import boto3
from botocore.exceptions import BotoCoreError, ClientError

from dibs.config.hosts import is_private
from dibs.config.inboxes import SesInbox
from dibs.config.publishes import CodeBuildOrchestrator
from dibs.config.schema import Config
from dibs.features.alerts.delivery.removals import dropped_channels, left_open
from dibs.features.keys import creation, signing
from dibs.model.codec import convert, plain
from dibs.model.events import Actor, Kind
from dibs.model.fields import clip
from dibs.model.keys import KeyRequest, NewKey, Scope
from dibs.model.problems import StoreUnreachable
from dibs.runtime.keys.grants import Grant
from dibs.runtime.settings import Settings
from dibs.store.dynamodb import DynamoDB
from dibs.store.table import Table
from dibs.system.aws import Aws, is_denial
from dibs.system.clock import Clock
from dibs.system.topics import audience_of
from dibs.tools.operate.reach import private_places


class StackError(Exception):
    pass


class Stack:
    def __init__(self, name: str, region: str | None, profile: str | None) -> None:
        self.name, self.clock = name, Clock()
        session = boto3.Session(region_name=region, profile_name=profile)
        # With the SDK's own timeouts, which suit a laptop better than those of the functions.
        self.aws = Aws(lambda service, _region, **_settings: session.client(service))
        found = self.aws.client("cloudformation").describe_stacks(StackName=name)["Stacks"][0]
        self.parameters = {
            p["ParameterKey"]: p["ParameterValue"] for p in found.get("Parameters", [])
        }
        self.outputs = {each["OutputKey"]: each["OutputValue"] for each in found.get("Outputs", [])}
        if not self.outputs.keys() >= {"Url", "SettingsPath"}:
            raise StackError(
                f"The stack {name} is not Dibs, or is not deployed yet. Check --stack."
            )
        self.settings = Settings(self.aws, self.clock, self.outputs["SettingsPath"], timedelta(0))

    @cached_property
    def resources(self) -> dict[str, str]:
        """What each resource of template.yaml is called in the account."""
        listing = self.aws.client("cloudformation").get_paginator("list_stack_resources")
        found = listing.paginate(StackName=self.name).search("StackResourceSummaries[]")
        return {each["LogicalResourceId"]: each["PhysicalResourceId"] for each in found}

    @property
    def is_emulated(self) -> bool:
        endpoint = self.aws.client("cloudformation").meta.endpoint_url
        return is_private(urlsplit(endpoint).hostname)

    @cached_property
    def operator(self) -> Actor:
        """Whoever these AWS credentials belong to. Asking that needs no permission."""
        arn = self.aws.client("sts").get_caller_identity()["Arn"]
        return Actor(clip(arn.rpartition(":")[2].split("/", 1)[-1], 90) + " (AWS)")

    @cached_property
    def table(self) -> Table:
        store = DynamoDB(self.aws, self.resources["Table"])
        return Table(store, self.clock, int(self.parameters["IndexShards"]))

    def create_admin_key(self, name: str | None = None) -> NewKey:
        table, now = self.table, self.clock.now()
        keyring, operator = signing.ensure_keyring(self.settings, now), self.operator.name
        request = convert({"scopes": [Scope.ADMIN], "name": name or operator}, KeyRequest)
        return creation.create(table, keyring, request, Grant(name=operator), now)

    def push(self, config: Config, *, leave_open: bool = False) -> None:
        """Refuses a configuration that needs a part or a network which the stack lacks."""
        if "Format" not in self.outputs:
            raise StackError(
                f"Nothing was pushed. {self.name} runs a version of Dibs that could not read this "
                "configuration. Upgrade the stack first, or push with that version's `dibs`."
            )
        if not self.is_emulated and (places := ", ".join(private_places(config))):
            raise StackError(
                f"Nothing was pushed. {self.name} runs outside your network, and cannot reach the "
                f"private or local address in {places}. Use one that the internet can reach."
            )
        needed = [
            ("MailDomain", inbox.address_for("").rpartition("@")[2])
            for inbox in config.inboxes.values()
            if isinstance(inbox, SesInbox)
        ]
        if isinstance(config.orchestrator, CodeBuildOrchestrator):
            needed.append(("CodeBuildProject", config.orchestrator.project))
        for parameter, value in needed:
            if self.parameters[parameter] != value:
                raise StackError(
                    f"This configuration needs a stack with {parameter}={value}, and {self.name} "
                    f"has {self.parameters[parameter]}. Set it with `sam deploy --guided` first."
                )
        for name, check in config.checks.items():
            if check.inbox not in config.inboxes and self.parameters["MailDomain"] == "none":
                raise StackError(f"The check {name} has no inbox. Add [inboxes.{check.inbox}].")
        if not leave_open:
            self._check_removals(config)
        event = self.operator.event("config.push", Kind.CONFIG, self.name, self.clock.now())
        event.detail = f"It sets {', '.join(plain(config)) or 'nothing'}"
        self.settings.push_config(config, event)

    def _check_removals(self, config: Config) -> None:
        old = self.settings.config
        if not (dropped := ", ".join(dropped_channels(old, config))):
            return  # So that any other push needs no right to read the table.
        try:
            found = left_open(self.table, old, config, self.outputs["Topic"], self.clock.now())
        except (ClientError, StoreUnreachable) as error:
            cause = error if isinstance(error, ClientError) else error.__cause__
            advice = (
                "These AWS credentials need cloudformation:ListStackResources on the stack, and "
                "dynamodb:Query and dynamodb:BatchGetItem on its table and the table's indexes"
                if isinstance(cause, ClientError) and is_denial(cause)
                else f"{error}, so try again"
            )
            raise StackError(
                f"Nothing was pushed, because the open incidents of {dropped} could not be read. "
                f"{advice}. --leave-open skips this check."
            ) from None
        if found:
            lines = [
                "Nothing was pushed. A channel that this removes would never hear that these end:",
                *(f"{name}: {key}" for name, keys in found.items() for key in keys),
                "End each with `dibs resolve KEY`, and push again once the channel has been told. "
                "Or push with --leave-open, and close them there yourself.",
            ]
            raise StackError("\n".join(lines))

    def advice_on_alarms(self) -> str | None:
        audience = audience_of(self.aws, self.outputs["Topic"])
        if audience.is_heard is False:
            return f"Nobody hears the stack's alarms. {audience.advice}"
        return audience.advice

    def activate_mail(self) -> str | None:
        """Activate the stack's own rule set, unless that would displace another. Returns advice."""
        own = self.outputs.get("OwnRuleSet")
        if own is None:
            return None
        ses = self.aws.client("ses")
        active = ses.describe_active_receipt_rule_set().get("Metadata", {}).get("Name")
        if active is None:
            ses.set_active_receipt_rule_set(RuleSetName=own)
        elif active != own:
            return f"No mail will come while {active} is active. Deploy with MailRuleSet={active}."
        return None


@contextmanager
def operating(name: str, region: str | None, profile: str | None) -> Iterator[Stack]:
    try:
        yield Stack(name, region, profile)
    except (BotoCoreError, ClientError, StoreUnreachable) as error:
        if isinstance(error, StoreUnreachable) and not error.__cause__:
            raise StackError(f"{error}. Try again in a minute.") from None
        cause = str(error.__cause__ if isinstance(error, StoreUnreachable) else error).rstrip(".")
        raise StackError(
            f"{cause}. Check your AWS credentials, --region and --stack. "
            "This needs a deployed stack, which `dibs dev` is not."
        ) from None
