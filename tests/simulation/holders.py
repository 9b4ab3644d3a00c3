"""Holders as they see themselves, which is all that "one at a time" can mean to a user."""

from dataclasses import dataclass
from datetime import timedelta

from tests.simulation.machine import require

# As the client does, a holder stops this long after its last confirmed heartbeat was sent.
_CONFIDENCE = timedelta(minutes=5) - timedelta(seconds=20)


@dataclass(eq=False)
class Holder:
    subject: str
    path: str
    token: str
    sure_until: object = None
    reported: bool = False


class Holders:
    def __init__(self, machine):
        self.machine, self.all = machine, []

    def add(self, subject, path, token, confirmed_at=None):
        holder = next((each for each in self.all if each.path == path), None)
        if holder is None:
            self.all.append(holder := Holder(subject, path, token))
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

    def finish(self, replica, holder, status):
        holder.reported = True
        self.machine.request(
            replica, "POST", f"{holder.path}/finish", {"status": status}, key=holder.token
        )

    def _confirm(self, holder, sent_at):
        holder.sure_until = max(sent_at + _CONFIDENCE, holder.sure_until or sent_at)
        working = [
            each.path
            for each in self.all
            if each.subject == holder.subject
            and not each.reported
            and each.sure_until
            and self.machine.now < each.sure_until
        ]
        require(len(working) <= 1, "one holder at a time", working)
