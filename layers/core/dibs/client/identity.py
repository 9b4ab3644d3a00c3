"""Where a caller with no API key gets the OIDC token that it exchanges for one."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from urllib.parse import urlencode

from msgspec import Struct

from dibs.client.errors import DibsError, Unreachable
from dibs.client.steps import Answer, Call, NoAnswer, Send
from dibs.model.codec import Invalid, decode
from dibs.model.keys import DEFAULT_AUDIENCE

TokenSource = Callable[[], Call[str]]

_TIMEOUT = 6


class _FromGitHub(Struct):
    value: str


def token_source() -> TokenSource | None:
    def variable(name: str) -> str:
        return os.environ.get(name, "").strip()

    if token := variable("DIBS_ID_TOKEN"):
        return partial(_without_request, lambda: token)
    if path := variable("DIBS_ID_TOKEN_FILE"):
        return partial(_without_request, partial(_read, path))
    if url := variable("ACTIONS_ID_TOKEN_REQUEST_URL"):
        query = urlencode({"audience": variable("DIBS_AUDIENCE") or DEFAULT_AUDIENCE})
        headers = {"authorization": f"Bearer {variable('ACTIONS_ID_TOKEN_REQUEST_TOKEN')}"}
        return partial(_ask_github, Send("GET", f"{url}&{query}", headers, None, _TIMEOUT))
    return None


def _without_request(get: Callable[[], str]) -> Call[str]:
    yield from ()
    return get()


def _read(path: str) -> str:
    """Read for each exchange, since Kubernetes replaces the file before its token expires."""
    try:
        token = Path(path).read_text("utf-8-sig").strip()
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", "it is not UTF-8")
        raise DibsError(f"{path} cannot be read ({cause}). Check DIBS_ID_TOKEN_FILE.") from None
    if not token:
        raise DibsError(f"{path} is empty. Check what writes to DIBS_ID_TOKEN_FILE.")
    return token


def _ask_github(send: Send) -> Call[str]:
    try:
        answer: Answer = yield send
    except NoAnswer as error:
        raise Unreachable(f"GitHub gave no OIDC token ({error}). Try again.") from None
    try:
        return decode(answer.body, _FromGitHub).value
    except Invalid:
        failure = f"GitHub answered {answer.status}, and gave no OIDC token."
    if answer.status == 429 or answer.status >= 500:
        raise Unreachable(f"{failure} Try again.")
    raise DibsError(f"{failure} Check that the job has the permission `id-token: write`.")
