"""An OIDC issuer on loopback, whose tokens have the claims that each platform documents."""

import json
import threading
import time
from contextlib import contextmanager
from urllib.parse import parse_qs, urlsplit
from uuid import uuid4

import jwt
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from dibs.tools.local.server import Outgoing, serving

GITHUB = {
    "sub": "repo:acme/shop:ref:refs/heads/main",
    "actor": "octocat",
    "repository": "acme/shop",
    "repository_id": "123456",
    "repository_owner_id": "65",
    "ref": "refs/heads/main",
    "ref_type": "branch",
    "event_name": "push",
    "run_attempt": "1",
}
GITLAB = {
    "sub": "project_path:acme/shop:ref_type:branch:ref:main",
    "user_login": "tanuki",
    "project_path": "acme/shop",
    "project_id": "20",
    "job_project_id": "20",
    "namespace_id": "72",
    "pipeline_source": "push",
    "ref": "main",
    "ref_protected": "true",
    "runner_id": 1,
    "ci_config_sha": None,
}
KUBERNETES = {
    "aud": ["dibs"],
    "sub": "system:serviceaccount:billing:meter",
    "kubernetes.io": {"namespace": "billing", "serviceaccount": {"name": "meter", "uid": "a1"}},
}
AWS = {
    "sub": "arn:aws:iam::123456789012:role/reports",
    "https://sts.amazonaws.com/": {"aws_account": "123456789012", "source_region": "us-east-1"},
}
RUNNER_TOKEN = "the-runners-own"


class Issuer:
    def __init__(self, now):
        self.now, self.url, self.asked, self.status = now, "", [], 200
        self.discovery, self.answers = {}, threading.Event()
        self.answers.set()
        self.rotate()

    def rotate(self, algorithm="RS256"):
        """Sign with a new key, and withdraw the old one."""
        self.algorithm, self.kid = algorithm, uuid4().hex
        if algorithm == "RS256":
            self.key = rsa.generate_private_key(65537, 2048)
        else:
            self.key = ec.generate_private_key(ec.SECP384R1())

    @property
    def jwks(self):
        public = jwt.get_algorithm_by_name(self.algorithm).to_jwk(self.key.public_key(), True)
        return json.dumps({"keys": [{**public, "kid": self.kid, "use": "sig"}]})

    @property
    def fetches(self):
        return sum("well-known" in each for each in self.asked)

    def rule(self, claims=None, **fields):
        claims = claims or {"repository_id": "123456", "ref": "refs/heads/main"}
        return {"issuer": self.url, "claims": claims, "scopes": ["build"], **fields}

    def claims(self, shape=GITHUB, **changes):
        now = int(self.now())
        standard = {"iss": self.url, "aud": "dibs", "iat": now, "nbf": now, "exp": now + 300}
        return {**standard, "jti": uuid4().hex, **shape, **changes}

    def token(self, shape=GITHUB, *, kid=None, **changes):
        claims = self.claims(shape, **changes)
        return jwt.encode(claims, self.key, self.algorithm, {"kid": kid or self.kid})

    @property
    def github_environment(self):
        return {
            "ACTIONS_ID_TOKEN_REQUEST_URL": f"{self.url}/token?api-version=2.0",
            "ACTIONS_ID_TOKEN_REQUEST_TOKEN": RUNNER_TOKEN,
        }

    def __call__(self, incoming):
        self.asked.append(incoming.target)
        self.answers.wait()
        target = urlsplit(incoming.target)
        if self.status != 200:
            return Outgoing(self.status)
        if target.path == "/.well-known/openid-configuration":
            found = {"issuer": self.url, "jwks_uri": f"{self.url}/keys", **self.discovery}
            return Outgoing(200, json.dumps(found).encode())
        if target.path == "/keys":
            return Outgoing(200, self.jwks.encode())
        if incoming.headers.get("authorization") != f"Bearer {RUNNER_TOKEN}":
            return Outgoing(403)
        (audience,) = parse_qs(target.query)["audience"]
        return Outgoing(200, json.dumps({"value": self.token(aud=audience)}).encode())


@contextmanager
def issuing(now=time.time):
    issuer = Issuer(now)
    with serving(issuer) as issuer.url:
        try:
            yield issuer
        finally:
            issuer.answers.set()
