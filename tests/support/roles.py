"""Holds a `World`'s calls to the roles of template.yaml, as if its stand-ins were the SDK."""

from functools import cache

from botocore.exceptions import ClientError

from dibs.runtime.settings import Settings
from dibs.system.aws import reaching
from dibs.tools.local.roles import Roles
from dibs.tools.local.template import ACCOUNT, REGION, Template

EVERY_PART = {"MailDomain": "inbox.test", "CloudWatchAlarms": "*", "CodeBuildProject": "apps"}
DENIED = []
"""Every call that a role has refused. A test fails if it leaves any here."""

_TABLE_OPERATIONS = {
    "get": "GetItem",
    "get_many": "BatchGetItem",
    "put": "PutItem",
    "update": "UpdateItem",
    "delete": "DeleteItem",
    "query": "Query",
}


def with_resources(template):
    """Give each resource that a policy names the name that it has in a `World`."""
    table = f"arn:aws:dynamodb:{REGION}:{ACCOUNT}:table/table"
    template.values |= {"Table.Arn": table, "Table.StreamArn": f"{table}/stream/1"}
    template.values |= {"MailBucket.Arn": "arn:aws:s3:::mail", "Parked.Arn": "arn:aws:s3:::parked"}
    for queue, _ in template.resources("AWS::SQS::Queue"):
        template.values[f"{queue}.Arn"] = f"arn:aws:sqs:{REGION}:{ACCOUNT}:{queue}"
    return template


@cache
def roles():
    return Roles(with_resources(Template(EVERY_PART)))


def check(service, operation, **request):
    try:
        roles().check(service, operation, request)
    except ClientError as error:
        DENIED.append(error.response["Error"]["Message"])
        raise


def check_table_call(operation, subject):
    index = {"IndexName": subject} if operation == "query" and subject else {}
    with reaching("The table"):
        check("dynamodb", _TABLE_OPERATIONS[operation], TableName="table", **index)


def _on_the_stack(parameter):
    return parameter.replace("/dibs/", "/dibs/dibs/", 1)


class CheckedClient:
    def __init__(self, service, client):
        self._service, self._client = service, client

    def __getattr__(self, method):
        def call(**request):
            named = dict(request)
            if "Name" in named:
                named["Name"] = _on_the_stack(named["Name"])
            if "Names" in named:
                named["Names"] = list(map(_on_the_stack, named["Names"]))
            check(self._service, method.title().replace("_", ""), **named)
            return getattr(self._client, method)(**request)

        return call


class CheckedOutbox:
    def __init__(self, outbox):
        self._outbox = outbox

    def send(self, effect):
        self._check("SendMessage", effect)
        self._outbox.send(effect)

    def postpone(self, effect, receipt_handle, seconds):
        self._check("ChangeMessageVisibility", effect)
        self._outbox.postpone(effect, receipt_handle, seconds)

    def _check(self, operation, effect):
        with reaching("The queue"):
            check("sqs", operation, QueueUrl=f"/{effect.lane.title()}Queue")


class CheckedSettings(Settings):
    """A `World`'s functions share one cache, which must not hand one what it could not fetch."""

    def _get(self, *names):
        with reaching("Parameter Store"):
            check("ssm", "GetParameters", Names=[_on_the_stack(f"/dibs/{n}") for n in names])
        return super()._get(*names)
