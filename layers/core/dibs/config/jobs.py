"""The `[jobs.*]` and `[sandboxes]` sections."""

from datetime import timedelta

from dibs.config.secrets import Destination, Secret, SigningSecret
from dibs.config.section import Section
from dibs.model.codec import Invalid
from dibs.model.durations import Duration
from dibs.model.jobs import Terms

MOST_SCHEDULED = 200


class Scheduled(Terms, kw_only=True):
    """A job or a check of dibs.toml. With a `url`, Dibs starts it, by a signed webhook."""

    url: Destination | None = None
    secret: SigningSecret | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.url:
            if self.secret:
                raise Invalid("url", "is required with `secret`; leave both out to only declare it")
            return
        if not self.secret:
            raise Invalid("secret", "is required with `url`, to sign what Dibs sends there")
        if self.every and self.every % timedelta(minutes=1):
            raise Invalid("every", "must be whole minutes, since Dibs ticks once a minute")
        if self.grace and self.grace < timedelta(minutes=2):
            raise Invalid("grace", "must be at least 2m, since a tick can be a minute late")


class ConfiguredJob(Scheduled, kw_only=True):
    timeout: Duration | None = None
    """The longest that a run may take: under `dibs run`, or after a ping to `/start`."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.timeout and self.url:
            raise Invalid("timeout", "goes with a job that has no `url`; take one of the two out")


class E2B(Section, kw_only=True, tag="e2b"):
    api_key: Secret
    url: Destination | None = None
