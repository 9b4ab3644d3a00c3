"""AWS clients with explicit timeouts and retries, each made on first use."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import botocore.session
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from dibs.model.problems import StoreUnreachable

# The SDK's defaults wait 60 s a try, and its number of tries changes between versions.
_PATIENCE = Config(
    connect_timeout=1,
    read_timeout=3,
    retries={"mode": "standard", "total_max_attempts": 3},
    max_pool_connections=64,
    tcp_keepalive=True,
    parameter_validation=False,  # The services validate too, and this is a fifth of a call's CPU.
)


class Aws:
    def __init__(self) -> None:
        self._session = botocore.session.get_session()
        self._clients: dict[tuple[str, str | None], Any] = {}
        self._lock = threading.Lock()

    def client(self, service: str, region: str | None = None) -> Any:
        if (service, region) not in self._clients:
            with self._lock:  # Clients are thread-safe; making them is not.
                if (service, region) not in self._clients:
                    made = self._session.create_client(service, region, config=_PATIENCE)
                    self._clients[service, region] = made
        return self._clients[service, region]


def error_code(error: ClientError) -> str:
    return str(error.response.get("Error", {}).get("Code", ""))


@contextmanager
def reaching(what: str) -> Iterator[None]:
    """Turn any failure of the SDK into `StoreUnreachable`."""
    try:
        yield
    except ClientError as error:
        raise StoreUnreachable(f"{what} answered {error_code(error)}") from error
    except BotoCoreError as error:
        raise StoreUnreachable(f"{what} did not answer") from error
