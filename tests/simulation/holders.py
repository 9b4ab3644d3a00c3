"""Holders as they see themselves, which is all that "one at a time" can mean to a user."""

from dataclasses import dataclass
from datetime import timedelta

from tests.simulation.machine import require

# As the client does, a holder stops this long after its last confirmed heartbeat was sent.
CONFIDENCE = timedelta(minutes=5) - timedelta(seconds=20)


@dataclass(eq=False)
class Holder:
    subject: str
    path: str
    token: str
    limit: int = 1
    sure_until: object = None
    reported: bool = False

    def is_working(self, now):
        return not self.reported and self.sure_until is not None and now < self.sure_until


class Holders:
    def __init__(self, machine):
        self.machine, self.all = machine, []

    def add(self, subject, path, token, confirmed_at=None, limit=1):
        holder = next((each for each in self.all if each.path == path), None)
        if holder is None:
            self.all.append(holder := Holder(subject, path, token, limit))
        if confirmed_at:
            self._confirm(holder, confirmed_at)

    def pick(self, number):
        """Mostly a recent one, and sometimes one that is long gone."""
        return self.all[-1 - number % len(self.all)] if self.all else None

    def heartbeat(self, replica, holder):
        sent_at = self.machine.now
        answer = self.machine.request(replica, "POST", f"{holder.path}/heartbeat", key=holder.token)
        if answer.status == 200 and not answer["cancel"]:
            self._confirm(holder, sent_at)
        elif answer.status != 503:
            holder.sure_until = None
        return answer

    def finish(self, replica, holder, status):
        holder.reported = True
        return self.machine.request(
            replica, "POST", f"{holder.path}/finish", {"status": status}, key=holder.token
        )

    def _confirm(self, holder, sent_at):
        holder.sure_until = max(sent_at + CONFIDENCE, holder.sure_until or sent_at)
        working = [
            each
            for each in self.all
            if each.subject == holder.subject and each.is_working(self.machine.now)
        ]
        require(
            all(len(working) <= each.limit for each in working),
            "never more holders than the limit",
            [each.path for each in working],
        )
