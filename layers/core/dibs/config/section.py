"""What the sections of `dibs.toml` have in common."""

from dibs.config.secrets import Destination, SigningSecret
from dibs.model.fields import Input


class Section(Input, kw_only=True, omit_defaults=True):
    pass


class Webhook(Section, kw_only=True):
    """A receiver of signed requests."""

    url: Destination
    secret: SigningSecret
