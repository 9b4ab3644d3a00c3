"""What IAM does: hold each AWS call to the role that template.yaml gives the calling function."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from fnmatch import fnmatchcase
from typing import Any

from botocore import handlers
from botocore.exceptions import ClientError

from dibs.tools.local.api import Invoke
from dibs.tools.local.template import ACCOUNT, REGION, Template

Statement = Mapping[str, Any]

running_function: ContextVar[str | None] = ContextVar("running_function", default=None)
"""None outside a function. An operator's calls and the triggers' own are not checked."""


@contextmanager
def running_as(function: str | None) -> Iterator[None]:
    token = running_function.set(function)
    try:
        yield
    finally:
        running_function.reset(token)


class Roles:
    """The template's resources must exist first, since the policies name them."""

    def __init__(self, template: Template) -> None:
        self.statements = {
            name: list(_statements(template, function["Policies"]))
            for name, function in template.functions()
        }

    def check(self, service: str, operation: str, request: Mapping[str, Any]) -> None:
        """Raise what the SDK would, unless the running function may make this call."""
        if (function := running_function.get()) is None:
            return
        action = f"{service.removesuffix('v2')}:{operation}"
        if service == "apigatewaymanagementapi":
            action = "execute-api:ManageConnections"
        for resource in _resources(service, request):
            effects = {s["Effect"] for s in self.statements[function] if _fits(s, action, resource)}
            if effects != {"Allow"}:
                message = f"{function} is not authorized to perform {action} on {resource}"
                refusal = {
                    "Error": {"Code": "AccessDeniedException", "Message": message},
                    "ResponseMetadata": {"HTTPStatusCode": 400},
                }
                raise ClientError(refusal, operation)


def _resources(service: str, request: Mapping[str, Any]) -> list[str]:
    """The ARNs that IAM checks a request against."""
    arn = f"arn:aws:{service.removesuffix('v2')}:{REGION}:{ACCOUNT}:"
    match service, request:
        case "dynamodb", {"TableName": table, "IndexName": index}:
            return [f"{arn}table/{table}/index/{index}"]
        case "dynamodb", {"TableName": table}:
            return [f"{arn}table/{table}"]
        case "dynamodb", {"RequestItems": tables}:
            return [f"{arn}table/{table}" for table in tables]
        case "sqs", {"QueueUrl": url}:
            return [arn + url.rpartition("/")[2]]
        case "ssm", {"Names": names}:
            return [f"{arn}parameter{name}" for name in names]
        case "ssm", {"Name": name}:
            return [f"{arn}parameter{name}"]
        case "s3", {"Bucket": bucket, "Key": key}:
            return [f"arn:aws:s3:::{bucket}/{key}"]
        case "apigatewaymanagementapi", _:
            api = f"arn:aws:execute-api:{REGION}:{ACCOUNT}:sockets"
            return [f"{api}/watch/POST/@connections/{{connectionId}}"]
        case "sns", {"TopicArn": topic}:
            return [topic]
        case "sesv2", {"FromEmailAddress": sender}:
            return [f"{arn}identity/{sender}"]
        case "codebuild", {"projectName": project} | {"id": project} | {"ids": [project, *_]}:
            return [f"{arn}project/{project.rpartition('/')[2].partition(':')[0]}"]
    return ["*"]


def _statements(template: Template, policies: list[Any]) -> Iterator[Statement]:
    shared = dict(template.resources("AWS::IAM::ManagedPolicy"))
    for policy in policies:
        document = shared[policy["Ref"]]["PolicyDocument"] if "Ref" in policy else policy
        yield from filter(None, (template.resolve(document) or {}).get("Statement", ()))


def _fits(statement: Statement, action: str, resource: str) -> bool:
    def names(field: str, wanted: str) -> bool:
        patterns = statement[field] if isinstance(statement[field], list) else [statement[field]]
        return any(fnmatchcase(wanted, pattern) for pattern in patterns)

    if "NotResource" in statement:
        return names("Action", action) and not names("NotResource", resource)
    return names("Action", action) and names("Resource", resource)


def with_roles(invoke: Invoke) -> Invoke:
    def invoke_as(function: str, event: Any) -> Any:
        with running_as(function):
            return invoke(function, event)

    return invoke_as


def enforce(roles: Roles) -> None:
    """Check the calls of every SDK session that this process makes from now on."""

    def check(params: Mapping[str, Any], model: Any, **_: object) -> None:
        roles.check(model.service_model.service_name, model.name, params)

    handlers.BUILTIN_HANDLERS.append(("provide-client-params", check))
