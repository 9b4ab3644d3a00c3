"""A lease's id. With an Idempotency-Key it is `NAME-FINGERPRINT-SECRET`.

The name comes from the caller's keys and names the row, so a resend finds the lease. The secret is
random, so an Idempotency-Key that is easy to guess gives away neither the id nor the label.
"""

from datetime import datetime
from secrets import token_hex

from dibs.model.ids import digest, new_id, nonce_of
from dibs.model.inboxes import LeaseRequest
from dibs.runtime.http.routing import Request


def new_lease_id(now: datetime, request: Request, body: LeaseRequest) -> str:
    if not (key := request.idempotency_key):
        return new_id(now)
    name = digest(request.grant.sender, key)[:16]
    return f"{name}-{request.fingerprint(body)}-{token_hex(6)}{nonce_of(new_id(now, key))}"


def row_name(lease_id: str) -> str:
    return lease_id.partition("-")[0]


def has_same_key(lease_id: str, earlier: str) -> bool:
    if _fingerprint(earlier):
        return row_name(lease_id) == row_name(earlier)
    return nonce_of(lease_id) == nonce_of(earlier)  # All that an id from 0.1.0 has of its key.


def has_other_request(lease_id: str, earlier: str) -> bool:
    return _fingerprint(earlier) not in ("", _fingerprint(lease_id))


def _fingerprint(lease_id: str) -> str:
    return lease_id.partition("-")[2].partition("-")[0]
