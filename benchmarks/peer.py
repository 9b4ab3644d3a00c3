"""The usual way to publish once on Lambda: Powertools' resolver and its idempotency utility.

It checks keys with Dibs's own code, so that neither side gains there. Tracing is off on both.
"""

import os
import uuid
from datetime import timedelta
from typing import Any

import boto3
from aws_lambda_powertools import Logger, Metrics
from aws_lambda_powertools.event_handler import APIGatewayHttpResolver, Response
from aws_lambda_powertools.event_handler.exceptions import ForbiddenError
from aws_lambda_powertools.logging import correlation_paths
from aws_lambda_powertools.utilities import idempotency
from aws_lambda_powertools.utilities.idempotency.exceptions import IdempotencyAlreadyInProgressError
from pydantic import BaseModel, Field

from dibs.model.keys import Scope
from dibs.model.limits import Limit
from dibs.runtime.keys.signed import read_grant
from dibs.runtime.settings import Settings
from dibs.system.aws import Aws
from dibs.system.clock import Clock

TABLE = "peer"

logger, metrics = Logger(service="peer"), Metrics(namespace="Peer", service="peer")
app = APIGatewayHttpResolver(enable_validation=True)
session, clock = boto3.Session(), Clock()
dynamodb, sqs = session.client("dynamodb"), session.client("sqs")
settings = Settings(
    Aws(session.client), clock, os.environ["DIBS_SETTINGS_PATH"], timedelta(seconds=45)
)
config = idempotency.IdempotencyConfig(event_key_jmespath="app", expires_after_seconds=300)
store = idempotency.DynamoDBPersistenceLayer(table_name=TABLE, boto3_client=dynamodb)


class PublishRequest(BaseModel, extra="forbid"):
    slug: str | None = Field(None, pattern=r"^[A-Za-z0-9]([A-Za-z0-9-]{0,61}[A-Za-z0-9])?$")
    revision: str | None = Field(None, min_length=1, max_length=256)
    source: dict[str, Any] | None = None
    sequence: int | None = Field(None, ge=0)
    force: bool = False


def note_the_attempt(params: dict[str, Any], **_: object) -> None:
    """The utility's record does not name the winner. Adding that here spares it a write."""
    if deployment_id := app.context.get("deployment_id"):
        params["Item"]["deployment_id"] = {"S": deployment_id}
        app.append_context(record=params["Item"]["id"])


dynamodb.meta.events.register("provide-client-params.dynamodb.PutItem", note_the_attempt)


@idempotency.idempotent_function(
    data_keyword_argument="deployment", config=config, persistence_store=store, key_prefix="app"
)
def start(deployment: dict[str, Any]) -> dict[str, Any]:
    sqs.send_message(
        QueueUrl=os.environ["DIBS_WORK_QUEUE"],
        MessageBody=deployment["id"],
        MessageGroupId=deployment["app"],
        MessageDeduplicationId=deployment["id"],
    )
    return deployment


def authorize(name: str) -> None:
    bearer = app.current_event.headers["authorization"].removeprefix("Bearer ")
    grant = read_grant(settings, bearer, clock.now())
    if not (grant.has(Scope.PUBLISH) and grant.covers(Limit.APPS, name)):
        raise ForbiddenError("This key may not publish this app.")


@app.post("/v1/apps/<name>/deployments")
def publish(name: str, request: PublishRequest) -> Response[dict[str, Any]]:
    authorize(name)
    mine = {"id": uuid.uuid4().hex, "app": name, "status": "building", **request.model_dump()}
    app.append_context(deployment_id=mine["id"])
    try:
        winner = start(deployment=mine)["id"]
    except IdempotencyAlreadyInProgressError:
        found = dynamodb.get_item(
            TableName=TABLE, Key={"id": app.context["record"]}, ConsistentRead=True
        )
        winner = found["Item"]["deployment_id"]["S"]
    outcome = "started" if winner == mine["id"] else "joined"
    metrics.add_metric(outcome, "Count", 1)
    logger.info(outcome, app=name, deployment_id=winner)
    if outcome == "started":
        return Response(201, "application/json", mine)
    refusal = {"code": "publish_in_progress", "deployment_id": winner}
    return Response(409, "application/json", refusal)


@logger.inject_lambda_context(correlation_id_path=correlation_paths.API_GATEWAY_HTTP)
@metrics.log_metrics
def handler(event: dict[str, Any], context: Any) -> dict[str, Any]:
    config.register_lambda_context(context)
    return app.resolve(event, context)
