"""Reads attempts as 0.2.0 stored them. Frozen: it works on plain JSON, and uses no rule.

In format 2, only the words of a deployment's `error` said that it may have shipped, or that it had
timed out. Format 3 has fields for both. History rows and messages had those words in format 1.
"""

import json
from typing import Any

from dibs.claims.packing import pack, unpack

Json = dict[str, Any]

_DOUBTS = {
    "exited_0_when_stopped": (
        "The command exited 0 after being stopped, and may have shipped. "
        "Publishing again settles it."
    ),
    "went_silent": "It is unknown whether it shipped. Check its logs, then publish again.",
}
_TIMED_OUT = "The build timed out after {}."


def upgrade_claim(item: Json) -> Json:
    kind, new = item["pk"]["S"].split("#")[0], dict(item)
    if "state" in item:
        new["state"] = _repacked(kind, item["state"])
    if "accepted" in item:
        new["accepted"] = {"L": [_repacked(kind, each) for each in item["accepted"]["L"]]}
    return new


def upgrade_history(item: Json) -> Json:
    kind, attempt = item["pk"]["S"].split("#")[1], json.loads(item["attempt"]["S"])
    return item | {"attempt": {"S": json.dumps(_attempt(kind, attempt))}}


def upgrade_message(message: Json) -> Json:
    return message | {"deployment": _attempt("app", message["deployment"])}


def _repacked(kind: str, packed: Json) -> Json:
    """A state, or a request that was granted since, with each of its attempts upgraded."""
    stored = json.loads(unpack(packed["S"]))
    for name in stored.keys() & {"holders", "queue", "ended"}:
        stored[name] = [_attempt(kind, each) for each in stored[name]]
    for name in stored.keys() & {"live", "latest", "failure", "attempt"}:
        stored[name] = stored[name] and _attempt(kind, stored[name])
    return {"S": pack(json.dumps(stored, ensure_ascii=False).encode())}


def _attempt(kind: str, old: Json) -> Json:
    """Every attempt comes through here, with the `kind` of its claim."""
    if kind != "app":
        return old
    error = old.get("error") or ""
    return old | {
        "doubt": next((doubt for doubt, words in _DOUBTS.items() if words in error), None),
        "ended_by_timeout": error.startswith(_TIMED_OUT.format(old.get("timeout"))),
    }
