"""Reads a job or a check as 0.2.0 stored it. Frozen: it works on plain JSON, and uses no rule.

Format 2 kept which alerts were open, where format 3 keeps the runs that went wrong.
"""

import json
from datetime import datetime

from dibs.claims.format2 import Json
from dibs.claims.packing import pack, unpack

_KEPT = (
    *("name", "fence", "holders", "expiries", "queue", "ended", "recent", "tags"),
    *("terms", "starter", "paused", "latest", "repeat_id"),
)


def upgrade_job(item: Json) -> Json:
    if "state" not in item:
        return item
    state = _state(json.loads(unpack(item["state"]["S"])))
    return item | {"state": {"S": pack(json.dumps(state, ensure_ascii=False).encode())}}


def _state(old: Json) -> Json:
    failures, blamed = old.get("failures") or {}, old.get("blamed") or {}
    failure = old.get("failure")
    runs = [*old.get("ended", []), *filter(None, [old.get("latest"), failure])]
    times = [old.get("calm_since"), blamed.get("at"), failures.get("told_at")]
    times += [run.get("finished_at") for run in runs]
    is_mended = failures.get("spans") and not blamed
    kinds = [kind for kind in old.get("alerting", []) if not (kind == "failed" and is_mended)]
    return {name: old[name] for name in _KEPT if name in old} | {
        "windows": {
            "next": old.get("next_window"),
            "recent": old.get("windows", []),
            "owed": _since(old.get("owed", []), old.get("owes_from")),
            "failed": failures.get("spans", []),
            "unlisted_before": failures.get("unlisted_before"),
            "kept_for": (old.get("terms") or {}).get("catch_up"),
        },
        "retry": failure and {"after": failure, "is_late": blamed.get("run_id") == failure["id"]},
        "setbacks": {kind: _setback(old, kind, runs) for kind in kinds},
        "reviewed_at": max(filter(None, times), key=datetime.fromisoformat, default=None),
    }


def _since(spans: list[Json], owes_from: str | None) -> list[Json]:
    return [
        each | {"start": max(each["start"], owes_from, key=datetime.fromisoformat)}
        for each in spans
        if owes_from and datetime.fromisoformat(owes_from) < datetime.fromisoformat(each["end"])
    ]


def _setback(old: Json, kind: str, runs: list[Json]) -> Json:
    """The run, or as much as is known of one that has moved to the history."""
    blamed = old.get("blamed") or {}
    statuses = {"failed": ("failed", "cancelled")}.get(kind, (kind,))
    for run in runs:
        is_final = not run.get("retry_at") or run["id"] == blamed.get("run_id")
        if run["status"] in statuses and is_final:
            return run
    if kind == "missed" or not blamed:
        windows = [each[0] for each in old.get("windows", []) if each[1] in statuses]
        blamed = {"run_id": "unknown", "window": (windows or [runs[0]["window_start"]])[-1]}
    return {
        "id": blamed["run_id"],
        "job": old["name"],
        "window_start": blamed["window"],
        "status": kind,
    }
