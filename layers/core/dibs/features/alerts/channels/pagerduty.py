"""PagerDuty's Events API v2."""

from dibs.config.channels import PagerDutyChannel
from dibs.features.alerts.channels.notice import LINK_TEXT, Notice
from dibs.model.alerts import Severity, State
from dibs.model.codec import encode
from dibs.runtime.services import Services
from dibs.system import web

_URL = "https://events.pagerduty.com/v2/enqueue"
_SEVERITIES = {
    Severity.P0: "critical",
    Severity.P1: "error",
    Severity.P2: "warning",
    Severity.P3: "info",
}


def send(services: Services, channel: PagerDutyChannel, notice: Notice) -> str:
    alert, answer = notice.alert, ""

    def post(action: str, incident: str, **details: object) -> str:
        # Keys and titles are shorter than PagerDuty's limits of 255 and 1,024 characters.
        dedup_key = f"{alert.key}#{incident}" if incident else alert.key
        event = {"routing_key": str(channel.routing_key), "dedup_key": dedup_key, **details}
        body = encode(event | {"event_action": action})
        return str(web.call(services.clock, "POST", channel.url or _URL, body))

    if notice.state is State.FIRING and not notice.acknowledged_by:
        payload = {
            "summary": notice.headline,
            "source": "dibs",
            "severity": _SEVERITIES[alert.severity],
            "timestamp": notice.at,
            "custom_details": {"body": notice.body, "labels": alert.labels},
        }
        links = [{"href": notice.link, "text": LINK_TEXT}] if notice.link else []
        answer = post("trigger", notice.incident, payload=payload, links=links)
    action = "acknowledge" if notice.acknowledged_by else "resolve"
    answers = services.clock.concurrently(lambda each: post(action, each), notice.others)
    return answer or answers[0]
