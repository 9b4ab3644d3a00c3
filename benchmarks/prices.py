"""What a ten-minute build with two followers costs at list prices, beside the peer."""

import secrets
import statistics
import sys

from benchmarks.harness import stack, verdict
from benchmarks.priced_dibs import PricedDibs
from benchmarks.priced_peer import PricedPeer
from benchmarks.timeline import driving
from tests.support.memory import MemoryTable
from tests.support.sockets import SOCKET_URL
from tests.support.world import World

SECONDS, WARM_UP = 600, 40
# The seconds after which each follower publishes the same work, and begins to follow it.
FOLLOWERS = (0.1, 5.2)
PHASES = ("installing", "building", "uploading")
# Spread over the minute between a follower's safety polls.
ENDINGS = [SECONDS - 30 + 60 * (n + 0.5) / 13 for n in range(13)]
# Dollars a million for a build that nobody follows, by this method, before Dibs had sockets.
UNFOLLOWED = 75.5


def work():
    return {"slug": "shop", "revision": secrets.token_hex(20), "source": {"branch": "main"}}


def dibs_builds():
    """The bills of a followed build by each builder and of one unfollowed, and the delays."""
    with driving(World(MemoryTable(), SOCKET_URL)) as driver:
        dibs = PricedDibs(driver)
        for _ in range(WARM_UP):  # Until the app's row is as full as it gets.
            dibs.build(work(), 2, [0.1], by_command=False)

        def followed(seconds, by_command):
            return dibs.build(work(), seconds, FOLLOWERS, by_command=by_command, phases=PHASES)

        bills = [followed(SECONDS, by_command)[0] for by_command in (False, True)]
        delays = [delay for end in ENDINGS for delay in followed(end, False)[1]]
        return bills, dibs.build(work(), SECONDS, (), by_command=False)[0], delays


def peers_builds():
    """A command publishes too. The peer's cannot be cancelled, so it does not poll."""
    with stack() as aws:
        peer = PricedPeer(aws)
        return [peer.build(work(), SECONDS, len(FOLLOWERS) + n, FOLLOWERS)[0] for n in (0, 1)]


def described(**bills):
    return "".join(
        f"\n  {side}: ${bill.dollars_a_million:.1f} a million.\n    {bill}"
        for side, bill in bills.items()
    )


def main():
    bills, alone, delays = dibs_builds()
    targets = {"an orchestrator's": 0.17, "a command's": 0.2}
    met = []
    for (whose, target), ours, theirs in zip(targets.items(), bills, peers_builds(), strict=True):
        ratio = ours.dollars_a_million / theirs.dollars_a_million
        met.append(
            verdict(f"Price of {whose} build", ratio, target, described(Dibs=ours, Peer=theirs))
        )
    growth = alone.dollars_a_million / UNFOLLOWED
    met.append(
        verdict("Price with no follower, against before", growth, 1.1, described(Dibs=alone))
    )
    mean, worst = statistics.mean(delays), f"at worst {max(delays):.2f}"
    met.append(verdict("Seconds until a follower sees the end", mean, 0.5, worst))
    return all(met)


if __name__ == "__main__":
    sys.exit(not main())
