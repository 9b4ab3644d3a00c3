"""Proof that the simulation would notice a missing guard."""

import pytest

from tests.mutants.editing import Guard
from tests.simulation.histories import explain, make, play, shrink

MOST_SEEDS = 3000
# An edit that only makes the code raise proves nothing about its guard.
CRASHES = ("no request fails", "nothing fails without a fault")

# By the use whose histories catch them.
GUARDS = {
    "watching": {
        "a change is hinted": Guard("claims.engine:change", "watching.hint(services, row, to_hint)", "pass"),
        "a watched heartbeat's news goes to the rules": Guard("claims.fast_paths:_renewing", " & (is_unwatched | is_repeat)", ""),
        "a socket marks its claim": Guard("claims.watching:mark", "until + _SPARE", "None"),
        "mail is hinted": Guard("features.inboxes.ses:receive", "[*labels]", "[]"),
        "a watcher still reads each minute": Guard("features.publishes.routes:get_deployment", "min(SAFETY_POLL, timing.dead_after / 3)", "7200"),
    },
    "publishes": {
        "the claim is conditional": Guard("features.publishes.rows:_fast_path", "AppRow.is_vacant()", "AppRow.pk.exists() | AppRow.pk.does_not_exist()"),
        "a rewrite insists on the row that it saw": Guard("store.table:Table.rewrite", "self.put(row, unchanged,", "self.put(row, None,"),
        "a heartbeat names its holder": Guard("claims.engine:renew", "state.holder(attempt_id)", "next(iter(state.holders), None)"),
        "a finish names its holder": Guard("claims.state:Claim.finish", "self.find(attempt_id)", "next(iter(self.holders), None)"),
        "a resent claim is recognised": Guard("claims.fast_paths:_granting", " & ~is_resent", ""),
        "a resent rewrite is recognised": Guard("claims.engine:acquire", "history.earlier_request(services.table, row, state, wanted)", "None"),
        "a request is compared with the queued work": Guard("features.publishes.rules:App._doing", "to_ship[-1:] if not self.may_be_shipped_over(each)", "to_ship[:1]"),
        "a displaced deployment is superseded": Guard("features.publishes.line:Line._end_replaced", "super().end(replaced, Status.SUPERSEDED, now)", "super() and self.queue.remove(replaced)"),
        "an ending promotes in the same write": Guard("features.publishes.rules:App.end", "self._promote(now)", "pass"),
        "history is written before the row is trimmed": Guard("claims.history:archive", "in state.ended[kept:]:", "in []:"),
        "the fence outlives an unpublish": Guard("features.publishes.rules:App.unpublish", "self.failing = False", "self.failing, self.fence = False, 0"),
        "a late start rechecks the holder": Guard("features.publishes.workers:start", "_prepare_handover(services, effect)", "services.table.read(AppRow.named(effect.app)).load().find(effect.deployment_id)"),
        "the sweep rechecks silence": Guard("claims.state:Claim.expire_lapsed", "self.has_lapsed(each, now)", "each.heartbeat_at or self.has_lapsed(each, now)"),
        "a slug is freed only once its publish cannot land": Guard("features.publishes.slugs:_is_released", "other.version <= pointer.app_version", "False"),
    },
    "team": {
        "an action is stored with its event": Guard("claims.engine:act", '"action", event)', '"action", None)'),
        "an action that changes nothing has no event": Guard("claims.engine:act", "event if encode(state) != before else None", "event"),
        "an action wakes the relay": Guard("store.table:Table.put", "row.all_effects(", "row.effects("),
        "an ending that is relayed twice is one event": Guard("model.events:Actor.event", "if cause else", "if False else"),
        "a rollback is logged when it is accepted": Guard("features.publishes.logged:events_between", ", *new.queue)", ")"),
        "a revoked key's queued work is ended": Guard("claims.engine:change", "(*state.queue, *state.holders)", "tuple(state.holders)"),
        "a revoked key's heartbeat goes to the rules": Guard("claims.engine:renew", "if token.is_revoked:", "if False:"),
        "a revoked key's live work keeps its claim": Guard("claims.state:Claim.stop_revoked", "self.has_begun(attempt)", "False"),
        "a revocation spares the orchestrator's builds": Guard("claims.engine:change", "is_revoked(each.revocable_by)", "is_revoked([each.key_id, *each.key_makers])"),
        "an unlisted key ends with its maker": Guard("runtime.keys.signed:read_grant", "if settings.is_revoked(makers):", "if False:"),
        "an unlisted key's work ends with its maker": Guard("claims.tokens:with_token", "attempt.revocable_by", "attempt.revocable_by[:1]"),
    },
    "codebuild": {
        "a polled build outlasts an outage": Guard("features.publishes.polled:keep_claim", "engine.change(services, row, rule)", "pass"),
    },
    "alerts": {
        "an alert fails open": Guard("features.alerts.actions:Intake._fail_open", "alert, now = event.alert,", "return self._accepted(event, Reason.FAIL_OPEN)\n        alert, now = event.alert,"),
        "a window suppresses": Guard("features.alerts.rules:Key.fire", "self._covers(event, now)", "False"),
        "a copy of a settled alert is dropped": Guard("features.alerts.delivery.state:DeliveryState.knows", "mark_of(event) in self.settled", "False"),
        "an old resolve is dropped": Guard("features.alerts.delivery.decision:_is_news", "(state.fired_at or event.at) <= event.at", "True"),
        "a look finds the key's resolve": Guard("features.alerts.delivery.decision:decide", "[key.resolve, key.ack]", "[key.ack]"),
        "a silence holds": Guard("features.alerts.delivery.decision:_hold", "event.is_firing and (until", "False and (until"),
        "each look reads the silences afresh": Guard("features.alerts.delivery.decision:_hold", "    if alert.severity is Severity.P0:", "    if owed.hold and now < owed.hold.until:\n        return owed.hold\n    if alert.severity is Severity.P0:"),
        "a person's resolve does not speak for the source": Guard("features.alerts.rules:Key.end", "alert=(self.event or event).alert", "alert=(self.event or event).alert, starts_at=self.starts_at"),
        "a source inhibits": Guard("features.alerts.delivery.decision:_hold", "if each.inhibits(alert)", "if False"),
        "keys that inhibit each other are not both held": Guard("features.alerts.delivery.cases:Judge._sources", "return sources_among(", "return [Source(r.event.alert, [e for e in self._rules if e.source.takes(r.event.alert)], r.until) for r in rows if r.load().is_firing(now)] or sources_among("),
        "an inhibited alert is sent when its source ends": Guard("features.alerts.delivery.decision:_is_dropped", "ended_at is not None and hold.reason", "hold.reason"),
        "a channel with after waits": Guard("features.alerts.delivery.decision:_hold", "due and now < due", "False"),
        "a resolve cancels an escalation": Guard("features.alerts.delivery.decision:_is_dropped", "(ended_at, ack and ack.at)", "(ack and ack.at,)"),
        "an acknowledgement cancels an escalation": Guard("features.alerts.delivery.decision:_is_dropped", "(ended_at, ack and ack.at)", "(ended_at,)"),
        "an acknowledgement stops reminders": Guard("features.alerts.delivery.decision:_remind_at", " and not key.ack", ""),
        "an acknowledgement is passed on": Guard("features.alerts.delivery.decision:_is_news", "facts.channel.hears_acks", "False"),
        "a new name takes over": Guard("features.alerts.delivery.changes:take_over", "former.pace.destination == destination", "False"),
    },
    "jobs": {
        "a window is used up by its run": Guard("features.jobs.rules:Job._is_used_up", "last.window_start < request.window", "last.window_start <= request.window"),
        "a late tick does not run an old window": Guard("features.jobs.rules:Job._is_used_up", "last.window_start < request.window", "last.window_start != request.window"),
        "a job has one run at a time": Guard("features.jobs.rules:Job._busy", "run := self.running", "run := None"),
        "a job's handover is written first": Guard("features.jobs.scheduler:Scheduler.trigger", "not target.idempotent", "False"),
    },
    "billing": {
        "what is owed runs first": Guard("features.jobs.rules:Job.admit", "self._owed_before(request, now)", "None"),
        "a window that has run is no longer owed": Guard("features.jobs.windows:_without", "max(each.start, window.end)", "max(each.start, window.start)"),
        "a failed window keeps its alert open": Guard("features.jobs.state:JobState._set_back", "if is_left_undone:", "if False:"),
        "a missed window is recorded": Guard("features.jobs.state:JobState.miss_windows_before", "[missed, *self.ended]", "self.ended"),
        "the alert waits for what is owed": Guard("features.jobs.state:JobState._is_caught_up", "not (self.windows.owed or will_owe) and later[-1:] != [RunStatus.MISSED]", "True"),
        "a pause closes the fast path": Guard("features.jobs.rows:JobRow.copy_for_fast_path", "state.paused or ", ""),
        "a rerun looks in the history": Guard("features.jobs.reruns:_success_of", "*_in_turn(table, row, window), ", ""),
    },
    "inboxes": {
        "a single address is claimed": Guard("features.inboxes.leases:claim_address", "actions, is_free", "actions, None"),
        "a release names its holder": Guard("features.inboxes.leases:free_address", "AddressRow.holder == lease.id", "None"),
        "each lease has a label of its own": Guard("features.inboxes.matching:label_of", "digest(lease_id)", "digest('')"),
    },
}  # fmt: skip

# Where the slow searches start. If a seed stops catching, the search goes on and prints the next.
FIRST_SEEDS = {
    "a resent claim is recognised": 54,
    "a resent rewrite is recognised": 98,
    "a request is compared with the queued work": 496,
    "the fence outlives an unpublish": 13,
    "a late start rechecks the holder": 11,
    "a slug is freed only once its publish cannot land": 1343,
    "an action that changes nothing has no event": 51,
    "a revoked key's queued work is ended": 45,
    "a revoked key's heartbeat goes to the rules": 58,
    "a revoked key's live work keeps its claim": 120,
    "an unlisted key's work ends with its maker": 571,
    "an alert fails open": 13,
    "a look finds the key's resolve": 14,
    "a silence holds": 21,
    "each look reads the silences afresh": 36,
    "a person's resolve does not speak for the source": 25,
    "keys that inhibit each other are not both held": 24,
    "an inhibited alert is sent when its source ends": 23,
    "an acknowledgement cancels an escalation": 34,
    "an acknowledgement stops reminders": 12,
    "a new name takes over": 12,
    "a job's handover is written first": 19,
    "a pause closes the fast path": 19,
    "a rerun looks in the history": 26,
    "a watched heartbeat's news goes to the rules": 332,
}


def first_catch(use, name):
    first = FIRST_SEEDS.get(name, 0)
    for seed in range(first, first + MOST_SEEDS):
        if violation := play(make(seed, [use])):
            assert violation.args[0] not in CRASHES, f"the edit crashes, with seed {seed}"
            print(f"seed {seed} breaks: {violation.args[0]}")
            return seed, violation
    return pytest.fail(f"none of {MOST_SEEDS} histories noticed")


@pytest.mark.parametrize(("use", "name"), [(use, name) for use in GUARDS for name in GUARDS[use]])
def test_a_missing_guard_is_caught(use, name):
    with GUARDS[use][name].removed():
        seed, _ = first_catch(use, name)
    assert play(make(seed, [use])) is None, "the history must be sound with the guard in place"


def test_a_failure_is_reported_with_its_seed_and_a_short_history():
    name = "a job has one run at a time"
    with GUARDS["jobs"][name].removed():
        seed, violation = first_catch("jobs", name)
        history, guarantee = make(seed, ["jobs"]), violation.args[0]
        assert len(shrink(history, guarantee)) < len(history) / 4
        assert explain(seed, ["jobs"]).startswith(f"seed {seed} breaks ('{guarantee}'")
