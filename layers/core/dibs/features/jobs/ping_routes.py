"""Pings, as Healthchecks.io takes them, and the secret URL to which a declared job sends them."""

import re
from datetime import datetime

from dibs.claims import engine
from dibs.config.jobs import ConfiguredJob
from dibs.features.jobs import pings
from dibs.features.jobs.ping_secrets import secret_of, signed_for, without_secrets
from dibs.features.jobs.rows import JobRow
from dibs.features.jobs.rules import Job
from dibs.features.jobs.scheduler import following
from dibs.model.claims import LONGEST_ERROR
from dibs.model.ids import new_id
from dibs.model.keys import Scope
from dibs.model.pings import PingUrl, ReplacePingUrl
from dibs.model.problems import Code, Problem, Rejected, problem
from dibs.runtime.http.routing import Access, Reply, Request, Router
from dibs.runtime.services import Services
from dibs.system.telemetry import record

router = Router()

_PINGS = "/v1/pings"
_PING_URL = "/v1/jobs/{job}/ping-url"
_EXIT_STATUS = re.compile(r"-?[0-9]{1,10}")  # Windows has statuses beyond 255.
_LARGEST_OUTPUT = 6 * 1024 * 1024  # All that Lambda lets through.
_OK = Reply(200, "OK", {"content-type": "text/plain; charset=utf-8"})
_UNKNOWN = problem(
    Code.NOT_FOUND,
    "No declared job has this ping URL. `dibs job ping-url JOB` prints the current one.",
)


@router.route(f"GET {_PING_URL}", [Scope.JOB], answers={200: PingUrl})
def get_ping_url(services: Services, request: Request) -> Reply:
    """Give a declared job's secret ping URL."""
    return _url_of(services, services.table.read(_declared_row(services, request)).load())


@router.route(f"POST {_PING_URL}", [Scope.JOB], answers={200: PingUrl})
def replace_ping_url(services: Services, request: Request, body: ReplacePingUrl) -> Reply:
    """Give a declared job a new ping URL. The old one stops working at once."""

    def replace(job: Job, _now: datetime) -> None:
        if body.generation in (None, job.ping_generation):
            job.ping_generation += 1

    row, actor = _declared_row(services, request), request.actor(body.reason)
    return _url_of(services, engine.act(services, row, actor, "job.replace_ping_url", replace))


def ping(services: Services, request: Request, body: bytes) -> Reply | Problem:
    """Record a run's success or, by `signal`, its `start`, its `fail` or its exit status."""
    declared, signal = _declared(services), request.path.get("signal") or "0"
    signed = signed_for(services.settings.keyring, declared, request.path["secret"])
    if not signed:
        return _UNKNOWN
    if not (signal in ("start", "fail", "log") or _EXIT_STATUS.fullmatch(signal)):
        advice = "After the secret, put nothing, /start, /fail, /log or an exit status such as /1."
        return problem(Code.NOT_FOUND, advice)
    name, generation = signed
    terms, run_id = declared[name], new_id(services.clock.now())
    follow = following(services, terms)
    error = None if signal in ("start", "log") else _error_of(signal, body)

    def rule(job: Job, now: datetime) -> bool:
        if job.ping_generation != generation:
            return False
        if signal == "log":
            return True
        follow(job, now)
        if signal == "start":
            pings.start(job, run_id, now, terms.timeout)
        else:
            pings.finish(job, run_id, now, error)
        return True

    if not engine.apply(services, JobRow.named(name), rule):
        record("ping.replaced", job=name)
        return _UNKNOWN
    record("ping.taken", job=name, signal=signal)
    return _OK


for method in ("GET", "HEAD", "POST"):
    for suffix, path in {"": "{secret}", "_with_signal": "{secret}/{signal}"}.items():
        router.route(
            f"{method} {_PINGS}/{path}",
            Access.ANYONE,
            name=f"ping_by_{method.lower()}{suffix}",
            answers={200: str},
            refusals=[Code.STORE_UNREACHABLE],
            largest_body=_LARGEST_OUTPUT,
        )(ping)


def _error_of(signal: str, body: bytes) -> str | None:
    if signal != "fail" and int(signal) == 0:
        return None
    cause = "It reported a failure." if signal == "fail" else f"It exited with status {signal}."
    output = without_secrets(body.decode(errors="replace")).strip()
    room = LONGEST_ERROR - len(cause) - 1
    end = output if len(output) <= room else "…" + output[1 - room :]
    return f"{cause}\n{end}".strip()


def _declared(services: Services) -> dict[str, ConfiguredJob]:
    return {name: terms for name, terms in services.settings.config.jobs.items() if not terms.url}


def _declared_row(services: Services, request: Request) -> JobRow:
    if (name := request.path["job"]) not in _declared(services):
        raise Rejected(
            Code.NOT_FOUND,
            f"{name} is not a declared job, so it has no ping URL. Give dibs.toml a "
            f"[jobs.{name}] with a schedule and no `url`, and run `dibs config push`.",
        )
    return JobRow.named(name)


def _url_of(services: Services, job: Job) -> Reply:
    key = services.settings.keyring.signer(services.clock.now())
    secret = secret_of(key, job.name, job.ping_generation)
    return Reply(200, PingUrl(f"{_PINGS}/{secret}", job.ping_generation))
