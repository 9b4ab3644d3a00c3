"""The real stack: built and deployed by SAM, into ministack with its roles enforced."""

import json
import os
import shutil
import subprocess
import sys
from datetime import UTC, datetime
from types import SimpleNamespace

import boto3
import httpx2
import pytest
import yaml

from dibs import Client
from dibs.model.keys import id_of
from dibs.tools.local.demo.scene import at_once
from dibs.tools.local.emulator import await_port, emulator
from dibs.tools.local.smtp import ses_event
from dibs.tools.local.template import Template
from dibs.tools.operate.stack import Stack
from scripts import built
from tests.support.issuer import issuing
from tests.support.live import ROOT, cli, eventually, needs, recording
from tests.support.mail import compose

pytestmark = pytest.mark.slow

PARAMETERS = {
    "Architecture": built.HOST_ARCHITECTURE,
    "MailDomain": "inbox.test",
    "CloudWatchAlarms": "*",
    "CodeBuildProject": "apps",
}
CONFIG = """
[orchestrator]
type = "webhook"
url = "${URL}"
secret = "${SECRET}"

[channels.ops]
type = "webhook"
url = "${URL}"
secret = "${SECRET}"

[channels.topic]
type = "sns"
topic_arn = "${TOPIC}"

[trust.ci]
issuer = "${ISSUER}"
claims = {repository_id = 123456}
scopes = ["read"]

[jobs.report]
every = "3650d"
url = "${URL}"
secret = "${SECRET}"
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    needs(str(built.TOOLS / "bin/sam"), "it with `make tools`")
    built.sam("validate", "--lint")
    built.build(folder := tmp_path_factory.mktemp("build"))
    return folder


def emulated(folder):
    # ministack has no receipt rules, so the tests do what the rule would.
    document = yaml.safe_load((folder / "template.yaml").read_text())
    del document["Resources"]["MailRule"], document["Resources"]["OwnRuleSet"]
    # Nor has it alarms on metric math. See test_alarms.py.
    for name, alarm in Template().resources("AWS::CloudWatch::Alarm"):
        if "Metrics" in alarm:
            del document["Resources"][name]
    # It checks GetParameters against `*`, whichever names are asked for. See test_template.py.
    for policy in ("ChecksKeys", "ReadsConfig", "ReadsCredentials", "KeepsRefreshTokens"):
        document["Resources"][policy]["Properties"]["PolicyDocument"]["Statement"][0][
            "Resource"
        ] = "*"
    # Its APIs are under a path of its own address, and not at AWS's host names.
    sockets = os.environ["AWS_ENDPOINT_URL"].replace("http", "ws", 1) + "/_aws/execute-api"
    variables = document["Globals"]["Function"]["Environment"]["Variables"]
    variables["DIBS_SOCKET_URL"] = {"Fn::Sub": sockets + "/${SocketApi}/watch"}
    text = json.dumps(document).replace('{"Ref": "OwnRuleSet"}', '"own-rules"')
    (folder / "emulated.yaml").write_text(text)
    return ["--template", folder / "emulated.yaml"]


def deploy(folder, **parameters):
    overrides = [f"{key}={value}" for key, value in parameters.items()]
    options = ["--no-confirm-changeset", "--no-fail-on-empty-changeset", "--parameter-overrides"]
    built.sam(
        "deploy", *emulated(folder), "--config-file", ROOT / "samconfig.toml", *options, *overrides
    )


def resources_of(name):
    return Stack(name, None, None).resources


def add_routes(aws, names):
    """ministack drops an HttpApi's routes, so they are added from the template."""
    gateway = aws.client("apigatewayv2")
    for function, event in Template(PARAMETERS).events("HttpApi"):
        arn = aws.client("lambda").get_function(FunctionName=names[function])["Configuration"][
            "FunctionArn"
        ]
        integration = gateway.create_integration(
            ApiId=names["Api"],
            IntegrationType="AWS_PROXY",
            IntegrationUri=arn,
            PayloadFormatVersion="2.0",
        )
        target = f"integrations/{integration['IntegrationId']}"
        gateway.create_route(
            ApiId=names["Api"], RouteKey=f"{event['Method']} {event['Path']}", Target=target
        )


@pytest.fixture(scope="module")
def stack(running, folder):
    endpoint = running.enter_context(emulator({"AUTH": "true"}, str(built.LAMBDA_PYTHON)))
    patch = running.enter_context(pytest.MonkeyPatch.context())
    patch.setenv("AWS_ENDPOINT_URL", endpoint)
    patch.setenv("SAM_CLI_POLL_DELAY", "0.2")
    await_port(endpoint)
    deploy(folder, **PARAMETERS)
    aws, hooks = boto3.Session(), running.enter_context(recording())
    names = resources_of("dibs")
    add_routes(aws, names)
    aws.client("ses").create_receipt_rule_set(RuleSetName="own-rules")
    aws.client("sqs").create_queue(QueueName="operator")
    operator = "arn:aws:sqs:us-east-1:000000000000:operator"
    aws.client("sns").subscribe(TopicArn=names["Topic"], Protocol="sqs", Endpoint=operator)

    key = json.loads(cli(None, "init", "--stack", "dibs", "--json").stdout)["key"]
    (folder / "dibs.toml").write_text(CONFIG)
    secrets = {"URL": hooks.hook["url"], "SECRET": hooks.hook["secret"], "TOPIC": names["Topic"]}
    issuer = running.enter_context(issuing())
    pushed = cli(None, "config", "push", cwd=folder, env={**secrets, "ISSUER": issuer.url})
    assert pushed.returncode == 0, pushed.stderr
    url = f"{endpoint}/_aws/execute-api/{names['Api']}/$default"

    def invoke(function, event):
        answer = aws.client("lambda").invoke(
            FunctionName=names[function], Payload=json.dumps(event)
        )
        result = json.load(answer["Payload"])
        assert "FunctionError" not in answer, result
        return result

    return SimpleNamespace(
        aws=aws,
        names=names,
        url=url,
        key=key,
        client=Client(url, key),
        hooks=hooks,
        invoke=invoke,
        issuer=issuer,
    )


def test_day_one_ends_with_a_channel_that_answers(stack):
    done = cli(stack, "channel", "test", "--json")
    assert done.returncode == 0, done.stdout
    assert [(each["channel"], each["ok"]) for each in json.loads(done.stdout)] == [
        ("ops", True),
        ("topic", True),
    ]
    assert (
        stack.aws.client("ses").describe_active_receipt_rule_set()["Metadata"]["Name"]
        == "own-rules"
    )


def test_an_oidc_token_is_exchanged_within_the_role(stack):
    made = stack.client.request("POST", "/v1/keys/exchange", {"token": stack.issuer.token()})
    me = Client(stack.url, made.content["key"]).request("GET", "/v1/me").content
    assert me["name"] == "octocat in acme/shop (via trust.ci)"


def test_a_publish_race_gives_one_build(stack):
    published = at_once(3, lambda _: stack.client.publish("shop", slug="shop"))
    assert sorted(each.joined for each in published) == [False, True, True]
    (start,) = eventually(lambda: stack.hooks.starts("shop"), 60)
    path = f"/v1/apps/shop/deployments/{start['deployment']['id']}"
    assert start["finish_url"].endswith(f"{path}/finish")
    stack.client.request("POST", f"{path}/heartbeat", {}, token=start["token"])
    stack.client.request("POST", f"{path}/finish", {"status": "succeeded"}, token=start["token"])
    assert [app.live.fence for app in stack.client.apps()] == [1]
    assert [each.status for each in stack.client.deployments("shop")] == ["succeeded"]


def test_a_builder_hears_of_a_cancel_on_its_socket(stack):
    build = stack.client.request("POST", "/v1/apps/watched/deployments", {"built_by": "caller"})
    with httpx2.Client(timeout=60) as web, web.websocket(build.headers["dibs-watch"]) as socket:
        stack.client.request("POST", f"{build.headers['location']}/cancel")
        assert socket.receive_text(30) == "{}"


def test_a_duplicate_alert_is_delivered_once_to_each_channel(stack):
    answers = at_once(2, lambda _: stack.client.alert("db", "Disk is full"))
    assert sorted(each.outcome for each in answers) == ["accepted", "suppressed"]

    def deliveries():
        return [each.status for alert in stack.client.alerts("db") for each in alert.deliveries]

    eventually(lambda: deliveries() == ["delivered"] * 2, 60)
    assert len(stack.hooks.alerts("db")) == 1
    alarm = json.loads((ROOT / "events/alarms.json").read_text())
    assert stack.invoke("Alarms", alarm)["reason"] == "first"


def test_a_silenced_alert_is_listed_and_then_sent_within_the_roles(stack):
    silence = stack.client.silence("muted", "1h")
    stack.client.alert("muted", "Disk is full", severity="P1")
    assert [each.is_firing for each in stack.client.alerts("muted")] == [True]
    stack.client.end_silence(silence.id)
    eventually(lambda: stack.hooks.alerts("muted"), 60)


def test_the_stacks_own_schedule_starts_a_job(stack):
    # ministack does not fill in the scheduled time, so one tick is given its own.
    scheduler, now = stack.aws.client("scheduler"), f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S}"
    target = scheduler.get_schedule(Name="dibs-sweep")["Target"]
    target["Input"] = target["Input"].replace("<aws.scheduler.scheduled-time>", f"{now}Z")
    once = {"ScheduleExpression": f"at({now})", "FlexibleTimeWindow": {"Mode": "OFF"}}
    scheduler.create_schedule(Name="now", Target=target, **once)
    (job,) = eventually(lambda: [job for job in stack.client.jobs() if job.last], 60)
    assert (job.job, job.last.status) == ("report", "succeeded")


def test_workspaces_and_runs_are_within_their_roles(stack):
    stack.client.put_workspace("w1", "s1", "running")
    assert [each.id for each in stack.client.workspaces()] == ["w1"]
    stack.client.delete_workspace("w1")
    with stack.client.run("backup", every="1d") as turn:
        turn.hold.progress("copying")
    assert turn.run.status == "succeeded"
    assert stack.invoke("Reconcile", {"scheduled_at": datetime.now(UTC).isoformat()}) == {}
    assert stack.invoke(
        "BuildEvents", json.loads((ROOT / "events/codebuild.json").read_text())
    ) == {"awaited": False}


def test_a_received_mail_reaches_its_lease(stack):
    with stack.client.inbox() as inbox:
        mail = {"Key": "incoming/m1", "Body": compose("Your code is 123456")}
        stack.aws.client("s3").put_object(Bucket=stack.names["MailBucket"], **mail)
        stack.invoke("Mail", ses_event("m1", [inbox.address], datetime.now(UTC)))
        assert inbox.wait(subject="confirm").codes == ["123456"]


def test_the_key_that_init_printed_is_listed(stack):
    keys = eventually(lambda: list(stack.client.keys()))
    (key,) = [each for each in keys if each.id == id_of(stack.key)]
    assert (key.scopes, key.created_by, key.status) == (["admin"], "dibs init", "active")


def test_a_revocation_is_mirrored(stack):
    stack.client.revoke_key(stack.client.create_key(["read"]).id)
    eventually(
        lambda: stack.aws.client("ssm").get_parameters(Names=["/dibs/dibs/revoked"])["Parameters"],
        60,
    )


def test_what_was_parked_is_replayed(stack):
    effect = {
        "type": "OwnAlert",
        "format": 1,
        "id": "parked",
        "key": "dibs/parked",
        "at": datetime.now(UTC).isoformat(),
        "title": "Parked",
    }
    sqs = stack.aws.client("sqs")
    for body in (json.dumps(effect), "unreadable"):
        sqs.send_message(
            QueueUrl=stack.names["DeadLetters"],
            MessageBody=body,
            MessageGroupId=str(len(body)),
            MessageDeduplicationId=str(len(body)),
        )
    sqs.send_message(
        QueueUrl=stack.names["FailedEvents"], MessageBody=(ROOT / "events/alarms.json").read_text()
    )
    batch = json.dumps({"payload": (ROOT / "events/relay.json").read_text()})
    stack.aws.client("s3").put_object(Bucket=stack.names["Parked"], Key="aws/lambda/1", Body=batch)
    done = cli(None, "replay", "--json")
    assert json.loads(done.stdout) == {
        "effects": 1,
        "stream_batches": 1,
        "events": 1,
        "still_failing": 1,
    }
    eventually(lambda: stack.hooks.alerts("dibs/parked"), 60)


def test_the_roles_are_really_enforced(stack):
    """The control: a function that worked above fails once its role has lost its policy."""
    iam, role = stack.aws.client("iam"), stack.names["BuildEventsRole"]
    (policy,) = iam.list_role_policies(RoleName=role)["PolicyNames"]
    iam.delete_role_policy(RoleName=role, PolicyName=policy)
    with pytest.raises(AssertionError, match="does not allow GetItem"):
        stack.invoke("BuildEvents", json.loads((ROOT / "events/codebuild.json").read_text()))


def test_init_displaces_no_rule_set_and_an_update_keeps_the_configuration(stack, folder):
    ses, ssm = stack.aws.client("ses"), stack.aws.client("ssm")
    ses.create_receipt_rule_set(RuleSetName="theirs")
    ses.set_active_receipt_rule_set(RuleSetName="theirs")
    assert "MailRuleSet=theirs" in cli(None, "init").stderr
    assert ses.describe_active_receipt_rule_set()["Metadata"]["Name"] == "theirs"
    before = ssm.get_parameter(Name="/dibs/dibs/config")["Parameter"]["Value"]
    deploy(folder, **PARAMETERS, LogRetentionDays=7)
    assert ssm.get_parameter(Name="/dibs/dibs/config")["Parameter"]["Value"] == before


def test_a_guided_deploy_works_by_default_and_a_push_that_needs_more_is_refused(
    stack, folder, tmp_path
):
    config = shutil.copy(ROOT / "samconfig.toml", tmp_path)
    # Every answer is the default, but for the name and for "Confirm changes before deploy".
    answers = "plain\n" + "\n" * (1 + len(Template().document["Parameters"])) + "n\n" + "\n" * 5
    built.sam("deploy", "--guided", *emulated(folder), "--config-file", config, input=answers)
    assert "Mail" not in resources_of("plain")
    (tmp_path / "dibs.toml").write_text('[inboxes.default]\ntype = "ses"\ndomain = "x.test"')
    assert (
        "MailDomain=x.test" in cli(None, "config", "push", "--stack", "plain", cwd=tmp_path).stderr
    )
    assert "--stack" in cli(None, "init", "--stack", "absent").stderr
    assert cli(None, "key", "rotate", "--stack", "plain").returncode == 0
    assert "wait two minutes" in cli(None, "key", "retire", "--stack", "plain").stderr


def test_it_builds_for_arm64_with_bytecode_and_no_client(folder, tmp_path):
    built.build(tmp_path, "arm64")
    layer = tmp_path / "Core/python"
    assert list(layer.glob("msgspec/*aarch64*.so")) and list(
        layer.glob("dibs/__pycache__/wiring.cpython-313.pyc")
    )
    assert not [
        name for name in ("dibs/client", "dibs/local", "cryptography") if (layer / name).exists()
    ]
    for machine in ("aarch64", "x86_64"):
        compiled = tmp_path.glob(f"Crypto/python/**/*.cpython-313-{machine}-linux-gnu.so")
        assert {each.name.partition(".")[0] for each in compiled} == {"_rust", "_cffi_backend"}


def test_the_repro_runs_every_sample_event(folder):
    command = [sys.executable, "-m", "scripts.repro", "--no-docker"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert [each.name for each in (ROOT / "events").iterdir() if each.name not in done.stdout] == []
