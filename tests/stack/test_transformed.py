"""The template as CloudFormation gets it: after SAM's transform, and in any Region."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from cfnlint.helpers import REGIONS
from cfnlint.schema import PROVIDER_SCHEMA_MANAGER

from dibs.tools.local.template import REGION, Template
from scripts import built
from tests.support.live import ROOT, needs
from tests.support.roles import EVERY_PART, roles, with_resources

FULL = {
    "AllowedOrigins": "https://a.test,https://b.test",
    "CloudWatchAlarms": "*",
    "CodeBuildProject": "apps",
    "MailDomain": "x.test",
    "OperatorEmail": "ops@x.test",
    "PublicUrl": "https://dibs.x.test",
    "WaitConcurrency": "5",
}
COMMERCIAL = [r for r in REGIONS if not r.startswith(("cn-", "us-gov", "us-iso", "eu-iso", "eusc"))]


def transformed(parameters):
    needs(str(built.LAMBDA_PYTHON), "it with `make tools`")
    template = Template(parameters)
    done = subprocess.run(
        [built.LAMBDA_PYTHON, Path(__file__).with_name("transform.py")],
        input=json.dumps([template.document, parameters]),
        env={**os.environ, "AWS_DEFAULT_REGION": REGION},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    template.document = json.loads(done.stdout)
    return template


@pytest.mark.parametrize("parameters", [{}, FULL], ids=["default", "full"])
def test_a_page_from_an_allowed_origin_may_call_every_route(parameters):
    template = transformed(parameters)
    body = dict(template.resources("AWS::ApiGatewayV2::Api"))["Api"]["Body"]
    routes = {(method.upper(), path) for path, each in body["paths"].items() for method in each}
    assert routes == {(each["Method"], each["Path"]) for _, each in Template().events("HttpApi")}
    cors = template.resolve(body["x-amazon-apigateway-cors"])
    assert cors == {
        "allowOrigins": parameters.get("AllowedOrigins", "https://none.invalid").split(","),
        "allowMethods": sorted({method for method, _ in routes}),
        "allowHeaders": ["authorization", "content-type", "idempotency-key"],
        "exposeHeaders": ["dibs-poll-after", "dibs-version", "dibs-watch", "retry-after"],
        "maxAge": 3600,
    }


def test_an_update_of_the_first_release_replaces_neither_the_url_nor_the_mail_rule():
    """CloudFormation replaces a resource if its logical id, its name or its parent changes."""
    template = transformed(FULL)
    staged = dict(template.resources("AWS::ApiGatewayV2::Stage"))["ApiApiGatewayDefaultStage"]
    assert (staged["ApiId"], staged["StageName"]) == ({"Ref": "Api"}, "$default")
    assert set(dict(template.resources("AWS::ApiGatewayV2::Api"))["Api"]) == {"Body"}
    assert dict(template.resources("AWS::SES::ReceiptRuleSet")) == {"OwnRuleSet": {}}
    ((name, rule),) = template.resources("AWS::SES::ReceiptRule")
    assert (name, "Name" in rule["Rule"]) == ("MailRule", False)
    assert template.resolve(rule["RuleSetName"]) == template.values["OwnRuleSet"]


def test_no_role_has_more_managed_policies_than_an_account_allows_by_default():
    for name, role in transformed(FULL).resources("AWS::IAM::Role"):
        assert len(role.get("ManagedPolicyArns", ())) <= 10, name


def test_the_roles_that_tests_enforce_are_those_that_sam_makes():
    stack = with_resources(transformed(EVERY_PART))
    shared = dict(stack.resources("AWS::IAM::ManagedPolicy"))
    made = {}
    for function, properties in stack.resources("AWS::Lambda::Function"):
        role = stack.document["Resources"][properties["Role"]["Fn::GetAtt"][0]]["Properties"]
        policies = [shared[each["Ref"]] for each in role["ManagedPolicyArns"] if "Ref" in each]
        # The rest are for Lambda's own calls, to logs, triggers and the queue of failed events.
        inline = [each for each in role.get("Policies", []) if "RolePolicy" in str(each)]
        documents = [each["PolicyDocument"] for each in stack.resolve(policies + inline) if each]
        made[function] = [each for document in documents for each in document["Statement"] if each]

    def in_order(roles):
        return {name: sorted(map(json.dumps, statements)) for name, statements in roles.items()}

    assert in_order(made) == in_order(roles().statements)


@pytest.mark.slow
def test_the_template_lints_in_every_commercial_region():
    command = [Path(sys.executable).with_name("cfn-lint"), "-t", ROOT / "template.yaml"]
    done = subprocess.run([*command, "-r", *COMMERCIAL], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_a_mail_domain_gets_its_rule_or_is_refused_by_region():
    template = Template(FULL)
    (assertion,) = template.document["Rules"]["MailNeedsSes"]["Assertions"]
    refused, _ = assertion["Assert"]["Fn::Not"][0]["Fn::Contains"]
    for region in COMMERCIAL:
        template.values["AWS::Region"] = region
        exists = "AWS::SES::ReceiptRule" in PROVIDER_SCHEMA_MANAGER.get_resource_types(region)
        has_rule = any(template.resources("AWS::SES::ReceiptRule"))
        assert has_rule == exists == (region not in refused), region
