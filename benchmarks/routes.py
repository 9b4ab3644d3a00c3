"""The handler CPU and AWS calls of every route and of the sweep, on small data and on far more."""

import random
import time
from itertools import count, product

from benchmarks.harness import median_ms, stack, verdict
from dibs import wiring
from dibs.claims.history import HistoryRow
from dibs.features.inboxes.ses import INCOMING, receive
from dibs.features.workspaces.reports import ReconcilerRow
from dibs.model.codec import decode
from dibs.model.workspaces import MissingReport
from dibs.runtime.http.gateway import serve
from dibs.runtime.keys.signed import issue_token
from dibs.runtime.sweep import sweep
from dibs.tools.local.smtp import ses_event
from tests.support.issuer import Issuer
from tests.support.mail import compose
from tests.support.world import hook

SMALL, LARGE = 10, 1_000
APP, JOB, LOCK = "/v1/apps/{app}", "/v1/jobs/{job}", "/v1/locks/{lock}"
DAILY = {"every": "1d", **hook("daily")}
ISSUER = Issuer(time.time)
ISSUER.url = "http://127.0.0.1"  # The rule has its keys, so nothing is fetched.
# These read the name of everything in their list, so they are timed apart from a plain page.
COUNTING = ("order=attention", "search=a")


class Driver:
    def __init__(self, aws):
        self.aws, self.handler = aws, serve(lambda: aws.services, wiring.routes())
        self.dice, self.numbers, self.cpu = random.Random(), count(), {}

    def call(self, route, body=None, held=None, query="", **parameters):
        token = held and issue_token(
            self.aws.keyring, held.format(**parameters), self.aws.services.clock.now()
        )
        event, began = self.aws.event(route, body, token, query, **parameters), time.process_time()
        answer = self.handler(event, None)
        cpu = 1000 * (time.process_time() - began)
        name = "?".join([route, *(each for each in COUNTING if each in query)])
        self.cpu.setdefault(name, []).append(cpu)
        assert answer["statusCode"] < 400, (route, answer)
        return decode(answer["body"], dict) if answer["body"].startswith("{") else None

    def add_one_of_everything(self):
        name = f"{self.dice.randbytes(3).hex()}-{next(self.numbers)}"
        for app in (name, "old"):
            made = self.call(
                f"POST {APP}/deployments", {"revision": self.dice.randbytes(20).hex()}, app=app
            )
            self.hold(APP + "/deployments/{id}", app=app, id=made["id"])
        self.call(
            "POST /v1/alerts",
            {"key": name, "title": "Disk is full", "body": "x" * self.dice.randrange(500)},
        )
        run = self.call(
            f"POST {JOB}/runs",
            {"cron": f"{self.dice.randrange(60)} 3 1 1 *", "tz": "Asia/Tokyo"},
            job=name,
        )
        self.hold(JOB + "/runs/{id}", job=name, id=run["id"])
        self.call("PUT /v1/workspaces/{id}", {"sandbox_id": name, "state": "running"}, id=name)
        self.call(f"POST {LOCK}/holds", {}, lock=name)
        self.hold(LOCK + "/holds/{id}", lock="old", id=self.take_lock())
        self.call("POST /v1/keys", {"scopes": ["read"]})
        return name, made["id"]

    def take_lock(self):
        return self.call(f"POST {LOCK}/holds", {}, lock="old")["id"]

    def hold(self, path, **parameters):
        self.call(f"POST {path}/heartbeat", {"phase": "working"}, path, **parameters)
        self.call(f"POST {path}/finish", {"status": "succeeded"}, path, **parameters)

    def use_every_route(self):
        name, deployment = self.add_one_of_everything()
        for path in ("apps", "alerts", "jobs", "checks", "locks", "workspaces", "keys", "events"):
            self.call(f"GET /v1/{path}", query="?limit=10")
        for path, query in product(("apps", "jobs", "checks", "locks"), COUNTING):
            self.call(f"GET /v1/{path}", query=f"?limit=10&{query}")
        self.call("GET /v1/alerts", query="?limit=10&search=a")
        self.use_apps(name, deployment)
        self.use_jobs(name)
        self.use_pings()
        self.use_locks()
        self.use_workspaces(name)
        self.use_alerts(name)
        self.use_mail(name)
        self.call("DELETE /v1/keys/{id}", id=self.call("POST /v1/keys", {"scopes": ["read"]})["id"])
        self.call("POST /v1/keys/exchange", {"token": ISSUER.token()})
        for path in ("/", "/v1/health", "/v1/topic", "/v1/verify", "/v1/me", "/openapi.json"):
            self.call(f"GET {path}")
        self.call("GET /page/{file}", file="dibs.js")

    def use_apps(self, name, deployment):
        self.call(f"PUT {APP}/freeze", {"reason": "Sale"}, app="old")
        self.call(f"DELETE {APP}/freeze", app="old")
        self.call(f"GET {APP}/queue", app="old")
        self.call(f"GET {APP}/deployments", query="?limit=10", app="old")
        self.call(f"GET {APP}", app="old")
        self.call(f"GET {APP}/deployments/{{id}}", app="old", id=deployment)
        again = self.call(f"POST {APP}/deployments/{{id}}/redeploy", app="old", id=deployment)
        self.call(f"POST {APP}/deployments/{{id}}/cancel", app="old", id=again["id"])
        self.call(
            f"POST {APP}/deployments/{{id}}/finish",
            {"status": "cancelled"},
            APP + "/deployments/{id}",
            app="old",
            id=again["id"],
        )
        self.call(f"DELETE {APP}", app=name)

    def use_jobs(self, name):
        for route in (f"GET {JOB}", f"GET {JOB}/runs", f"PUT {JOB}/pause", f"DELETE {JOB}/pause"):
            self.call(route, job=name)
        self.call(f"POST {JOB}/dry-run", {"every": "1h"}, job=name)
        self.call(f"DELETE {JOB}/owed", job=name)
        self.call(f"DELETE {JOB}", job=name)
        run = self.call(f"POST {JOB}/start", {"again": True}, job="daily")
        self.hold(JOB + "/runs/{id}", job="daily", id=run["id"])
        self.call("GET /v1/checks/{check}", check="daily")
        self.call("GET /v1/checks/{check}/runs", check="daily")

    def use_pings(self):
        self.call(f"GET {JOB}/ping-url", job="declared")
        secret = self.call(f"POST {JOB}/ping-url", job="declared")["path"].rpartition("/")[2]
        for method in ("GET", "HEAD", "POST"):
            self.call(f"{method} /v1/pings/{{secret}}/{{signal}}", secret=secret, signal="start")
            self.call(f"{method} /v1/pings/{{secret}}", secret=secret)

    def use_locks(self):
        path, holder, waiter = LOCK + "/holds/{id}", self.take_lock(), self.take_lock()
        self.call(f"GET {LOCK}", lock="old")
        self.call(f"GET {LOCK}/holds", query="?limit=10", lock="old")
        self.call(f"DELETE {path}", lock="old", id=holder)
        self.call(f"POST {path}/poll", held=path, lock="old", id=waiter)
        self.hold(path, lock="old", id=waiter)

    def use_workspaces(self, name):
        self.call("GET /v1/workspaces/{id}", id=name)
        self.call("DELETE /v1/workspaces/{id}", id=name)
        table, now = self.aws.services.table, self.aws.services.clock.now()
        report = MissingReport(id=name, reported_at=now, missing=1, found=0, examples=[name])
        table.change(table.read(ReconcilerRow.only()), lambda row: setattr(row, "report", report))
        self.call("GET /v1/reconciler/missing")
        self.call("POST /v1/reconciler/confirm", {"report": name})

    def use_alerts(self, name):
        firing = [{"status": "firing", "labels": {"alertname": name}}]
        self.call("POST /v1/integrations/alertmanager", {"alerts": firing})
        self.call("GET /v1/alert", query=f"?key={name}")
        self.call("POST /v1/alerts/ack", {"key": name})
        silence = self.call("POST /v1/silences", {"prefix": name, "duration": "1h"})
        self.call("GET /v1/silences")
        self.call("DELETE /v1/silences/{id}", id=silence["id"])
        self.call("POST /v1/channels/test")

    def use_mail(self, name):
        services = self.aws.services
        lease = self.call("POST /v1/inboxes/{inbox}/leases", inbox="default")
        services.aws.client("s3").put_object(
            Bucket=services.mail.bucket, Key=INCOMING + name, Body=compose(files={"a.pdf": b"%PDF"})
        )
        receive(
            services, ses_event(name, [lease["address"]], services.clock.now())["Records"][0]["ses"]
        )
        self.call("GET /v1/leases/{id}", id=lease["id"])
        found = self.call("GET /v1/leases/{id}/message", id=lease["id"])
        self.call("GET /v1/leases/{id}/messages", id=lease["id"])
        ids = {"id": lease["id"], "message": found["id"]}
        self.call("GET /v1/leases/{id}/messages/{message}/raw", **ids)
        self.call("GET /v1/leases/{id}/messages/{message}/attachments/{index}", **ids, index="0")
        self.call("DELETE /v1/leases/{id}", id=lease["id"])
        self.call("POST /v1/verify/mail", {"inbox": "default", "label": lease["label"]})
        self.call("GET /v1/inboxes/{inbox}/doctor", inbox="default")

    def medians(self):
        self.cpu = {}
        for _ in range(15):
            self.use_every_route()
        untimed = {route.key for route in wiring.routes()} - self.cpu.keys()
        assert not untimed, f"Add these to use_every_route: {untimed}"
        return {route: sorted(times)[len(times) // 2] for route, times in self.cpu.items()}


def every_route():
    trust = {"ci": ISSUER.rule(jwks=ISSUER.jwks)}
    jobs = {"daily": DAILY, "declared": {"every": "1d"}}
    with stack(jobs=jobs, checks={"daily": DAILY}, trust=trust) as aws:
        driver, results = Driver(aws), []
        for size in (SMALL, LARGE - SMALL):
            for _ in range(size):
                driver.add_one_of_everything()
            results.append(driver.medians())
    small, large = results
    print(f"Handler CPU in ms, with {SMALL} and with {LARGE:,} of everything")
    for route in sorted(large, key=large.get, reverse=True):
        print(f"  {route:56}{small[route]:7.2f}{large[route]:7.2f}")
    growth, route = max((large[r] / small[r], r) for r in large if large[r] > 0.5)
    return verdict("Worst growth of a route's CPU, on 100 times the data", growth, 2, route)


def idle_sweep():
    with stack() as aws:
        costs, services = [], aws.services
        for first, last in ((0, 100), (100, 100_000)):
            aws.seed(HistoryRow.named(f"app#{n}", "id", attempt="{}") for n in range(first, last))
            costs.append(
                median_ms(
                    lambda: sweep(services, wiring.features(), services.clock.now()),
                    9,
                    time.process_time,
                )
            )
    detail = f"{costs[0]:.1f} ms and {costs[1]:.1f} ms of CPU"
    return verdict(
        "A sweep with nothing due, 100,000 rows against 100", costs[1] / costs[0], 1.5, detail
    )


def main():
    return every_route() & idle_sweep()


if __name__ == "__main__":
    main()
