"""Seeded histories of the reconciler: wrong keys, bad listings, failed writes and busy owners."""

import json
import random
from concurrent.futures import Executor, Future
from itertools import count
from unittest.mock import patch
from urllib.parse import parse_qsl, urlsplit

from dibs.features.workspaces import reconciler
from dibs.features.workspaces.rows import read_all
from dibs.model.problems import StoreUnreachable
from dibs.system import web
from dibs.system.web import Answer
from tests.simulation.histories import repeatable
from tests.support.memory import MemoryTable
from tests.support.world import World

LIVE = ["running", "paused"]


class InTurn(Executor):
    """One thread, so that a seed always plays the same history."""

    def submit(self, work, *arguments):
        future = Future()
        future.set_result(work(*arguments))
        return future


class History:
    def __init__(self, world, seed):
        self.world, self.random, self.ids = world, random.Random(seed), count()
        self.sandboxes, self.written, self.confirmed = {}, {}, set()
        self.written_meanwhile, self.fault, self.is_stormy = set(), None, False
        world.configure(sandboxes={"type": "e2b", "api_key": "key", "url": "https://e2b.test"})
        world.web.answers["e2b"] = self.answer
        world.tap.around = self.around
        for _ in range(self.random.choice([1, 3, 12, 30])):
            self.put(f"w{next(self.ids)}")

    def put(self, name):
        """An owner starts a sandbox, and sometimes abandons it at once."""
        sandbox = f"s{next(self.ids)}"
        self.sandboxes[sandbox] = self.random.choice(LIVE)
        state = "gone" if self.chance(0.1) else self.sandboxes[sandbox]
        stormy, self.is_stormy = self.is_stormy, False
        self.world.call("PUT", f"/v1/workspaces/{name}", {"sandbox_id": sandbox, "state": state})
        self.is_stormy, self.written[name] = stormy, (sandbox, state)
        self.written_meanwhile.add(name)
        self.confirmed.discard(name)

    def chance(self, share):
        return self.random.random() < share

    def meanwhile(self):
        if self.is_stormy and self.chance(0.1):
            self.put(self.random.choice(list(self.written)))

    def around(self, operation, subject, perform):
        if operation == "update" and subject["pk"]["S"].startswith(("workspaces", "reconciler")):
            self.meanwhile()
            if self.is_stormy and self.chance(0.1):
                if self.chance(0.5):
                    perform()
                raise StoreUnreachable("The table did not answer")
        return perform()

    def answer(self, sent):
        self.meanwhile()
        if self.is_stormy and self.chance(0.1):
            return self.random.choice([400, 429, 500])
        known = {"theirs": "running"} if self.fault == "wrong key" else self.sandboxes
        shown = {each: {"sandboxID": each, "state": state} for each, state in known.items()}
        url = urlsplit(sent.url)
        if not url.query:
            found = shown.get(url.path.rpartition("/")[2])
            return Answer(200, {}, json.dumps(found).encode()) if found else 404
        listed = [] if self.fault == "empty" else list(shown.values())
        if self.fault == "shifting":
            self.random.shuffle(listed)
        start = int(dict(parse_qsl(url.query)).get("nextToken", 0))
        cursor = {"x-next-token": str(start + 10)} if start + 10 < len(listed) else {}
        return Answer(200, cursor, json.dumps(listed[start : start + 10]).encode())

    def records(self):
        return {row.sk: (row.sandbox_id, row.state) for row in read_all(self.world.services.table)}

    def confirm(self):
        report = self.world.get("/v1/reconciler/missing")
        if report.status == 200:
            self.world.post("/v1/reconciler/confirm", {"report": report["id"]})
            self.confirmed |= {r.sk for r in read_all(self.world.services.table) if r.missing_since}

    def drift(self):
        ending = self.random.choice([0, 0.1, 0.1, 0.8])
        self.sandboxes = {
            each: self.random.choice(LIVE) for each in self.sandboxes if not self.chance(ending)
        }

    def reconcile(self, fault=None, is_stormy=False):
        self.world.advance("5m")
        before, self.written_meanwhile = self.records(), set()
        self.fault, self.is_stormy = fault, is_stormy
        self.world.invoke("Reconcile", reconciler.tick, self.world.clock.now())
        self.is_stormy = False
        for name, (sandbox, state) in self.records().items():
            if name in self.written_meanwhile or self.written[name][1] == "gone":
                assert (sandbox, state) == self.written[name], "an owner's word was overwritten"
            elif (sandbox, state) != before[name] and name not in self.confirmed:
                assert fault != "wrong key", "a wrong key changed a record"
                assert state == self.sandboxes.get(sandbox, "gone"), "a correction was untrue"


def play(seed):
    """Raises if a record is made untrue, or if one is still untrue once the faults end."""
    world = World(MemoryTable())
    with repeatable() as patched:
        patched.enter_context(patch.object(web, "exchange", world.web.exchange))
        patched.enter_context(patch.object(reconciler, "ThreadPoolExecutor", lambda _: InTurn()))
        _play(History(world, seed))


def _play(history):
    for _ in range(12):
        history.drift()
        history.put(f"w{history.random.randrange(30)}")
        if history.chance(0.15):
            history.confirm()
        fault = history.random.choice([None, "wrong key", "wrong key", "empty", "shifting"])
        history.reconcile(fault, history.chance(0.6))
    history.reconcile()
    history.confirm()
    history.reconcile()
    assert history.records() == {
        name: (sandbox, state if state == "gone" else history.sandboxes.get(sandbox, "gone"))
        for name, (sandbox, state) in history.written.items()
    }
    assert history.world.get("/v1/reconciler/missing").status == 404
