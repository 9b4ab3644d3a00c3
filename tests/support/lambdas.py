"""A `World` whose workers overlap in fake time, as far as template.yaml lets them.

Each invocation is a thread, but only one runs at a time: it hands over whenever it sleeps.
"""

import heapq
import threading
from collections import Counter
from contextvars import ContextVar, copy_context
from datetime import timedelta
from functools import partial
from itertools import count

from dibs.model.effects import Lane
from dibs.tools.local.template import Template
from tests.support.world import template

TABLE_CALL = QUEUE_HOP = 0.01
_POLL = timedelta(milliseconds=20)
_AT_ONCE = 8
_depth = ContextVar("depth", default=0)


class Lambdas:
    def __init__(self, world, parameters=None):
        self.world, self.deepest, self.longest = world, 0, 0
        """The longest chain of messages that each sent the next, and the longest invocation."""
        stack = Template(parameters) if parameters else template()
        deliver = stack.document["Resources"]["Deliver"]["Properties"]
        self.timeout = deliver["Timeout"]
        self._free = Counter()
        for lane in Lane:
            scaling = deliver["Events"][lane.title()]["Properties"]["ScalingConfig"]
            self._free[lane] = stack.resolve(scaling["MaximumConcurrency"])
        self._sleepers, self._order, self._errors = [], count(), []
        self._handed_back, self._depths = threading.Semaphore(0), {}
        self._main = threading.current_thread()
        self._plain_sleep, self._plain_send = world.clock.sleep, world.queues.send
        self._plain_around = world.tap.around
        world.clock.sleep, world.clock.concurrently = self._sleep, self._concurrently
        world.queues.send, world.tap.around = self._send, self._call_table

    def run_for(self, seconds):
        world, clock = self.world, self.world.clock
        end = clock.time + timedelta(seconds=seconds)
        while clock.time < end:
            world.relay()
            for message in world.queues.receivable():
                if self._free[message.effect.lane]:
                    self._free[message.effect.lane] -= 1
                    message.visible_at += timedelta(days=1)
                    self._start(partial(self._invoke, message))
            minute, next_poll = clock.time.minute, clock.time + _POLL
            while self._sleepers and self._sleepers[0][0] <= next_poll:
                at, _, wake = heapq.heappop(self._sleepers)
                clock.time = max(clock.time, at)
                wake()
                self._handed_back.acquire()
            if self._errors:
                raise self._errors[0]
            clock.time = next_poll
            if clock.time.minute != minute:
                world.sweep()
        assert self.longest < self.timeout

    def _invoke(self, message):
        began = self.world.clock.now()
        _depth.set(self._depths[message] + 1)
        self.deepest = max(self.deepest, _depth.get())
        self._sleep(QUEUE_HOP)
        self.world.deliver(message)
        self.longest = max(self.longest, (self.world.clock.now() - began).total_seconds())
        self._free[message.effect.lane] += 1

    def _send(self, effect):
        known = len(self.world.queues.messages)
        self._plain_send(effect)
        self._depths.update(dict.fromkeys(self.world.queues.messages[known:], _depth.get()))

    def _call_table(self, *arguments):
        if threading.current_thread() is not self._main:
            self._sleep(TABLE_CALL)
        return self._plain_around(*arguments)

    def _start(self, work):
        def run():
            try:
                work()
            except BaseException as error:
                self._errors.append(error)
            self._handed_back.release()

        self._in(0, threading.Thread(target=copy_context().run, args=(run,), daemon=True).start)

    def _in(self, seconds, wake):
        at = self.world.clock.time + timedelta(seconds=seconds)
        heapq.heappush(self._sleepers, (at, next(self._order), wake))

    def _sleep(self, seconds):
        if threading.current_thread() is self._main:
            return self._plain_sleep(seconds)
        woken = threading.Semaphore(0)
        self._in(seconds, woken.release)
        self._handed_back.release()
        return woken.acquire()

    def _concurrently(self, work, items):
        if len(items) < 2 or threading.current_thread() is self._main:
            return list(map(work, items))
        waiting, results, errors = iter(enumerate(items)), {}, []

        def take_turns():
            for position, item in waiting:
                try:
                    results[position] = work(item)
                except Exception as error:
                    errors.append(error)

        for _ in items[:_AT_ONCE]:
            self._start(take_turns)
        while len(results) + len(errors) < len(items):
            self._sleep(TABLE_CALL)
        if errors:
            raise errors[0]
        return [results[position] for position in range(len(items))]
