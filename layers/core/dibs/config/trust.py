"""The `[trust.*]` sections: whose OIDC tokens may be exchanged for a key, and what it may do."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any

from msgspec import Meta, Struct

from dibs.config.secrets import Destination
from dibs.model.codec import Invalid, decode, encode
from dibs.model.fields import line
from dibs.model.keys import DEFAULT_AUDIENCE, Permissions, Scope

MOST_RULES = 100
DISCOVERY_PATH = "/.well-known/openid-configuration"

# Not `repository` or `project_path`, since a name that is given up can be taken by anyone. Nor
# GitLab's `job_project_id`, which a fork's merge request has too.
_OWNER_CLAIMS = (
    *("repository_id", "repository_owner_id", "project_id", "namespace_id", "sub"),
    *("kubernetes.io.namespace", "https://sts.amazonaws.com/.aws_account"),
)

Claims = dict[str, list[str]]
"""Each claim's values as text. One that is inside another has a dotted name."""


class KeySet(Struct):
    """A JWKS: the public keys with which an issuer signs."""

    keys: Annotated[list[dict[str, Any]], Meta(min_length=1, max_length=100)]


class TrustRule(Permissions, kw_only=True, omit_defaults=True):
    issuer: Annotated[str, line(500)]
    audience: Annotated[str, line(500)] = DEFAULT_AUDIENCE
    claims: dict[str, Any]
    jwks: str | None = None
    """The issuer's keys, if Dibs cannot fetch them."""

    def __post_init__(self) -> None:
        if Scope.ADMIN in self.scopes:
            raise Invalid(
                "scopes", "has `admin`, but an exchanged key makes no keys; use `operate`"
            )
        super().__post_init__()
        self.issuer = self.issuer.strip().removesuffix(DISCOVERY_PATH).rstrip("/")
        self.audience = self.audience.strip()
        if self.jwks is None:
            _check_issuer(self.issuer)
        else:
            _check_key_set(self.jwks)
        _check_claims(self.claims)

    @property
    def wanted(self) -> Claims:
        return {name: [*map(str.strip, values)] for name, values in flatten(self.claims).items()}


def flatten(claims: Mapping[str, Any]) -> Claims:
    """Issuers send ids and flags as strings, and people write `123` and `true`. Both are text."""
    return {
        name: [each if isinstance(each, str) else encode(each).decode() for each in values]
        for name, values in _leaves(claims)
    }


def _leaves(claims: Mapping[str, Any]) -> Iterator[tuple[str, list[Any]]]:
    unvisited = [("", claims)]
    while unvisited:
        prefix, table = unvisited.pop()
        for name, value in table.items():
            if isinstance(value, dict) and value:
                unvisited.append((f"{prefix}{name}.", value))
            else:
                yield prefix + name, value if isinstance(value, list) else [value]


def _check_claims(claims: Mapping[str, Any]) -> None:
    is_pinned = False
    for name, values in _leaves(claims):
        place = f"claims.{name}"
        if not values or not all(isinstance(each, str | int) for each in values):
            raise Invalid(place, "must be text, a whole number, true or false, or a list of those")
        texts = [str(each).strip() for each in values]
        if any("*" in each[:-1] for each in texts):
            raise Invalid(place, "may have a `*` only at its end")
        is_pinned |= name in _OWNER_CLAIMS and all(each and "*" not in each for each in texts)
    if not is_pinned:
        raise Invalid(
            "claims",
            "names no owner, so it could admit anyone who uses that issuer; add one of these, with "
            "no `*`: `repository_id` or `repository_owner_id` for GitHub, `project_id` or "
            "`namespace_id` for GitLab, or `sub`",
        )


def _check_issuer(issuer: str) -> None:
    try:
        Destination.parse(issuer)
    except ValueError as error:
        raise Invalid("issuer", str(error)) from None
    if any(sign in issuer for sign in "?#@"):
        raise Invalid("issuer", "must be the `iss` of its tokens, which has no login or query")


def _check_key_set(text: str) -> None:
    try:
        keys = decode(text, KeySet).keys
    except Invalid:
        raise Invalid("jwks", 'must be the JSON of a key set, such as {"keys": [{…}]}') from None
    if any("d" in key or "k" in key for key in keys):
        raise Invalid("jwks", "has a secret key in it; give only the issuer's public keys")
