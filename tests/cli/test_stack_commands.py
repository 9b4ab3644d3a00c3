"""`dibs init` and `dibs config push`, on a stack in moto."""

import json

import boto3
import pytest
from botocore.client import BaseClient
from moto import mock_aws

from dibs.cli import main
from dibs.features.alerts.delivery.rows import DeliveryRow
from dibs.features.alerts.delivery.state import DeliveryState
from dibs.runtime.keys.signed import read_grant
from dibs.runtime.settings import Settings
from dibs.system.aws import Aws
from dibs.system.clock import Clock
from dibs.tools.local.dev_process import as_toml
from dibs.tools.local.resources import create_resources
from dibs.tools.local.template import Template
from dibs.tools.operate.stack import Stack
from tests.support.world import SECRET


@pytest.fixture
def answers():
    return {"GetAccountSettings": {"AccountLimit": {"UnreservedConcurrentExecutions": 10}}}


@pytest.fixture
def deploy(monkeypatch, answers):
    """Makes the table and the topic. It answers for CloudFormation, as plain moto cannot."""
    call = BaseClient._make_api_call

    def deploy(**parameters):
        template = Template(parameters)
        create_resources(template, Aws(), kinds=["AWS::DynamoDB::Table", "AWS::SNS::Topic"])
        template.values["Logs"] = "/dibs/logs"
        outputs = [
            {"OutputKey": name, "OutputValue": template.resolve(output["Value"])}
            for name, output in template.document["Outputs"].items()
            if "Condition" not in output
        ]
        shards = {"ParameterKey": "IndexShards", "ParameterValue": "4"}
        table = {"LogicalResourceId": "Table", "PhysicalResourceId": template.values["Table"]}
        answers["DescribeStacks"] = {"Stacks": [{"Parameters": [shards], "Outputs": outputs}]}
        answers["ListStackResources"] = {"StackResourceSummaries": [table]}
        return Stack("dibs", None, None)

    def answer(client, operation, request):
        return answers.get(operation) or call(client, operation, request)

    monkeypatch.setattr(BaseClient, "_make_api_call", answer)
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    with mock_aws():
        yield deploy


@pytest.fixture
def push(tmp_path):
    def push(config):
        (tmp_path / "dibs.toml").write_text(as_toml(config))
        return main(["config", "push", str(tmp_path / "dibs.toml")])

    return push


def test_init_names_the_key_as_asked_or_else_for_the_aws_identity(deploy, capsys):
    stack = deploy()
    for words, name in (["--name", "lead"], "lead"), ([], stack.operator.name):
        assert main(["init", "--json", *words]) == 0
        key = json.loads(capsys.readouterr().out)["key"]
        assert read_grant(stack.settings, key, stack.clock.now()).name == name


def test_the_first_init_needs_no_read_of_what_it_wrote(deploy, monkeypatch, capsys):
    deploy()
    monkeypatch.setattr(Settings, "_read", lambda *_: {})
    assert main(["init"]) == 0
    assert "DIBS_API_KEY=dibs_" in capsys.readouterr().out


def test_a_second_init_waits_for_the_signing_key_of_the_first(deploy, monkeypatch):
    stack = deploy()
    stack.create_admin_key()
    first, read, misses = stack.settings.keyring, Settings._read, [{}] * 3
    monkeypatch.setattr(Settings, "_read", lambda *args: misses.pop() if misses else read(*args))
    monkeypatch.setattr(Clock, "sleep", lambda *_: None)
    assert main(["init"]) == 0
    assert stack.settings.keyring == first


def test_init_says_so_until_someone_hears_the_alarms(deploy, capsys):
    topic = deploy().outputs["Topic"]
    assert main(["init"]) == 0
    assert f"aws sns subscribe --topic-arn {topic}" in capsys.readouterr().err
    queue = "arn:aws:sqs:us-east-1:123456789012:ops"
    boto3.client("sns").subscribe(TopicArn=topic, Protocol="sqs", Endpoint=queue)
    assert main(["init"]) == 0
    assert topic not in capsys.readouterr().err


@pytest.mark.parametrize(
    ("account", "advice"), [(10, None), (99, None), (400, "=100,"), (1000, "=1000,")]
)
def test_init_recommends_the_concurrency_that_the_account_has(
    deploy, capsys, answers, account, advice
):
    deploy()
    answers["GetAccountSettings"] = {"AccountLimit": {"UnreservedConcurrentExecutions": account}}
    assert main(["init"]) == 0
    said = capsys.readouterr().err
    assert f"LambdaConcurrency{advice}" in said if advice else "LambdaConcurrency" not in said


def test_init_prints_the_custom_domain(deploy, capsys):
    deploy(PublicUrl="https://dibs.example.com")
    assert main(["init"]) == 0
    assert "DIBS_URL=https://dibs.example.com " in capsys.readouterr().out


def test_a_push_names_each_private_address_and_stores_nothing(deploy, push, capsys):
    stack = deploy()
    hosts = "127.0.0.1 127.1 10.0.0.5 169.254.7.7 100.64.0.1 [::1] [fe80::1] [::ffff:10.0.0.5] "
    hosts += "localhost ci CI.Internal. ci.ns.svc ci.cluster.local ci.lan ci.home.arpa"
    channels = {
        f"c{number}": {"type": "slack", "url": f"https://{host}/token"}
        for number, host in enumerate(hosts.split())
    }
    login = {"token_url": "https://login.corp/", "client_id": "id", "client_secret": "secret"}
    imap = {"type": "imap", "host": "mail.corp", "user": "u", "address": "u@example.com"}
    config = {
        "channels": channels,
        "orchestrator": {"type": "webhook", "url": "http://localhost:1/token", "secret": SECRET},
        "inboxes": {"qa": imap | {"oauth2": login}},
    }
    assert push(config) == 1
    said = capsys.readouterr().err
    places = ["orchestrator.url", "inboxes.qa.host", "inboxes.qa.oauth2.token_url"]
    assert [p for p in [*places, *(f"channels.{c}.url" for c in channels)] if p not in said] == []
    assert "/token" not in said and stack.settings.config.channels == {}


@pytest.mark.parametrize("host", ["internal.example.com", "8.8.8.8", "[2606:4700::1]"])
def test_a_push_takes_a_public_address(deploy, push, host):
    stack = deploy()
    assert push({"watchdog": {"url": f"https://{host}/"}}) == 0
    assert stack.settings.config.watchdog


def test_a_push_finds_open_incidents_in_the_stacks_table(deploy, push, capsys):
    stack = deploy()
    assert push({"channels": {"pager": {"type": "pagerduty", "routing_key": "k" * 32}}}) == 0
    stack.table.put(DeliveryRow.named("pager", "db/down", state=DeliveryState(incidents=[""])))
    assert push({"watchdog": {"url": "https://example.com/"}}) == 1
    assert "pager: db/down" in capsys.readouterr().err and stack.settings.config.channels


def test_a_stack_in_an_emulator_takes_loopback(deploy, push, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL_CLOUDFORMATION", "http://127.0.0.1:1")
    stack = deploy()
    assert push({"watchdog": {"url": "http://127.0.0.1:1/"}}) == 0
    assert stack.settings.config.watchdog
