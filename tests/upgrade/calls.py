"""The API as a user calls it, with no knowledge of how the server works."""

import smtplib
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from uuid import uuid4

from tests.support.live import eventually, http

CLAIM_LOST = (409, "claim_lost")
ALREADY_RAN = (409, "already_ran")
FIRING, RESOLVED = "alert.firing", "alert.resolved"

_TODAY = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)


def day(days_ago):
    return f"{_TODAY - timedelta(days_ago):%Y-%m-%dT%H:%M:%SZ}"


def webhook(receiver, **settings):
    return {"type": "webhook", **receiver.hook, **settings}


def ok(answer):
    assert answer.status < 300, answer.text
    return answer.json if answer.text else None


def path_of(held):
    """The path of a deployment, a run or a hold."""
    if "lock" in held:
        return f"/v1/locks/{held['lock']}/holds/{held['id']}"
    if "app" in held:
        return f"/v1/apps/{held['app']}/deployments/{held['id']}"
    return f"/v1/jobs/{held['job']}/runs/{held['id']}"


def distinct(recorder):
    """What a receiver has been told, once it drops each `webhook-id` that it has seen."""
    return list({message.id: message for message in list(recorder.messages)}.values())


def told(recorder, key):
    return [message.type for message in distinct(recorder) if message.data["key"] == key]


def await_told(recorder, key, *expected):
    eventually(lambda: len(told(recorder, key)) >= len(expected))
    assert told(recorder, key) == list(expected)


def runs_of(recorder, job):
    """The runs that a job's URL was handed, each with its token."""
    return [
        message.data["run"] | {"token": message.data["token"]}
        for message in distinct(recorder)
        if message.type == "job.start" and message.data["run"]["job"] == job
    ]


def starts(recorder, app):
    """The builds that an orchestrator was handed, each with its token."""
    return [
        message.data["deployment"] | {"token": message.data["token"]}
        for message in distinct(recorder)
        if message.type == "deployment.start" and message.data["deployment"]["app"] == app
    ]


def send_mail(server, lease, subject):
    mail = f"From: hello@shop.test\nSubject: {subject}\nX-Dibs-Label: {lease['label']}\n\nHello."
    with smtplib.SMTP(server.smtp) as smtp:
        smtp.sendmail("hello@shop.test", [lease["address"]], mail)


@dataclass
class Api:
    server: object
    key: str | None = None

    def send(self, method, path, body=None, key=None, headers=None):
        """Backs off on 429, as a caller of the polled routes must."""

        def unless_throttled():
            answer = http(self.server, method, path, body, key or self.key, headers)
            return None if answer.status == 429 else answer

        return eventually(unless_throttled)

    def get(self, path):
        return ok(self.send("GET", path))

    def status(self, deployment):
        return self.get(path_of(deployment))["status"]

    def statuses(self, path):
        return [each["status"] for each in self.get(path)["items"]]

    def claim(self, path, body, idempotency_key=None):
        headers = {"idempotency-key": idempotency_key or uuid4().hex}
        return self.send("POST", path, body, headers=headers)

    def publish(self, app, revision, idempotency_key=None, built_by="caller", **work):
        body = {"revision": revision, "built_by": built_by, **work}
        return self.claim(f"/v1/apps/{app}/deployments", body, idempotency_key)

    def ship(self, app, revision, **work):
        return ok(self.finish(ok(self.publish(app, revision, **work))))

    def run(self, job, days_ago, idempotency_key=None, **terms):
        body = {"every": "1d", "scheduled_at": day(days_ago), **terms}
        return self.claim(f"/v1/jobs/{job}/runs", body, idempotency_key)

    def lock(self, name, idempotency_key=None, **request):
        return self.claim(f"/v1/locks/{name}/holds", request, idempotency_key)

    def poll(self, hold):
        return ok(self.send("POST", f"{path_of(hold)}/poll", key=hold["token"]))

    def lease(self, inbox, idempotency_key=None):
        return self.claim(f"/v1/inboxes/{inbox}/leases", {}, idempotency_key)

    def heartbeat(self, held, **progress):
        return self.send("POST", f"{path_of(held)}/heartbeat", progress, held["token"])

    def finish(self, held, status="succeeded", **report):
        body = {"status": status, **report}
        return self.send("POST", f"{path_of(held)}/finish", body, held["token"])

    def cancel(self, deployment):
        return self.send("POST", f"{path_of(deployment)}/cancel")

    def freeze(self, app, **request):
        return ok(self.send("PUT", f"/v1/apps/{app}/freeze", {"reason": "The sale", **request}))

    def alert(self, key, idempotency_key=None, **fields):
        body = {"key": key, "title": f"{key} is down", **fields}
        return ok(self.claim("/v1/alerts", body, idempotency_key))

    def resolve(self, key):
        return ok(self.send("POST", "/v1/alerts", {"key": key, "status": "resolved"}))

    def silence(self, prefix, duration="1h", idempotency_key=None, **fields):
        body = {"prefix": prefix, "duration": duration, **fields}
        return ok(self.claim("/v1/silences", body, idempotency_key))

    def end_silence(self, silence):
        ok(self.send("DELETE", f"/v1/silences/{silence['id']}"))

    def await_delivery(self, key, status):
        """For a key that one channel takes."""

        def deliveries():
            found = self.send("GET", f"/v1/alert?key={key}").json
            return [each["status"] for each in found.get("deliveries", ())]

        eventually(lambda: deliveries() == [status])
