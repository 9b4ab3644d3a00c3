"""Which trust rule a token's claims meet, and whose token it is."""

from collections.abc import Iterator, Mapping

from dibs.config.trust import Claims, TrustRule
from dibs.model.fields import clip, one_line
from dibs.model.keys import LONGEST_NAME

# Only someone who may write to a repository causes these. Others, such as `pull_request_target`,
# can run for a stranger with the repository's own id and the `ref` of its main branch.
_WRITERS_EVENTS = {"push", "release", "schedule", "workflow_dispatch"}
# Before GitLab 18.2.2, a fork's merge request could run with the parent's `project_id`.
_STRANGERS_PIPELINES = {"merge_request_event", "external_pull_request_event"}
_PERSON_AND_PLACE = (("actor", "repository"), ("user_login", "project_path"))


class Untrusted(Exception):
    """The message is for the rule's owner, and never for the caller."""


def matching(rules: Mapping[str, TrustRule], claims: Claims) -> list[str]:
    """The names of the rules that these claims meet, in the order of dibs.toml."""
    issuers = [each.rstrip("/") for each in claims.get("iss", ())]
    objections = {
        name: ", and ".join(_objections(rule, claims))
        for name, rule in rules.items()
        if issuers == [rule.issuer]
    }
    if not objections:
        raise Untrusted(f"no rule has the issuer {_shown(issuers)}")
    if all(objections.values()):
        raise Untrusted("; ".join(f"trust.{name} {why}" for name, why in objections.items()))
    return [name for name, why in objections.items() if not why]


def bearer_of(claims: Claims) -> str | None:
    """Such as "octocat in acme/shop"."""
    for names in (*_PERSON_AND_PLACE, ("sub",)):
        if all(claims.get(name) for name in names):
            whole = one_line(" in ".join(claims[name][0] for name in names))
            return clip(whole, LONGEST_NAME) or None
    return None


def _objections(rule: TrustRule, claims: Claims) -> Iterator[str]:
    wanted = rule.wanted
    if rule.audience not in claims.get("aud", ()):
        yield f"wants aud {_shown([rule.audience])} but got {_shown(claims.get('aud', []))}"
    for name, patterns in wanted.items():
        found = claims.get(name, [])
        if not any(_covers(pattern, value) for pattern in patterns for value in found):
            yield f"wants {name} {_shown(patterns)} but got {_shown(found)}"
    risky = {
        "event_name": set(claims.get("event_name", ())) - _WRITERS_EVENTS,
        "pipeline_source": set(claims.get("pipeline_source", ())) & _STRANGERS_PIPELINES,
    }
    for name, values in risky.items():
        if unnamed := sorted(values.difference(wanted.get(name, ()))):
            yield f"does not name the {name} {_shown(unnamed)}, which a stranger may cause"


def _covers(pattern: str, value: str) -> bool:
    return value.startswith(pattern[:-1]) if pattern.endswith("*") else value == pattern


def _shown(values: list[str]) -> str:
    return clip(" or ".join(f"`{each}`" for each in values), 200) or "none"
