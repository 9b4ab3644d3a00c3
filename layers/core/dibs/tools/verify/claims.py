"""The checks of apps, locks and jobs, and of the sweep that watches over them."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

from msgspec import Struct

from dibs.model.problems import Code, Problem
from dibs.tools.verify.trial import RACERS, Failed, Trial, expect, or_refusal, race


class Held(Struct):
    id: str
    fence: int | None
    token: str


@dataclass(frozen=True)
class Claim:
    """A claim to ask for. Whatever is won is finished when the check ends."""

    trial: Trial
    cleanup: ExitStack
    path: str
    body: Mapping[str, object]

    def take(self) -> Held:
        held = self.trial.post(Held, self.path, self.body)
        self.cleanup.callback(self.finish, held)
        return held

    def race(self, losers_get: Code) -> tuple[Held, list[Problem]]:
        answers = race(partial(or_refusal, losers_get, self.take))
        winners = [each for each in answers if isinstance(each, Held)]
        expect(len(winners) == 1, f"{len(winners)} of {RACERS} callers won, and one should.")
        return winners[0], [each for each in answers if isinstance(each, Problem)]

    def heartbeat(self, held: Held) -> None:
        self.trial.client.request("POST", f"{self.path}/{held.id}/heartbeat", {}, token=held.token)

    def finish(self, held: Held) -> None:
        """It may be repeated."""
        path = f"{self.path}/{held.id}/finish"
        self.trial.client.request("POST", path, {"status": "succeeded"}, token=held.token)


def publish_race(trial: Trial, cleanup: ExitStack) -> str:
    app = trial.name("publish")
    slot = build_slot(trial, cleanup, app, revision="verify")
    winner, losers = slot.race(Code.PUBLISH_IN_PROGRESS)
    followed = {each.deployment_id for each in losers}
    expect(followed == {winner.id}, "A caller that lost was not told to follow the winner.")
    slot.heartbeat(winner)
    slot.finish(winner)
    live = trial.client.app(app).live
    expect(live and live.id == winner.id, "The build succeeded, and did not go live.")
    return f"{RACERS} publishes at once gave one build, which went live."


def lock_race(trial: Trial, cleanup: ExitStack) -> str:
    lock = Claim(trial, cleanup, f"/v1/locks/{trial.name('lock')}/holds", {"wait": False})
    first, _ = lock.race(Code.LOCK_HELD)
    lock.finish(first)
    second = lock.take()
    expect((second.fence or 0) > (first.fence or 0), "The next holder's fence is no higher.")
    late = or_refusal(Code.CLAIM_LOST, lambda: lock.heartbeat(first))
    expect(late, "A former holder's heartbeat was accepted.")
    return f"One of {RACERS} callers got the lock, and the next holder a higher fence."


def job_window(trial: Trial, cleanup: ExitStack) -> str:
    job = trial.name("job")
    cleanup.callback(or_refusal, Code.NOT_FOUND, lambda: trial.client.delete_job(job))
    # A window of ten years, so that a run that is killed leaves the sweep nothing to expect.
    terms = {"every": "3650d", "scheduled_at": datetime.now(UTC)}
    window = Claim(trial, cleanup, f"/v1/jobs/{job}/runs", terms)
    winner, _ = window.race(Code.RUN_IN_PROGRESS)
    window.finish(winner)
    again = or_refusal(Code.ALREADY_RAN, window.take)
    expect(isinstance(again, Problem), "A window that had succeeded was run again.")
    return f"One of {RACERS} callers ran the window, and a late one was refused."


def sweep_pulse(trial: Trial, cleanup: ExitStack) -> str:
    """While nobody writes to an app, only the sweep can see that its build has timed out."""
    app = trial.name("sweep")
    build = build_slot(trial, cleanup, app, timeout="1s").take()
    if not trial.wait_for(lambda: trial.client.deployment(app, build.id).cancel_requested):
        raise Failed(
            f"No sweep stopped an overdue build within {trial.timeout:g} s. "
            "Allow over a minute, since it comes only that often.",
            "The schedule STACK-sweep, which should run every minute, is off or cannot invoke "
            "Sweep. If it runs, check the role and the logs of Sweep.",
        )
    return "The sweep stopped a build that was overdue."


def build_slot(trial: Trial, cleanup: ExitStack, app: str, **request: str) -> Claim:
    return Claim(trial, cleanup, f"/v1/apps/{app}/deployments", {"built_by": "caller", **request})
