"""Every way in which the API says no (RFC 9457)."""

from datetime import datetime
from enum import StrEnum
from typing import Any, Self

from msgspec import Struct

from dibs.model.inboxes import NearMiss


class Code(StrEnum):
    """A stable name for a refusal, and its HTTP status."""

    status: int

    def __new__(cls, value: str, status: int) -> Self:
        code = str.__new__(cls, value)
        code._value_ = value
        code.status = status
        return code

    INVALID_REQUEST = "invalid_request", 400
    UNAUTHORIZED = "unauthorized", 401
    FORBIDDEN = "forbidden", 403
    NOT_FOUND = "not_found", 404
    LEASE_NOT_FOUND = "lease_not_found", 404
    NO_MATCHING_MESSAGE = "no_matching_message", 404
    PUBLISH_IN_PROGRESS = "publish_in_progress", 409
    OUTDATED = "outdated", 409
    CHANGED = "changed", 409
    SLUG_TAKEN = "slug_taken", 409
    NO_ORCHESTRATOR = "no_orchestrator", 409
    NEEDS_COMMAND = "needs_command", 409
    FROZEN = "frozen", 409
    CLAIM_LOST = "claim_lost", 409
    ALREADY_RAN = "already_ran", 409
    RUN_IN_PROGRESS = "run_in_progress", 409
    PAUSED = "paused", 409
    SCHEDULE_MISMATCH = "schedule_mismatch", 409
    CONFIGURED = "configured", 409
    LOCK_HELD = "lock_held", 409
    LIMIT_MISMATCH = "limit_mismatch", 409
    INBOX_LEASED = "inbox_leased", 409
    LIMIT_REACHED = "limit_reached", 409
    TOO_LARGE = "too_large", 413
    IDEMPOTENCY_KEY_REUSED = "idempotency_key_reused", 422
    INTERNAL_ERROR = "internal_error", 500
    STORE_UNREACHABLE = "store_unreachable", 503
    INBOX_UNREACHABLE = "inbox_unreachable", 503
    ISSUER_UNREACHABLE = "issuer_unreachable", 503


class Problem(Struct, kw_only=True, omit_defaults=True):
    """A refusal. Programs read `code`; `detail` tells a person what to do next."""

    title: str
    status: int
    code: str
    detail: str
    field: str | None = None
    deployment_id: str | None = None
    retry_at: datetime | None = None
    """For a window that may yet need this caller: ask again, but no sooner than this."""
    stale: bool = False
    """The deployment to follow began before this request, so later changes are not in it."""
    warn: bool = False
    """This is no ordinary skip, so show `detail` to a person."""
    run_id: str | None = None
    window_start: datetime | None = None
    """With a skipped tick: its window, which lasts until `window_end`."""
    window_end: datetime | None = None
    window_status: str | None = None
    """With `already_ran`: how the window's last run ended, or `missed` if it had none."""
    retries: int | None = None
    """With a skipped tick: the job's, which dibs.toml may declare."""
    expires_at: datetime | None = None
    near_misses: list[NearMiss] | None = None
    not_issued: bool = False
    """With `unauthorized`: none of this Dibs's signing keys signed the key."""
    lease_is_open: bool = False
    """With a miss: the lease had not ended, so mail could still have matched."""


def problem(code: Code, detail: str, **members: Any) -> Problem:
    title = code.replace("_", " ").capitalize()
    return Problem(title=title, status=code.status, code=code.value, detail=detail, **members)


KEY_REUSED = problem(
    Code.IDEMPOTENCY_KEY_REUSED,
    "That Idempotency-Key came with a different request before. Use a new key for each request.",
)


class Rejected(Exception):
    """Ends a request that should not have been made. Losing a claim is a result, not this."""

    def __init__(self, code: Code, detail: str, **members: Any) -> None:
        super().__init__(detail)
        self.problem = problem(code, detail, **members)


class StoreUnreachable(Exception):
    """The table, a queue or the settings did not answer. A write may still have landed."""

    advice = "Send the same request again shortly."


class RoleDenied(StoreUnreachable):
    """IAM refused a call. Whatever can go on without the store still does."""

    advice = (
        "Trying again will not help. Deploy the stack from its own template, and check that no "
        "permissions boundary or organization's policy denies that call."
    )


class UnreadableRow(StoreUnreachable):
    """A row is damaged, or in a newer format than this version knows. It is left as it is."""
