"""A losing publish with no state and no rules: what is left is the least that a route costs.

It checks the key and the body, has the smallest update refused, and logs one line.
"""

import os
from contextlib import suppress

from botocore.exceptions import ClientError

from dibs.model.keys import Scope
from dibs.model.publishes import PublishRequest
from dibs.runtime.http.gateway import serve
from dibs.runtime.http.routing import Reply, Router
from dibs.system.telemetry import record
from dibs.wiring import services

router = Router()


@router.route("POST /v1/apps/{app}/deployments", [Scope.PUBLISH], answers={})
def lose(services, request, body: PublishRequest):
    with suppress(ClientError):
        services.aws.client("dynamodb").update_item(
            TableName=os.environ["DIBS_TABLE"],
            Key={"pk": {"S": "floor"}, "sk": {"S": "-"}},
            UpdateExpression="REMOVE holder",
            ConditionExpression="attribute_not_exists(pk)",
        )
    record("publish.joined", app=request.path["app"], revision=body.revision)
    return Reply(409)


handler = serve(services, router)
