"""A declared job's ping URL."""

from typing import Annotated

from msgspec import Meta, Struct

from dibs.model.fields import Input, Why


class PingUrl(Struct):
    path: str
    """What follows the API's own URL. Its last segment is the secret."""
    generation: int
    """How many times it has been replaced."""


class ReplacePingUrl(Input, kw_only=True):
    generation: Annotated[int, Meta(ge=0)] | None = None
    """That of the URL to replace. With it, a resent request replaces nothing more."""
    reason: Why | None = None
    """For the event log."""
