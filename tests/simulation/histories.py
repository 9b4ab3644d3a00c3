"""Makes a history from a seed, plays it, and shrinks one that fails.

A step picks among whatever exists when it is played, so any steps may be left out.
"""

import logging
import random
from contextlib import ExitStack, contextmanager
from functools import partial
from unittest.mock import patch

from dibs.model import ids
from dibs.model.problems import StoreUnreachable
from dibs.system import web
from tests.simulation.alerts import Alerters
from tests.simulation.billing import TERMS, Billers
from tests.simulation.channels import HOSTS, alerting_config
from tests.simulation.codebuild import ORCHESTRATOR, Builds
from tests.simulation.event_log import EventLog
from tests.simulation.inboxes import Testers
from tests.simulation.jobs import Hosts
from tests.simulation.locks import Lockers
from tests.simulation.machine import FAULTS, TASK_LIFE, Machine, Violation
from tests.simulation.publishes import Publishers
from tests.simulation.team import Team
from tests.simulation.watching import Waiters
from tests.support.world import hook

USERS = {
    "publishes": Publishers,
    "alerts": Alerters,
    "jobs": Hosts,
    "inboxes": Testers,
    "locks": Lockers,
    "billing": Billers,
}
_ACTORS = USERS | {"codebuild": Builds, "team": Team, "watching": Waiters}
_PAUSES = (0.01, 1, 5, 5, 30, 60, 200, 290, 310)
_WORKERS = {
    "step": 3,
    "finish task": 1.5,
    "relay": 0.7,
    "deliver": 1.2,
    "settle": 0.2,
    "sweep": 0.3,
    "wait": 1,
}
_WHILE_BUILDING = {"sweep": 0.8, "settle": 1, "outage": 0.2, "keep running": 0.2}
_WHILE_LEAVING = {"settle": 0.6, "let a minute pass": 0.6}
_WHILE_WATCHING = {"settle": 1, "outage": 0.1}
_FAULTY = {
    "fault": 1.2,
    "land": 0.3,
    "rewind stream": 0.1,
    "redeliver": 0.15,
    "lag index": 0.1,
    "stall": 0.4,
}


def make(seed, uses=None):
    """One history in four is healthy, and half are about one use, where races are denser."""
    dice = random.Random(seed)
    uses = uses or dice.choice([list(dice.choice([USERS, _ACTORS])), [dice.choice(list(_ACTORS))]])
    weights = dict(_WORKERS) | (_FAULTY if seed % 4 else {})
    if uses == ["codebuild"]:
        uses, weights = ["publishes", *uses], weights | _WHILE_BUILDING
    if uses == ["team"]:
        work = dice.choice(["publishes", "publishes", "locks", "locks", "jobs"])
        uses, weights = [work, *uses], weights | _WHILE_LEAVING
    if uses == ["watching"]:
        work = dice.choice(["publishes", "publishes", "inboxes"])
        uses, weights = [work, *uses], weights | _WHILE_WATCHING
    for use in uses:
        own = _ACTORS[use].weights | (Alerters.some_troubles(dice) if use == "alerts" else {})
        weights |= {
            f"{use} {name}": 3 * w / sum(own.values()) / len(uses) for name, w in own.items()
        }
    if uses == ["alerts"] and not seed % 4:
        weights["catch up"] = 0.4
    kinds = dice.choices(list(weights), list(weights.values()), k=dice.randint(60, 220))
    return [(kind, dice.randrange(1000)) for kind in kinds]


def _config(history):
    kinds = {kind.split()[0] for kind, _ in history}
    return {
        **alerting_config(),
        "inboxes": {
            "default": {"type": "ses", "domain": "inbox.test"},
            "single": {"type": "ses", "address": "only@inbox.test"},
        },
        "jobs": ({"report": {"every": "3m", **hook("report")}} if "jobs" in kinds else {})
        | ({"sync": TERMS | hook("sync")} if "billing" in kinds else {}),
        "checks": {"signup": {"every": "10m", "within": "2m", "inbox": "single", **hook("signup")}}
        if "inboxes" in kinds
        else {},
    } | ({"orchestrator": ORCHESTRATOR} if "codebuild" in kinds else {})


@contextmanager
def repeatable():
    dice = random.Random(0)
    with ExitStack() as patched:
        patched.enter_context(
            patch.object(ids, "token_hex", lambda size: dice.randbytes(size).hex())
        )
        patched.enter_context(patch.object(random, "uniform", dice.uniform))
        logging.disable()
        patched.callback(logging.disable, logging.NOTSET)
        yield patched


def play(history):
    """Returns the first violation, if there is one."""
    with repeatable() as patched:
        machine = Machine(_config(history))
        users = {name: kind(machine) for name, kind in USERS.items()}
        # First, since the publishers conclude by finishing whatever still builds.
        users = {"codebuild": Builds(machine, users["publishes"].ledgers), **users}
        users |= {"team": Team(machine), "log": EventLog(machine)}
        users["watching"] = Waiters(machine, users["publishes"], users["inboxes"])
        hosts = {
            "builds": "publishes",
            "report": "jobs",
            "signup": "inboxes",
            **dict.fromkeys(HOSTS, "alerts"),
        }
        for host, use in hosts.items():
            machine.web.answers[host] = partial(machine.watch, users[use].receive)
        patched.enter_context(patch.object(web, "exchange", partial(_exchange, machine)))
        try:
            for kind, number in history:
                _act(machine, users, kind, random.Random(number))
            _heal(machine)
            for user in users.values():
                user.conclude(not any(kind in _FAULTY for kind, _ in history))
        except Violation as violation:
            return violation
    return None


def _exchange(machine, *request):
    """HTTP is not resent by the SDK, so a fault on it is a crash or a missing answer."""
    answers = []
    try:
        machine.outside(lambda: answers or answers.append(machine.web.exchange(*request)), False)
    except StoreUnreachable:
        raise TimeoutError from None
    return answers[0]


def _act(machine, users, kind, dice):
    replica, tasks = dice.randrange(len(machine.replicas)), machine.tasks
    use, _, action = kind.partition(" ")
    match kind:
        case _ if use in users:
            machine.spawn(kind, partial(getattr(users[use], action), replica, dice))
            if tasks and dice.random() < 0.4:
                machine.finish(tasks[-1])
        case "step" | "fault" if tasks:
            machine.step(dice.choice(tasks), dice.choice(FAULTS) if kind == "fault" else None)
        case "finish task" if tasks:
            machine.finish(dice.choice(tasks))
        case "relay":
            machine.start_relay(replica)
        case "deliver" | "redeliver" if ready := machine.receivable():
            machine.start_delivery(replica, dice.choice(ready), keep=kind == "redeliver")
        case "settle":
            machine.settle()
        case "sweep":
            machine.start_sweep(replica, dice.choice([0, 0, 50, 130]))
        case "wait":
            machine.pass_time(dice.choice(_PAUSES))
        case "keep running":
            _run(machine, [60] * dice.choice([1, 2, 7]))
        case "let a minute pass":
            machine.settle()
            machine.pass_time(61)
        case "catch up" if not users["alerts"].channels.were_upset:
            _run(machine, [5])
            since = machine.now
            _run(machine, [61, 61, 10])
            users["alerts"].check_told(since)
        case "outage":
            machine.pass_time(dice.choice([900, 7200]))
        case "stall":
            machine.pass_time(dice.choice(_PAUSES), dice.choice([None, "crash"]), TASK_LIFE)
        case "land" if machine.late:
            machine.land(dice.randrange(len(machine.late)))
        case "rewind stream":
            machine.relayed = max(0, machine.relayed - dice.randint(1, 6))
        case "lag index":
            machine.stale_index = dice.choice([None, dict(machine.tap.store.items)])


def _heal(machine):
    """The faults stop. Holders stay silent, so the sweep has to end what they hold."""
    machine.stale_index = None
    _run(machine, (0, 61, 190, 310, 310, 310, 310, 310, 30))


def _run(machine, pauses):
    for seconds in pauses:
        machine.pass_time(seconds)
        machine.settle()
        machine.start_sweep(1)
        machine.settle()


def shrink(history, guarantee):
    """Leave out every run of steps without which the same guarantee is still broken."""
    size = len(history) // 2
    while size:
        for start in range(len(history) - size, -1, -size):
            shorter = history[:start] + history[start + size :]
            if (violation := play(shorter)) and violation.args[0] == guarantee:
                history = shorter
        size //= 2
    return history


def explain(seed, uses=None):
    """None if the seed's history keeps every guarantee."""
    history = make(seed, uses)
    if (violation := play(history)) is None:
        return None
    shortest = shrink(history, violation.args[0])
    return f"seed {seed} breaks {play(shortest).args}, in {len(shortest)} steps:\n{shortest}"
