"""The secret URL to which a declared job reports."""

from dibs.client.api import Api, fetch, path_to
from dibs.client.steps import Call
from dibs.model.pings import PingUrl


def ping_url(api: Api, job: str, *, replace: bool = False, reason: str | None = None) -> Call[str]:
    """A declared job's ping URL. With `replace` it is a new one, and the old one stops working."""
    path = path_to("jobs", job, "ping-url")
    found = yield from fetch(api, PingUrl, "GET", path)
    if replace:
        body = {"generation": found.generation, "reason": reason}
        found = yield from fetch(api, PingUrl, "POST", path, body)
    return api.url + found.path
