"""Release 0.2.0 is killed with work under way, and today's code takes over its stores.

The tests judge only by the API and by what receivers get, so they hold however Dibs is rebuilt.
"""

from contextlib import contextmanager

from dibs.tools.local.dev_process import replica
from tests.conftest import new_emulator
from tests.support.live import recording
from tests.upgrade.calls import Api
from tests.upgrade.cloud import cloud_before

_CHANGES_WITH_TIME = {"current_window", "is_overdue"}
_REMOVED = {"other_schedules"}


class Handover:
    def __init__(self, release, running):
        self._release, self._running = release, running
        self.cloud = running.enter_context(cloud_before(new_emulator(running)))
        self._receivers = []
        self.old_answers, self.new_answers = {}, {}

    def receiver(self):
        """Whatever it did to 0.2.0, it answers today's code with 200."""
        self._receivers.append(self._running.enter_context(recording()))
        return self._receivers[-1]

    @contextmanager
    def before(self, config, *, sweeps=False, minutes_ago=0):
        arguments = self._arguments("1s" if sweeps else "3650d")
        with self._release.replica(config, *arguments, minutes_ago=minutes_ago) as old:
            self._old = Api(old, old.key)
            yield self._old
        self.cloud.expire_visibility()
        self.cloud.refuse()

    def remember(self, *paths):
        """What 0.2.0 answers now, today's code must answer when it starts."""
        self.old_answers |= {path: self._old.get(path) for path in paths}

    def after(self):
        """Today's API, with the configuration that 0.2.0 stored and the key that it made."""
        for receiver in self._receivers:
            receiver.behave = lambda _message: 200
        new = self._running.enter_context(replica(None, *self._arguments("1s")))
        api = Api(new, self._old.key)
        self.new_answers = {path: api.get(path) for path in self.old_answers}
        return api

    def assert_nothing_forgotten(self):
        assert self.old_answers
        for path, old in self.old_answers.items():
            assert cut_down(self.new_answers[path], old) == cut_down(old, old), path

    def _arguments(self, tick):
        project = ("--parameter", "CodeBuildProject=apps")
        return "--aws-endpoint", self.cloud.url, "--tick", tick, *project


def cut_down(new, old):
    """`new` without the fields that `old` does not have."""
    if isinstance(new, dict) and isinstance(old, dict):
        kept = new.keys() & old.keys() - _CHANGES_WITH_TIME - _REMOVED
        if "routes" in kept:  # A key may call the routes that have been added, too.
            new = new | {"routes": sorted(set(new["routes"]) & set(old["routes"]))}
        return {name: cut_down(new[name], old[name]) for name in kept}
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return list(map(cut_down, new, old))
    return new
