"""The check that a waiter is told of a change, and need not poll for it."""

from contextlib import ExitStack, suppress

import httpx2
from httpx2.websockets import HTTPXWSException, WebSocketUpgradeError

from dibs.client.drivers import http
from dibs.model.fields import WATCH
from dibs.tools.verify.claims import build_slot
from dibs.tools.verify.trial import Failed, Skipped, Trial

# A hint is a best effort, and a function that has just started may give its first one up.
_CHANGES, _SECONDS_FOR_EACH = 3, 3
_BLOCKED = (
    "A proxy or a firewall blocks WebSockets. With 429, the stack is busy, so run this again. "
    "With 5xx, check the role and the logs of Connect."
)


def hint(trial: Trial, cleanup: ExitStack) -> str:
    slot = build_slot(trial, cleanup, trial.name("push"))
    build = slot.take()
    path = f"{slot.path}/{build.id}"
    if not (url := trial.client.request("GET", path).headers.get(WATCH)):
        raise Skipped(f"Callers poll, since the stack is older or a proxy drops `{WATCH}`.")
    try:
        with httpx2.Client(**http.OPTIONS) as web, web.websocket(url, timeout=15) as socket:
            for change in range(_CHANGES):
                news = {"phase": f"change {change}"}
                trial.client.request("POST", f"{path}/heartbeat", news, token=build.token)
                with suppress(TimeoutError):
                    socket.receive_text(min(_SECONDS_FOR_EACH, trial.timeout))
                    return "A follower heard of a build's change on its socket."
                trial.skip_if_stopped()
    except WebSocketUpgradeError as error:
        raise _left_to_poll(error.response.status_code) from None
    except (httpx2.HTTPError, HTTPXWSException) as error:
        raise _left_to_poll(type(error).__name__) from None
    raise Failed(
        "The socket opened and no hint came, so waiters see changes up to a minute late.",
        "Heartbeat cannot post to the WebSocket API. Check its role, and its logs for `hint lost`.",
    )


def _left_to_poll(why: object) -> Failed:
    return Failed(f"The socket failed ({why}), so callers here are left to poll.", _BLOCKED)
