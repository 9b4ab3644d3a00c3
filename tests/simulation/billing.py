"""Jobs that catch up, retry, pause and are rerun: one run by hosts, and one that Dibs starts."""

import re
from collections import Counter
from datetime import datetime, timedelta
from itertools import count

from dibs.features.jobs.conditions import conditions
from dibs.features.jobs.rows import JobRow
from dibs.model.ids import new_id, nonce_of
from dibs.model.jobs import RunStatus
from tests.simulation.holders import Holders
from tests.simulation.machine import require

TERMS = {"every": "2m", "catch_up": "15m", "retries": 1}
_EVERY, _CATCH_UP = timedelta(minutes=2), timedelta(minutes=15)
_SLACK = timedelta(seconds=5)


class Account:
    """What has become of each window, kept apart from the job's own ledger."""

    def __init__(self):
        self.first, self.fence, self.pauses = None, 0, []
        self.tries, self.started, self.successes = Counter(), set(), {}
        self.failed = set()

    def unrun(self, before):
        """The windows that were expected, and have had no run."""
        windows = (self.first + n * _EVERY for n in range((before - self.first) // _EVERY))
        return [
            each
            for each in windows
            if each not in self.started
            and not any(a - _EVERY < each and (b is None or each <= b) for a, b in self.pauses)
        ]

    def note(self, old, new, now, reruns):
        if self.first is None:
            is_ticked = new.running and not new.running.by_hand
            self.first = new.running.window_start if is_ticked else new.windows.next
        if new.paused and not old.paused:
            self.pauses.append([new.paused.since, None])
        elif old.paused and not new.paused:
            self.pauses[-1][1] = now + _SLACK
        if (run := new.running) and not old.find(run.id):
            self._note_start(run, old)
        for run in new.ended:
            if run.status is RunStatus.SUCCEEDED:
                first = self.successes.setdefault(run.window_start, run.id)
                is_allowed = first == run.id or nonce_of(run.id) in reruns
                require(is_allowed, "no window succeeds twice", run.window_start)
            elif run.status is not RunStatus.MISSED and not run.retry_at:
                self.failed.add(run.window_start)
        for window in self.failed - self.successes.keys():
            if window >= max(self.first, now + _SLACK - _CATCH_UP):
                is_listed = any(each.start <= window < each.end for each in new.windows.failed)
                is_open = is_listed and RunStatus.FAILED in conditions(new)
                require(is_open, "a failed window stays listed, with its alert open", window)
        if new.terms and any(new.windows.owed_starts(new.terms, now + _SLACK - _CATCH_UP)):
            require(RunStatus.MISSED in conditions(new), "an owed window keeps its alert open")

    def _note_start(self, run, old):
        window = run.window_start
        require(run.fence > self.fence, "fences rise", run.fence)
        if not run.by_hand:
            self.tries[window] += 1
            require(not old.paused, "a paused job does not run", window)
            require(self.tries[window] <= 1 + TERMS["retries"], "tries are limited", window)
            oldest = run.started_at + _SLACK - _CATCH_UP  # A faster clock may have let it go.
            passed = [each for each in self.unrun(window) if each > oldest]
            require(not passed, "catch-up is oldest first", window, passed)
        self.fence = run.fence
        self.started.add(window)


class Billers:
    weights = {"claim": 7, "finish": 6, "pause": 0.4, "resume": 1, "rerun": 2}

    def __init__(self, machine):
        self.machine, self.holders = machine, Holders(machine)
        self.accounts = {"job#bill": Account(), "job#sync": Account()}
        self.keys, self.reruns = count(), set()
        machine.monitors.append(self._watch)

    def claim(self, replica, dice):
        at = self.machine.now - timedelta(seconds=dice.choice([0, 0, 0, -3, 130]))
        self._claim(replica, {"scheduled_at": at.isoformat(), "back_off": dice.random() < 0.5})

    def finish(self, replica, dice):
        if holder := self.holders.pick(dice.choice([0, 0, 0, 1])):
            self.holders.finish(replica, holder, dice.choice(["succeeded", "succeeded", "failed"]))

    def pause(self, replica, dice):
        self.machine.request(replica, "PUT", f"/v1/jobs/{dice.choice(['bill', 'sync'])}/pause", {})

    def resume(self, replica, dice):
        self.machine.request(replica, "DELETE", f"/v1/jobs/{dice.choice(['bill', 'sync'])}/pause")

    def rerun(self, replica, dice):
        now, key = self.machine.now, str(next(self.keys))
        current = now.replace(minute=now.minute // 2 * 2, second=0, microsecond=0)
        window = current - dice.randrange(5) * _EVERY
        body = {"window": window.isoformat(), "again": dice.random() < 0.2}
        if body["again"]:
            self.reruns.add(nonce_of(new_id(now, key)))
        headers = {"idempotency-key": key}
        if dice.random() < 0.7:
            self._claim(replica, body, headers=headers)
        else:
            self.machine.request(replica, "POST", "/v1/jobs/sync/start", body, headers=headers)

    def conclude(self, _is_healthy):
        for key, account in self.accounts.items():
            if account.first:
                missed = list(self._missed(key.removeprefix("job#")))
                for window in account.unrun(self.machine.now - 2 * _EVERY):
                    is_reported = any(start <= window < end for start, end in missed)
                    require(is_reported, "every window is run, or reported missed", key, window)

    def _missed(self, job):
        after = ""
        while after is not None:
            query = f"?after={after}" if after else ""
            page = self.machine.request(1, "GET", f"/v1/jobs/{job}/runs{query}")
            for run in page["items"]:
                if run["status"] == "missed":
                    span = re.search(r"from (.+) up to (.+)\.", run["error"]).groups()
                    yield tuple(map(datetime.fromisoformat, span))
            after = page["next"]

    def _claim(self, replica, body, **options):
        path, began = "/v1/jobs/bill/runs", self.machine.now
        answer = self.machine.request(replica, "POST", path, TERMS | body, **options)
        if answer.status == 201:
            self.holders.add("bill", f"{path}/{answer['id']}", answer["token"], began)

    def _watch(self, old, new):
        if account := self.accounts.get(new["pk"]["S"]):
            after = JobRow.from_raw_data(new)
            before = JobRow.from_raw_data(old) if old else after.blank()
            account.note(before.load(), after.load(), self.machine.now, self.reruns)
