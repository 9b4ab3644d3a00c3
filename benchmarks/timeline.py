"""Runs several of the client's calls side by side, on one fake clock."""

import heapq
from contextlib import contextmanager
from datetime import timedelta
from itertools import count
from math import ceil
from unittest.mock import patch

import pytest

from benchmarks.bill import GATEWAY_SECONDS, HANDSHAKE_SECONDS
from dibs.client.steps import Connect, Listen, Pause, Send, resume
from dibs.system import web
from tests.support.driver import Driver


class Timeline:
    """`exchange` answers a call's request, and says how many seconds the answer takes.

    `connect` does the same for a socket's URL. Give `carry` each socket that is sent a hint.
    """

    def __init__(self, clock, exchange=None, connect=None):
        self._clock, self._exchange, self._connect = clock, exchange, connect
        self._due, self._order = [], count()
        self._turns, self._sockets, self._listeners, self._hinted = {}, {}, {}, []
        self.socket_minutes = 0

    @property
    def seconds(self):
        return self._clock.now().timestamp()

    def start(self, *calls):
        for call in calls:
            self._resume_in(0, call)

    def carry(self, socket):
        self._hinted.append(socket)

    def run(self, after_step=lambda: None):
        while self._due:
            at, turn, call, outcome = heapq.heappop(self._due)
            if self._turns[call] != turn:  # A hint woke it sooner.
                continue
            self._clock.time = max(self._clock.time, at)
            if call in self._sockets:
                self._listeners.pop(self._sockets[call][0], None)
            try:
                step = resume(call, outcome)
            except StopIteration:
                self._close(call)
                continue
            answer, seconds = self._take(call, step)
            self._resume_in(seconds, call, answer)
            after_step()
            # A hint is taken to leave as its sender answers, and then to pass the gateway.
            delay = GATEWAY_SECONDS + (seconds if isinstance(step, Send) else 0)
            while self._hinted:
                self.start(self._deliver(self._hinted.pop(), delay))

    def _take(self, call, step):
        if isinstance(step, Send):
            return self._exchange(step)
        if isinstance(step, Connect):
            self._close(call)
            socket, seconds = self._connect(step.url)
            assert socket, "the ticket was refused"
            self._sockets[call] = socket, self.seconds
            return None, seconds + HANDSHAKE_SECONDS
        if isinstance(step, Listen):
            socket, _ = self._sockets[call]
            if socket.take_hints():
                return True, 0
            self._listeners[socket] = call
        return None, step.seconds

    def _deliver(self, socket, delay):
        yield Pause(delay)
        if call := self._listeners.get(socket):
            self._resume_in(0, call, True)
        else:
            socket.receive()

    def _close(self, call):
        if call in self._sockets:
            socket, opened = self._sockets.pop(call)
            socket.close()
            self.socket_minutes += ceil((self.seconds - opened) / 60)

    def _resume_in(self, seconds, call, outcome=None):
        at = self._clock.now() + timedelta(seconds=max(seconds, 0.001))
        self._turns[call] = turn = next(self._order)
        heapq.heappush(self._due, (at, turn, call, outcome))


@contextmanager
def driving(world):
    """A driver of the real client, with the client's timers on the world's clock."""
    with pytest.MonkeyPatch.context() as patches, patch.object(web, "exchange", world.web.exchange):
        yield Driver(world, patches)
