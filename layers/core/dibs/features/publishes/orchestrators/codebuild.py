"""CodeBuild as the orchestrator. It cannot heartbeat, so a due row has Dibs poll it.

Its messages name the account and its roles, and customers read deployments. They are only logged.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from dibs.config.publishes import CodeBuildOrchestrator
from dibs.features.publishes.polled import BuildRow
from dibs.model.claims import Finish, Heartbeat, Result
from dibs.model.codec import encode
from dibs.model.effects import DeliveryFailed
from dibs.model.publishes import Deployment
from dibs.runtime.services import Services
from dibs.store.rows import Row
from dibs.system.amazon import delivering
from dibs.system.telemetry import log

ID_VARIABLE = "DIBS_DEPLOYMENT_ID"
_URL_VARIABLE = "DIBS_APP_URL"
_CLOCK_SKEW = timedelta(minutes=1)
_KEPT_FOR = timedelta(days=3)
_RESULTS = {"SUCCEEDED": Result.SUCCEEDED, "STOPPED": Result.CANCELLED}


@dataclass(frozen=True)
class CodeBuildOrchestration:
    services: Services
    settings: CodeBuildOrchestrator

    def start(self, effect_id: str, deployment: Deployment) -> Heartbeat:
        now, table = self.services.clock.now(), self.services.table
        new = BuildRow.named(deployment.id, app=deployment.app, project=self.settings.project)
        new.first_tried_at, new.ttl = now, now + _KEPT_FOR
        written = table.put(new, Row.pk.does_not_exist())
        # The token covers a lost reply for five minutes only, so a retry looks first.
        try:
            build = None if written.won else find(self.services, written.row)
        except DeliveryFailed as failure:
            failure.permanent = False  # The build may be running, so it keeps its slot.
            raise
        if build is None:
            with _calling(deployment.id):
                request = self._request(effect_id, deployment)
                build = self.services.aws.client("codebuild").start_build(**request)["build"]
        table.update(new, [BuildRow.build_id.set(build["id"])], None)
        return progress(build)

    def stop(self, effect_id: str, deployment: Deployment) -> None:
        row = self.services.table.read(BuildRow.named(deployment.id))
        if row.stored and (build := find(self.services, row)):
            stop(self.services, deployment.id, build)

    def take_down(self, effect_id: str, app: str, slug: str | None, at: datetime) -> None:
        """A project only builds. Running it again could put the app back up."""

    def _request(self, effect_id: str, deployment: Deployment) -> dict[str, Any]:
        """The same on every try, or CodeBuild refuses the token.

        It leaves the timeouts to the project, since Lambda compute refuses them.
        """
        variables = {
            ID_VARIABLE: deployment.id,
            "DIBS_APP": deployment.app,
            "DIBS_FENCE": str(deployment.fence),
            "DIBS_DEPLOYMENT_FENCE": str(deployment.fence),
            "DIBS_SLUG": deployment.slug or "",
            "DIBS_REVISION": deployment.revision or "",
            "DIBS_SOURCE": encode(deployment.source).decode(),
        }
        names_source = self.settings.source_version and deployment.revision
        return {
            "projectName": self.settings.project,
            "idempotencyToken": effect_id,
            "environmentVariablesOverride": [
                {"name": name, "value": value, "type": "PLAINTEXT"}
                for name, value in variables.items()
            ],
            **({"sourceVersion": deployment.revision} if names_source else {}),
        }


def find(services: Services, row: BuildRow) -> Any:
    """The deployment's build, even if the reply that named it was lost. None if there is none."""
    codebuild = services.aws.client("codebuild")
    with _calling(row.name):
        if row.build_id:
            return next(iter(codebuild.batch_get_builds(ids=[row.build_id])["builds"]), None)
        listing = {"projectName": row.project}  # Newest first. Naming that order fails past 100.
        while True:
            page = codebuild.list_builds_for_project(**listing)
            builds = codebuild.batch_get_builds(ids=page["ids"])["builds"] if page["ids"] else []
            for build in builds:
                if (
                    _variables(build["environment"]["environmentVariables"]).get(ID_VARIABLE)
                    == row.name
                ):
                    return build
            is_past = any(build["startTime"] < row.first_tried_at - _CLOCK_SKEW for build in builds)
            if is_past or not page.get("nextToken"):
                return None
            listing["nextToken"] = page["nextToken"]


def stop(services: Services, deployment_id: str, build: Any) -> None:
    """Only a request: the slot stays held until the build has a final status."""
    if build["buildStatus"] == "IN_PROGRESS":
        with _calling(deployment_id):
            services.aws.client("codebuild").stop_build(id=build["id"])


def progress(build: Any) -> Heartbeat:
    phase, logs = build.get("currentPhase", ""), build.get("logs", {}).get("deepLink")
    return Heartbeat(phase=phase.lower().replace("_", " "), logs_url=logs)


def result(deployment_id: str, build: Any) -> Finish | None:
    """None while it runs."""
    status = build["buildStatus"]
    if status == "IN_PROGRESS":
        return None
    # A timeout may be the build's status, or only that of a phase of a FAILED build.
    phases = build.get("phases", [])
    faulty = [each for each in phases if each.get("phaseStatus", "SUCCEEDED") != "SUCCEEDED"]
    faults = [f"{phase['phaseType']} {phase['phaseStatus']}" for phase in faulty]
    if said := [each.get("message") for phase in faulty for each in phase.get("contexts", [])]:
        log("codebuild said", deployment_id=deployment_id, said=said)
    url = _variables(build.get("exportedEnvironmentVariables", [])).get(_URL_VARIABLE, "")
    return Finish(
        status=_RESULTS.get(status, Result.FAILED),
        error=". ".join([f"CodeBuild ended with {status}", *faults, "See its logs, or Dibs's."]),
        url=url[:2048] if url.startswith(("http://", "https://")) else None,
    )


def deployment_in(event: Any) -> str | None:
    """The deployment that a state-change event is about, unless someone else started the build."""
    environment = event["detail"].get("additional-information", {}).get("environment", {})
    return _variables(environment.get("environment-variables") or []).get(ID_VARIABLE)


@contextmanager
def _calling(deployment_id: str) -> Iterator[None]:
    try:
        with delivering():
            yield
    except DeliveryFailed as failure:
        if failure.said:
            log("codebuild said", deployment_id=deployment_id, said=failure.said)
            failure.cause += " (Dibs's log has the reason)"
        raise


def _variables(pairs: Any) -> dict[str, str]:
    return {each["name"]: each.get("value", "") for each in pairs}
