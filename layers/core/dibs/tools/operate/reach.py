"""Finds what a configuration names that a stack, being in no VPC, cannot reach."""

from collections.abc import Iterator

from msgspec import Struct, structs

from dibs.config.hosts import is_private
from dibs.config.inboxes import ImapInbox
from dibs.config.secrets import Destination
from dibs.config.trust import TrustRule


def private_places(value: object, *path: str) -> Iterator[str]:
    """Such as `channels.ops.url`. The values themselves may be secrets."""
    if isinstance(value, Destination) and is_private(value.host):
        yield ".".join(path)
    if isinstance(value, ImapInbox) and is_private(value.host):
        yield ".".join((*path, "host"))
    if isinstance(value, TrustRule) and not value.jwks:
        yield from private_places(Destination(value.issuer), *path, "issuer")
    parts = structs.asdict(value) if isinstance(value, Struct) else value
    if isinstance(parts, dict):
        for name, part in parts.items():
            yield from private_places(part, *path, name)
