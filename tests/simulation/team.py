"""People with named keys, who take turns at publishes, locks and jobs, and who leave."""

from dataclasses import dataclass
from datetime import timedelta

from dibs.config.packing import unpack
from dibs.model.codec import decode
from dibs.runtime.keys.keyring import Revocations
from tests.simulation.claim_writes import attempts_of, claims_of
from tests.simulation.holders import CONFIDENCE
from tests.simulation.machine import require
from tests.simulation.requests import Caller

# From when Parameter Store has a revocation, the manual gives every function this long.
_SPREADS_WITHIN = timedelta(minutes=1)


@dataclass
class Work:
    """An attempt that its caller carries out itself."""

    owner: Caller
    sure_until: object = None
    reported: bool = False


class Team:
    weights = {"join": 3, "lend": 2, "take_turn": 5, "leave": 2.5}

    def __init__(self, machine):
        self.machine, self.people, self.work = machine, [], {}
        self.revoked, self.mirrored_at = set(), {}
        machine.monitors.append(self._on_write)
        machine.listeners.append(self._on_answer)

    def join(self, replica, _dice):
        self._add(replica, self.machine.root, {})

    def lend(self, replica, dice):
        """A key at the end of a longer chain would be listed."""
        if makers := [each for each in self.people[-3:] if len(each.lineage) <= 4]:
            self._add(replica, dice.choice(makers), {"expires_in": "1h"})

    def take_turn(self, _replica, dice):
        self.machine.at_work = dice.choice([self.machine.root, *self.people[-4:]])

    def leave(self, replica, dice):
        """Mostly someone with work under way."""
        busy = [each.owner for each in self.work.values() if not each.reported]
        if among := [each for each in busy[-4:] if each in self.people] or self.people:
            leaver = dice.choice(dice.choice(among).lineage)
            self.machine.request(replica, "DELETE", f"/v1/keys/{leaver}")

    def conclude(self, _is_healthy):
        require(self.revoked <= self.mirrored_at.keys(), "every revocation spreads")

    def _add(self, replica, maker, terms):
        machine = self.machine
        name = f"person-{len(self.people)}"
        body, machine.task.caller = {"scopes": ["admin"], "name": name, **terms}, maker
        made = machine.request(replica, "POST", "/v1/keys", body)
        if made.status == 201:
            origin, makers = (maker.origin, maker.lineage) if terms else (name, ())
            shown = f"{name} (via {origin})" if terms else name
            machine.at_work = Caller(shown, made["key"], (made["id"], *makers), origin)
            self.people.append(machine.at_work)

    def _has_spread(self, caller, by):
        times = (self.mirrored_at.get(each) for each in caller.lineage)
        return any(at and at + _SPREADS_WITHIN <= by for at in times)

    def _on_answer(self, request, answer):
        if request.token is None:
            has_left = self._has_spread(request.caller, request.at)
            require(answer.status == 401 or not has_left, "a revoked key is refused", request.path)
        said = answer.json if answer.status in (200, 201) else {}
        if not (work := self.work.get(said.get("id") if "token" in said else request.attempt_id)):
            return
        has_claim = "token" in said and said["status"] in ("building", "held", "running")
        if has_claim or said.get("cancel") is False:
            has_left = self._has_spread(work.owner, request.at)
            require(not has_left, "a revoked key's work is asked to stop", request.path)
            work.sure_until = max(request.at + CONFIDENCE, work.sure_until or request.at)

    def _on_write(self, old, new):
        if new["pk"]["S"] == "revoked#keys":
            self._note_revocations(new)
        elif claims := claims_of(old, new):
            before, after = map(attempts_of, claims)
            for attempt in after.values():
                self._check_change(before.get(attempt.id), attempt)
        mine = (i for i, each in self.work.items() if self.revoked & {*each.owner.lineage})
        self.machine.revoked_work = set(mine)

    def _note_revocations(self, item):
        self.revoked |= decode(item["revoked_at"]["S"], dict).keys()
        if packed := self.machine.aws.clients["ssm"].values.get("/dibs/revoked"):
            for each in decode(unpack(packed), Revocations).ids:
                self.mirrored_at.setdefault(each, self.machine.now)

    def _check_change(self, was, attempt):
        writer = self.machine.writer
        if not was and writer.request and writer.request.does_its_own_work:
            self.work[attempt.id] = Work(writer.request.caller)
        work = self.work.get(attempt.id)
        is_revoked = work and self.revoked & {*work.owner.lineage}
        if "revo" in f"{attempt.stopped_by} {attempt.error}":
            require(is_revoked, "a revocation stops only its key's own work", attempt.id)
        if work and attempt.ended and writer.request and writer.request.attempt_id == attempt.id:
            work.reported |= writer.request.path.endswith("/finish") or attempt.status == "broken"
        if not is_revoked or (was and was.ended):
            return
        if _has_begun(attempt) and not (was and _has_begun(was)):
            has_left = self._has_spread(work.owner, writer.at)
            require(not has_left, "a revoked key's work never begins", attempt.id)
        if attempt.ended and work.sure_until and not work.reported:
            is_live = self.machine.now < work.sure_until
            require(not is_live, "no claim is freed under a revoked key's live work", attempt.id)


def _has_begun(attempt):
    return getattr(attempt, "has_begun", attempt.fence is not None)
