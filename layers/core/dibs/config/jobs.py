"""The `[jobs.*]` and `[sandboxes]` sections."""

from datetime import timedelta

from dibs.config.secrets import Destination, Secret, SigningSecret
from dibs.config.section import Section
from dibs.model.codec import Invalid
from dibs.model.jobs import Terms

MOST_SCHEDULED = 200


class Scheduled(Terms, kw_only=True):
    """Something that Dibs starts itself, with a signed webhook."""

    url: Destination
    secret: SigningSecret

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.every and self.every % timedelta(minutes=1):
            raise Invalid("every", "must be whole minutes, since Dibs ticks once a minute")
        if self.grace and self.grace < timedelta(minutes=2):
            raise Invalid("grace", "must be at least 2m, since a tick can be a minute late")


class E2B(Section, kw_only=True, tag="e2b"):
    api_key: Secret
    url: Destination | None = None
