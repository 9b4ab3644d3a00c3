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
    expires_in: Length | None = None,
    name: str | None = None,
) -> Call[NewKey]:
    body = {"scopes": scopes, "apps": apps, "expires_in": expires_in, "name": name}
    return fetch(api, NewKey, "POST", path_to("keys"), body)


def keys(api: Api) -> Stream[KeyView]:
    return items(api, Page[KeyView], path_to("keys"))


def revoke_key(api: Api, key_id: str) -> Call[Revoked]:
    """Takes an id or the key itself, and sends only the id. Check the answer's `record`."""
    if (found := id_of(key_id)) is None:
        raise DibsError("That is neither an API key nor a key's id. Copy all of it again.")
    return fetch(api, Revoked, "DELETE", path_to("keys", found))
