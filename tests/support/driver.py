"""Drives the real client's calls against a `World`, on its clock."""

from types import SimpleNamespace

from dibs import Client
from dibs.client import steps
from dibs.client.calls import runs
from dibs.client.steps import Answer, Connect, Emit, NoAnswer, Pause, resume


class Driver:
    def __init__(self, world, monkeypatch):
        self.world, self.sent = world, []
        self.client = Client("https://dibs.test", world.admin)
        self.on_pause = lambda: None
        self.around = lambda perform: perform()

        def seconds():
            return world.clock.now().timestamp()

        monkeypatch.setattr(steps, "time", SimpleNamespace(monotonic=seconds, time=seconds))
        monkeypatch.setattr(runs, "datetime", SimpleNamespace(now=lambda _: world.clock.now()))

    def __call__(self, call, *arguments, **options):
        return self.drive(call(self.client, *arguments, **options))

    def drive(self, call):
        """What the call returns or, for a stream, emits."""
        outcome, emitted = None, []
        while True:
            try:
                step, outcome = resume(call, outcome), None
            except StopIteration as done:
                return emitted or done.value
            if isinstance(step, Emit):
                emitted.append(step.item)
            elif isinstance(step, Pause):
                self.world.clock.sleep(step.seconds)
                self.on_pause()
            elif isinstance(step, Connect):
                outcome = NoAnswer("this caller has no sockets, so it polls")
            else:
                self.sent.append((self.world.clock.now(), step))
                outcome = self.around(lambda step=step: self.exchange(step))

    def exchange(self, send):
        path = send.url.removeprefix(self.client.url)
        got = self.world.call(send.method, path, send.body or b"", headers=send.headers)
        return Answer(got.status, got.text.encode(), got.headers)
