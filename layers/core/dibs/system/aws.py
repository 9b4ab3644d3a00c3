"""AWS clients with explicit timeouts and retries, each made on first use."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import botocore.session
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from dibs.model.problems import RoleDenied, StoreUnreachable

# The SDK's defaults wait 60 s a try, and its number of tries changes between versions.
# The pauses between tries can be set only in the environment: see template.yaml.
_CONFIG = Config(
    connect_timeout=1,
    read_timeout=3,
    retries={"mode": "standard", "total_max_attempts": 3},
    max_pool_connections=64,
    tcp_keepalive=True,
    user_agent="dibs",  # The default is worked out afresh, twice, for every call.
    parameter_validation=False,  # The services validate too, and this costs CPU on every call.
)


class Aws:
    def __init__(
        self, make_client: Callable[..., Any] | None = None, endpoint: str | None = None
    ) -> None:
        self._make_client = make_client or _session().create_client
        self._endpoint = endpoint
        self._clients: dict[tuple[str, str | None, str | None], Any] = {}
        self._lock = threading.Lock()

    def client(self, service: str, region: str | None = None, endpoint: str | None = None) -> Any:
        key = (service, region, endpoint)
        if key not in self._clients:
            with self._lock:  # Clients are thread-safe; making them is not.
                if key not in self._clients:
                    self._clients[key] = self._make_client(
                        service, region, endpoint_url=self._endpoint or endpoint, config=_CONFIG
                    )
        return self._clients[key]


def _session() -> botocore.session.Session:
    """botocore's: importing boto3 would add to every cold start, and give nothing."""
    session = botocore.session.get_session()
    # These mark DynamoDB's items as plain JSON. Otherwise botocore walks every attribute, both
    # ways, only to convert binary ones, and Dibs stores none.
    models = os.path.join(os.path.dirname(__file__), "sdk_models")
    session.get_component("data_loader").search_paths.append(models)
    return session


def error_code(error: ClientError) -> str:
    return str(error.response.get("Error", {}).get("Code", ""))


def is_denial(error: ClientError) -> bool:
    """Whether IAM refused the call. SNS has its own code for that."""
    return error_code(error) in ("AccessDenied", "AccessDeniedException", "AuthorizationError")


@contextmanager
def reaching(what: str) -> Iterator[None]:
    """Turn any failure of the SDK into `StoreUnreachable`."""
    try:
        yield
    except ClientError as error:
        if is_denial(error):
            function = os.environ.get("AWS_LAMBDA_FUNCTION_NAME", "that called it")
            cause = f"the role of the function {function} does not allow {error.operation_name}"
            raise RoleDenied(f"{what} refused a call, because {cause}") from error
        raise StoreUnreachable(f"{what} answered {error_code(error)}") from error
    except BotoCoreError as error:
        raise StoreUnreachable(f"{what} did not answer") from error
