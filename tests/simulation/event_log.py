"""Works out what the event log must hold, from each write and the request that made it.

It never reads the event that a write stores.
"""

from collections import Counter
from datetime import timedelta

from dibs.model.codec import decode
from tests.simulation.claim_writes import attempts_of, claims_of
from tests.simulation.machine import SKEWS, require

_ENDED_AS = {"app": "deployment", "job": "run"}


class EventLog:
    def __init__(self, machine):
        self.machine, self.owners, self.ended = machine, {}, set()
        # Each is (actor, action, subject, attempt).
        self.owed, self.allowed = Counter(), Counter()
        machine.monitors.append(self._on_write)

    def conclude(self, _is_healthy):
        self.machine.settle()
        logged = Counter(self._logged())
        missing, extra = self.owed - logged, logged - self.owed - self.allowed
        require(not missing, "what took effect has its event", *missing)
        require(not extra, "nothing is logged twice, or without having taken effect", *extra)

    def _logged(self):
        after = ""
        while after is not None:
            page = self.machine.request(1, "GET", f"/v1/events?limit=1000&after={after}")
            for each in page["items"]:
                if each["kind"] in ("app", "job", "lock", "key"):
                    subject = None if each["kind"] == "key" else each["subject"]
                    yield each["actor"], each["action"], subject, each["attempt_id"]
            after = page["next"]

    def _on_write(self, old, new):
        kind, request = new["pk"]["S"].partition("#")[0], self.machine.writer.request
        if claims := claims_of(old, new):
            self._note_attempts(kind, request, claims[1])
            if request and (action := _action_of(request, *claims)):
                # By the function's clock, the freeze may have run out with no help.
                until = action == "app.unfreeze" and claims[0].freeze.until
                is_open = until and until <= self.machine.now + timedelta(seconds=max(SKEWS))
                event = (request.caller.name, action, claims[1].name, request.attempt_id)
                (self.allowed if is_open else self.owed)[event] += 1
        elif kind == "key":
            self.owed[request.caller.name, "key.create", None, None] += 1
        elif kind == "revoked" and (added := _revoked(new) - _revoked(old)):
            self.owed[request.caller.name, "key.revoke", None, None] += len(added)

    def _note_attempts(self, kind, request, after):
        for each in attempts_of(after).values():
            if each.id not in self.owners:
                is_asked_for = request and each.status != "missed"
                owner = self.owners[each.id] = request.caller.name if is_asked_for else "Dibs"
                if action := is_asked_for and _asked_as(request):
                    self.owed[owner, action, after.name, each.id] += 1
            is_told = kind == "app" or (kind == "job" and each.status != "succeeded")
            if is_told and each.ended and each.id not in self.ended:
                self.ended.add(each.id)
                action = f"{_ENDED_AS[kind]}.{each.status}"
                self.owed[self.owners[each.id], action, after.name, each.id] += 1


def _revoked(item):
    return set(decode(item["revoked_at"]["S"], dict)) if item else set()


def _asked_as(request):
    if request.path.endswith("/redeploy"):
        return "deployment.rollback"
    if request.path.endswith("/start") or request.body.get("window"):
        return "job.rerun"
    return "deployment.force" if request.body.get("force") else None


def _action_of(request, before, after):
    """What an operator's request did in this write. Time and revocations change claims too."""
    was, now = (claim.find(request.attempt_id) for claim in (before, after))
    stopped = [
        each.id
        for each in attempts_of(after).values()
        if each.cancel_requested
        and each.stopped_by == request.caller.name
        and not before.find(each.id).cancel_requested
    ]
    match request.method, request.path.split("/")[2::2]:
        case "POST", ["apps", "deployments", "cancel"] if stopped:
            return "deployment.cancel"
        case "PUT", ["apps", "freeze"] if after.freeze and after.freeze != before.freeze:
            return "app.freeze"
        case "DELETE", ["apps", "freeze"] if before.freeze and not after.freeze:
            return "app.unfreeze"
        case "DELETE", ["apps"] if stopped or after.unpublished != before.unpublished:
            return "app.unpublish"
        case "DELETE", ["locks", "holds"] if now and now.status == "broken" != was.status:
            return "lock.unlock"
        case "PUT", ["jobs", "pause"] if after.paused and not before.paused:
            return "job.pause"
        case "DELETE", ["jobs", "pause"] if before.paused and not after.paused:
            return "job.resume"
        case "DELETE", ["jobs"] if before.terms and not after.terms:
            return "job.delete"
    return None
