"""Every test's calls are held to the functions' roles. These show that the check can fail."""

import pytest
from botocore.exceptions import ClientError

from dibs.tools.local.roles import running_as
from tests.support.meter import Meter, today
from tests.support.pager import Pager
from tests.support.roles import DENIED, roles


@pytest.fixture
def forbid(monkeypatch):
    def forbid(function, action):
        denial = {"Effect": "Deny", "Action": action, "Resource": "*"}
        monkeypatch.setitem(roles().statements, function, [*roles().statements[function], denial])

    yield forbid
    assert DENIED
    DENIED.clear()


@pytest.mark.parametrize("path", ["apps/shop/deployments", "locks/migrate/holds"])
def test_a_key_that_has_moved_to_the_history_still_gets_its_attempt(quick, path):
    body, ids = {"built_by": "caller"} if "apps" in path else {}, []
    for key in "abca":
        taken = quick.post(f"/v1/{path}", body, headers={"idempotency-key": key})
        ids.append(taken["id"])
        if taken.status == 201:
            done = {"status": "succeeded"}
            quick.post(f"/v1/{path}/{taken['id']}/finish", done, key=taken["token"])
    assert ids[3] == ids[0]


@pytest.mark.parametrize(
    ("action", "body"),
    [("Query", {"window": today("11:00")}), ("UpdateItem", {})],
)
def test_a_denied_call_blames_the_role_and_asks_for_no_resend(quick, forbid, action, body):
    Meter(quick).run(every="1h")
    forbid("Jobs", f"dynamodb:{action}")
    refused = Meter(quick).claim(every="1h", **body)
    assert refused.outcome == (503, "store_unreachable")
    assert "the role of the function" in refused["detail"] and action in refused["detail"]
    assert "Trying again will not help" in refused["detail"] and "shortly" not in refused["detail"]


def test_an_alert_goes_out_though_a_role_denies_the_table(quick, forbid, caplog):
    forbid("Alerts", "dynamodb:*")
    forbid("Deliver", "dynamodb:*")
    Pager(quick).fire(severity="P1")
    assert Pager(quick).told() == ["P1"]
    assert "worker.failed" in caplog.messages


@pytest.mark.parametrize(
    ("function", "service", "operation", "call"),
    [
        ("Publish", "dynamodb", "Query", {"TableName": "table", "IndexName": "list"}),
        ("Publish", "dynamodb", "GetItem", {"TableName": "other"}),
        ("Publish", "sqs", "SendMessage", {"QueueUrl": "/WorkQueue"}),
        ("BuildEvents", "sqs", "SendMessage", {"QueueUrl": "/AlertsQueue"}),
        ("Admin", "ssm", "GetParameters", {"Names": ["/dibs/dibs/credentials"]}),
        ("Mail", "s3", "PutObject", {"Bucket": "mail", "Key": "incoming/1"}),
        ("Deliver", "codebuild", "StopBuild", {"id": "other:1"}),
        ("Deliver", "sns", "Publish", {"TopicArn": "arn:aws:sns:us-east-1:111111111111:x"}),
    ],
)
def test_a_role_is_held_to_its_resources_too(function, service, operation, call):
    with running_as(function), pytest.raises(ClientError, match="AccessDenied"):
        roles().check(service, operation, call)
