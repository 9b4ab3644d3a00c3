"""What the template promises, as far as reading it can show."""

import json
from pathlib import Path

import pytest

from dibs.tools.local.template import Template
from tests.support.live import ROOT
from tests.support.roles import EVERY_PART

TEMPLATE = Template(EVERY_PART)
RESOURCES = TEMPLATE.document["Resources"]


def functions_with(text):
    """The functions whose own policies, or the shared ones that they name, mention `text`."""

    def spelled_out(policy):
        return RESOURCES[policy["Ref"]] if "Ref" in policy else policy

    return {
        name
        for name, function in TEMPLATE.functions()
        if text in json.dumps([spelled_out(each) for each in function["Policies"]])
    }


def test_secrets_are_read_only_where_they_are_used():
    assert functions_with("/credentials") == {"Deliver", "Inbox", "Probe", "Reconcile"}
    answering = {name for name, _ in TEMPLATE.events("HttpApi")}
    assert functions_with("/keyring") == answering | {"Connect", "Deliver"}
    assert functions_with("ssm:PutParameter") == {"Deliver", "Inbox"}
    assert functions_with("/refresh-tokens/") == {"Deliver", "Inbox"}


def test_no_role_scans_or_has_a_wildcard_action():
    assert functions_with("dynamodb:Scan") == functions_with("dynamodb:*") == set()
    assert functions_with('"Resource": "*"') == {"Inbox"}


def test_a_message_stays_invisible_for_six_times_the_functions_timeout():
    for function, trigger in TEMPLATE.events("SQS"):
        queue = RESOURCES[trigger["Queue"]["Fn::GetAtt"].removesuffix(".Arn")]["Properties"]
        assert queue["VisibilityTimeout"] >= 6 * RESOURCES[function]["Properties"]["Timeout"]


def test_polls_leave_room_on_a_new_account_and_nothing_is_reserved():
    throttles = TEMPLATE.resolve(RESOURCES["Api"]["Properties"]["RouteSettings"])
    routes = {f"{event['Method']} {event['Path']}" for _, event in TEMPLATE.events("HttpApi")}
    # API Gateway fails a deployment that throttles a route which does not exist.
    assert len(throttles) == 4 and set(throttles) <= routes
    assert sum(each["ThrottlingRateLimit"] for each in throttles.values()) <= 80
    for _, function in TEMPLATE.functions():
        assert TEMPLATE.resolve(function.get("ReservedConcurrentExecutions")) is None


@pytest.mark.parametrize("account", [10, 100, 1000])
def test_the_queues_together_leave_a_fifth_of_the_accounts_concurrency(account):
    template = Template({"LambdaConcurrency": str(account)})
    caps = [each["ScalingConfig"]["MaximumConcurrency"] for _, each in template.events("SQS")]
    assert min(template.resolve(caps)) >= 2  # The least that Lambda takes.
    assert account * 0.5 < sum(template.resolve(caps)) <= account * 0.8


@pytest.mark.parametrize(
    ("parameters", "throttle"),
    [
        ({"PollsPerSecond": "50", "PollBurst": "10"}, [50, 10]),
        ({"LambdaConcurrency": "1000"}, [2000, 400]),
        ({"LambdaConcurrency": "1000", "PollsPerSecond": "20", "PollBurst": "4"}, [2000, 400]),
        ({"LambdaConcurrency": "1000", "PollsPerSecond": "50"}, [50, 400]),
    ],
)
def test_polls_follow_the_concurrency_unless_they_are_set(parameters, throttle):
    for each in (
        Template(parameters).resolve(RESOURCES["Api"]["Properties"]["RouteSettings"]).values()
    ):
        assert [*map(int, each.values())] == throttle


def test_the_table_outlives_the_stack_and_can_be_restored():
    table = RESOURCES["Table"]
    assert table["DeletionPolicy"].startswith("Retain")
    assert table["Properties"]["PointInTimeRecoverySpecification"]["PointInTimeRecoveryEnabled"]


def test_each_alarm_goes_straight_to_sns_and_the_dashboard_is_json():
    for _, alarm in TEMPLATE.resources("AWS::CloudWatch::Alarm"):
        assert alarm["AlarmActions"] == [{"Ref": "Topic"}]
    assert json.loads(RESOURCES["Dashboard"]["Properties"]["DashboardBody"]["Fn::Sub"])["widgets"]


def test_every_function_has_its_sample_event():
    folders = {Path(function["CodeUri"]).name for _, function in TEMPLATE.functions()}
    assert folders == {each.parent.name for each in ROOT.glob("functions/*/app.py")}
    assert folders == {each.stem for each in ROOT.glob("events/*.json")}


def test_only_the_exchange_has_cryptography():
    layers = {name: each["Layers"] for name, each in TEMPLATE.functions() if "Layers" in each}
    assert layers == {"Exchange": [{"Ref": "Crypto"}]}
    assert "cryptography" not in (ROOT / "layers/core/requirements.txt").read_text()


def test_only_probe_lists_subscribers():
    assert functions_with("sns:ListSubscriptionsByTopic") == {"Probe"}


def test_links_and_holders_get_the_custom_domain_if_there_is_one():
    url = RESOURCES["Deliver"]["Properties"]["Environment"]["Variables"]["DIBS_PUBLIC_URL"]
    assert TEMPLATE.resolve(url) == "https://local.execute-api.us-east-1.invalid"
    assert Template({"PublicUrl": "https://dibs.x.test"}).resolve(url) == "https://dibs.x.test"


def test_an_update_of_a_function_is_one_step():
    """Lambda changes the layer and the environment at once, and the code never has to change."""
    for name, function in TEMPLATE.functions():
        folder = ROOT / function["CodeUri"]
        code = {each.name: each.read_text() for each in folder.iterdir() if each.is_file()}
        assert code == {"app.py": f"from dibs.handlers.{folder.name} import handler as handler\n"}
        assert callable(TEMPLATE.handler(name))


def test_no_update_or_rollback_removes_a_route_that_has_settings():
    """API Gateway refuses that. These are the released routes that have them."""
    assert set(RESOURCES["Api"]["Properties"]["RouteSettings"]) == {
        "GET /v1/apps/{app}/deployments/{id}",
        "POST /v1/locks/{lock}/holds/{id}/poll",
        "GET /v1/leases/{id}/message",
        "POST /v1/inboxes/{inbox}/leases",
    }
