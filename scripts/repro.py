"""Replays the triple publish and the duplicate alert through the built functions, then the
sample event of every other function. Run it with `make repro`."""

import json
import os
import string
import sys
from contextlib import ExitStack
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa

from dibs.config.schema import Config
from dibs.features.inboxes.ses import INCOMING
from dibs.features.keys.signing import ensure_keyring
from dibs.model.codec import convert
from dibs.model.keys import KeyRequest, Scope
from dibs.runtime.keys.signed import issue_key, issue_ticket, issue_token
from dibs.runtime.settings import Settings
from dibs.system.aws import Aws
from dibs.system.clock import Clock
from dibs.tools.local.api import Invoke
from dibs.tools.local.demo.scene import at_once
from dibs.tools.local.emulator import await_port, emulator, isolated_environment
from dibs.tools.local.receiver import receiving
from dibs.tools.local.resources import create_resources
from dibs.tools.local.template import Template
from dibs.tools.local.triggers import Triggers
from scripts.built import ROOT, WithDocker, WithoutDocker, build, has_docker

_EVERY_PART = {"MailDomain": "inbox.test", "CloudWatchAlarms": "*", "CodeBuildProject": "apps"}


class Repro:
    def __init__(self, running: ExitStack, folder: Path, use_docker: bool) -> None:
        endpoint = running.enter_context(emulator())
        environment = isolated_environment(endpoint)
        os.environ.clear()
        os.environ.update(environment)
        build(folder)
        await_port(endpoint)
        self.template, self.aws, self.clock = Template(_EVERY_PART), Aws(), Clock()
        create_resources(self.template, self.aws)
        self.received: list[str] = []
        receiver = running.enter_context(receiving(lambda each: self.received.append(each.type)))
        hook = {"type": "webhook", **receiver}
        settings = Settings(self.aws, self.clock, "/dibs/dibs", timedelta(0))
        rule, id_token = _trusted_token(self.clock.now())
        config = {"orchestrator": hook, "channels": {"ops": hook}, "trust": {"sample": rule}}
        settings.push_config(convert(config, Config))
        self.keyring = ensure_keyring(settings, self.clock.now())
        key = issue_key(
            self.keyring, KeyRequest(scopes=[Scope.ADMIN], name="admin"), self.clock.now()
        )
        self.values = {"KEY": key.key, "ID_TOKEN": id_token, "NOW": self.clock.now().isoformat()}
        mail = {"Key": f"{INCOMING}sample-mail", "Body": b"Subject: A sample\r\n\r\nHello.\r\n"}
        self.aws.client("s3").put_object(Bucket=self.template.values["MailBucket"], **mail)
        self.invoke: Invoke = (
            WithDocker(folder, self.template, endpoint)
            if use_docker
            else WithoutDocker(folder, self.template, running)
        )

    def send_sample(self, function: str) -> Any:
        name = Path(dict(self.template.functions())[function]["CodeUri"]).name
        sample = string.Template((ROOT / "events" / f"{name}.json").read_text())
        answer = self.invoke(function, json.loads(sample.safe_substitute(self.values)))
        shown = (
            f"{answer['statusCode']} {answer.get('body', '')}"
            if "statusCode" in answer
            else json.dumps(answer)
        )
        print(f"   events/{name}.json: {shown[:150]}\n", end="", flush=True)
        return answer

    def replay(self) -> bool:
        print("Publish, three times at once")
        publishes = at_once(3, lambda _: self.send_sample("Publish"))
        print("The same alert, twice at once")
        alerts = at_once(2, lambda _: self.send_sample("Alerts"))
        with Triggers(self.template, self.aws, self.invoke, timedelta(days=3650)) as triggers:
            any(len(self.received) >= 2 for _ in self.clock.polls(120))
            triggers.drain(10)
        delivered = sorted(self.received)
        print(f"Relay and Deliver sent: {', '.join(delivered)}")

        path = min(publishes, key=lambda each: each["statusCode"])["headers"]["location"]
        token = issue_token(self.keyring, path, self.clock.now())
        self.values |= {"DEPLOYMENT_ID": path.rpartition("/")[2], "TOKEN": token}
        # For an attempt that no sample changes, since no gateway is here to take a hint.
        self.values["TICKET"] = issue_ticket(self.keyring, "app#idle", "none", self.clock.now())
        print("Every other function's sample")
        rest = [
            self.send_sample(n)
            for n, _ in self.template.functions()
            if n not in ("Publish", "Alerts")
        ]
        return (
            sorted(each["statusCode"] for each in publishes + alerts) == [200, 201, 202, 409, 409]
            and delivered == ["alert.firing", "deployment.start"]
            and not any(_failed(each) for each in rest)
        )


def _trusted_token(now: datetime) -> tuple[dict[str, Any], str]:
    """A trust rule with its issuer's key, so nothing is fetched, and a token that meets it."""
    key, issuer = rsa.generate_private_key(65537, 2048), "http://127.0.0.1"
    jwks = json.dumps({"keys": [jwt.algorithms.RSAAlgorithm.to_jwk(key.public_key(), True)]})
    rule = {"issuer": issuer, "jwks": jwks, "claims": {"sub": "sample"}, "scopes": ["read"]}
    claims = {"iss": issuer, "aud": "dibs", "sub": "sample", "exp": now + timedelta(hours=1)}
    return rule, jwt.encode(claims, key, "RS256")


def _failed(answer: Any) -> bool:
    refused = answer.get("statusCode", 200) >= 400
    return bool(refused or "errorType" in answer or answer.get("batchItemFailures"))


def main() -> int:
    use_docker = "--no-docker" not in sys.argv and has_docker()
    print(f"Building, to run under {'sam local invoke' if use_docker else 'aws-lambda-rie'}.")
    folder = ROOT / ".aws-sam" / "repro"
    with ExitStack() as running:
        held = Repro(running, folder, use_docker).replay()
    print("OK: one build, one alert." if held else f"FAILED. See {folder / 'functions.log'}.")
    return 0 if held else 1


if __name__ == "__main__":
    sys.exit(main())
