"""A CloudWatch alarm's change of state, as an alert."""

import re
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from msgspec import structs

from dibs.features.alerts.actions import Answer, Intake
from dibs.features.alerts.events import Event, resolve_of
from dibs.model.alerts import Alert, Severity, State
from dibs.model.events import Actor
from dibs.model.fields import clip, one_line
from dibs.model.ids import digest
from dibs.runtime.services import Services

_LONGEST_NAME = 150
_CLOUDWATCH = Actor("CloudWatch")


def take_alarm(services: Services, event: Mapping[str, Any]) -> Answer | None:
    """INSUFFICIENT_DATA is neither good news nor bad, so it changes nothing."""
    detail = event["detail"]
    name, state = one_line(detail["alarmName"]), detail["state"]
    short = name if len(name) <= _LONGEST_NAME else clip(name, _LONGEST_NAME) + digest(name)[:8]
    key = f"cloudwatch/{event['account']}/{short}"
    # Events come in no order, and sometimes twice, so each keeps its own time.
    event_id, at = digest(key, state["timestamp"]), datetime.fromisoformat(state["timestamp"])
    intake = Intake(services, is_live=False)
    if state["value"] == "OK":
        return intake.take(structs.replace(resolve_of(key, event_id, at), actor=_CLOUDWATCH))
    if state["value"] != "ALARM":
        return None
    description = detail.get("configuration", {}).get("description") or ""
    marked = re.search(r"(?<![A-Z0-9])P[0-3](?![A-Z0-9])", f"{name} {description}")
    alert = Alert(
        key=key,
        title=name,
        severity=Severity(marked[0]) if marked else Severity.P2,
        body="\n".join(filter(None, [description, state.get("reason")])),
        labels={"account": event["account"], "region": event["region"]},
    )
    return intake.take(
        Event(
            id=event_id,
            state=State.FIRING,
            alert=alert,
            at=at,
            source_resolves=True,
            actor=_CLOUDWATCH,
        )
    )
