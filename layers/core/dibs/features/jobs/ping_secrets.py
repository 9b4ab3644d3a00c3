"""The secret of a ping URL: a job's name and generation, signed. Checking one needs no table."""

import hmac
import re
from collections.abc import Iterable

from dibs.runtime.keys.keyring import Keyring, SigningKey

# Secret scanners can find a credential by its prefix.
_SECRET = re.compile(r"dibs_ping_([0-9]{1,9})_[0-9a-f]{32}")


def secret_of(key: SigningKey, job: str, generation: int) -> str:
    # What an API key signs has no spaces, so neither can pass for the other.
    signature = hmac.digest(key.secret.encode(), f"ping {job} {generation}".encode(), "sha256")
    return f"dibs_ping_{generation}_{signature[:16].hex()}"


def signed_for(keyring: Keyring, jobs: Iterable[str], secret: str) -> tuple[str, int] | None:
    """Which of these jobs the secret was made for, and its generation."""
    if not (found := _SECRET.fullmatch(secret)):
        return None
    generation = int(found[1])
    for job in jobs:
        if any(hmac.compare_digest(secret, secret_of(k, job, generation)) for k in keyring.keys):
            return job, generation
    return None


def without_secrets(output: str) -> str:
    """A script that runs with `set -x` prints its own ping URL."""
    return _SECRET.sub("[secret]", output)
