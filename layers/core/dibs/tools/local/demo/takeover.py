"""A builder that dies, and one that comes back too late."""

import time
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

from dibs.client import ClaimLost, Hold
from dibs.client.steps import Timer
from dibs.model.claims import Result
from dibs.model.publishes import HeldDeployment
from dibs.tools.local.demo.scene import Scene
from dibs.tools.local.dev_process import Replica

_DEAD_AFTER = 4


class DeadBuilder(Scene):
    title = f"A builder goes silent (for {_DEAD_AFTER} s here; the default is 5 minutes)"

    def prepare(self, running: ExitStack) -> dict[str, Any]:
        return {"claims": {"heartbeat": 0.5, "dead_after": _DEAD_AFTER}}

    def act(self, replicas: Sequence[Replica]) -> tuple[bool, str]:
        first, second, path = replicas[0].client, replicas[1].client, "/v1/apps/blog/deployments"
        silent = first.fetch(HeldDeployment, "POST", path, {"built_by": "caller"})
        self.narrate(
            f"the first builder claims blog with fence {silent.fence}, and never heartbeats"
        )
        # A builder that asked sooner would be queued until the next sweep, up to a minute away.
        time.sleep(_DEAD_AFTER + 0.1)
        with second.build("blog") as build:
            pass
        taker = build.deployment
        self.narrate(f"the second takes over with fence {taker.fence}, and has {taker.status}")
        try:
            Hold(first, f"{path}/{silent.id}", silent.token, silent.timing, Timer()).finish(
                Result.SUCCEEDED
            )
            told = "200"
        except ClaimLost:
            told = "409 claim_lost"
        self.narrate(f"the first wakes up and reports success: {told}")
        live = first.app("blog").live
        held = live == taker and taker.id != silent.id and taker.error is None
        return held, f"the live build has fence {live and live.fence}"
