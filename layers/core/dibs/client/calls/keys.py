"""API keys."""

from collections.abc import Sequence

from dibs.client.api import Api, fetch, items, path_to
from dibs.client.errors import DibsError
from dibs.client.steps import Call, Length, Stream
from dibs.model.fields import Page
from dibs.model.keys import KeyView, NewKey, Revoked, id_of


def create_key(
    api: Api,
    scopes: Sequence[str],
    *,
    apps: Sequence[str] | None = None,
    jobs: Sequence[str] | None = None,
    locks: Sequence[str] | None = None,
    alerts: Sequence[str] | None = None,
    inboxes: Sequence[str] | None = None,
    expires_in: Length | None = None,
    name: str | None = None,
) -> Call[NewKey]:
    """A key that names any app, job, lock, alert or inbox touches nothing else."""
    limits = {"apps": apps, "jobs": jobs, "locks": locks, "alerts": alerts, "inboxes": inboxes}
    body = {"scopes": scopes, **limits, "expires_in": expires_in, "name": name}
    return fetch(api, NewKey, "POST", path_to("keys"), body)


def keys(api: Api) -> Stream[KeyView]:
    return items(api, Page[KeyView], path_to("keys"))


def revoke_key(
    api: Api, key_id: str, *, descendants: bool = False, reason: str | None = None
) -> Call[Revoked]:
    """Takes an id or the key itself, and sends only the id. Check the answer's `record`.

    The listed keys that come from it live on, unless `descendants` is set. The answer names them.
    """
    if (found := id_of(key_id)) is None:
        raise DibsError("That is neither an API key nor a key's id. Copy all of it again.")
    query = {"descendants": "true" if descendants else None, "reason": reason}
    return fetch(api, Revoked, "DELETE", path_to("keys", found), query=query)
