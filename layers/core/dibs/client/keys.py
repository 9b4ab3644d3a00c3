"""API keys."""

from collections.abc import Sequence

from dibs.client.transport import Length, Transport, path_to
from dibs.model.codec import decode
from dibs.model.keys import NewKey


class Keys(Transport):
    def create_key(
        self,
        scopes: Sequence[str],
        *,
        apps: Sequence[str] | None = None,
        expires_in: Length | None = None,
    ) -> NewKey:
        body = {"scopes": scopes, "apps": apps, "expires_in": expires_in}
        return decode(self.request("POST", path_to("keys"), body)[1], NewKey)

    def revoke_key(self, key_id: str) -> None:
        self.request("DELETE", path_to("keys", key_id))
