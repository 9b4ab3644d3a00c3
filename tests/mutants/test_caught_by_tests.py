"""The guards that the histories have no check for. Each is noticed by a test of its own."""

import inspect
from pkgutil import resolve_name

import pytest

from tests.mutants.editing import Guard
from tests.support.meter import Meter
from tests.support.pager import Pager
from tests.support.shop import Shop

GUARDS = {
    "publishes.test_races:test_a_request_that_joins_still_raises_the_sequence":
        Guard("features.publishes.rules:App._join", "other.sequence = wanted.raise_mark(other.sequence)", "pass"),
    "jobs.test_reruns:test_a_window_that_succeeded_late_does_not_succeed_twice":
        Guard("features.jobs.reruns:_success_of", ", *late)", ")"),
    "publishes.test_races:test_a_cancel_that_races_promotion_reaches_the_promoted_deployment":
        Guard("features.publishes.rules:App.cancel", "if deployment and not", "if deployment in self.queue and not"),
    "publishes.test_races:test_a_cancelled_holder_cannot_keep_the_slot_by_heartbeating":
        Guard("claims.engine:renew", "if not holder.is_stopping:", "if True:"),
    "publishes.test_races:test_silence_counts_from_delivery":
        Guard("claims.engine:renew", "until = now +", "until = services.table.read(row).load().holder(attempt_id).started_at +"),
    "publishes.test_races:test_no_takeover_lands_while_a_start_is_being_handed_over":
        Guard("features.publishes.workers:_prepare_handover", "now + _HANDOVER", "now"),
    "alerts.test_faults:test_memory_does_not_swallow_an_alert_that_another_replica_resolved":
        Guard("features.alerts.actions:Intake.take", "if not self._table_failed:", "if not (self._table_failed or self._memory.covered_until(event.alert, event.at)):"),
    "alerts.test_faults:test_the_direct_copy_and_the_streams_copy_are_one_alert":
        Guard("features.alerts.actions:Intake._fail_open", "self._notify(event)", "self._notify(structs.replace(event, id='x'))"),
    "alerts.test_faults:test_with_the_table_down_the_alert_is_delivered_and_repeats_are_damped":
        Guard("features.alerts.delivery.arrivals:_send_without_table", "if effect.event.is_firing else", "if False else"),
    "alerts.test_last_word:test_a_write_that_lands_after_its_resolve_leaves_the_key_resolved":
        Guard("features.alerts.rows:_raising", "(AlertRow.changed_at <= at)", "AlertRow.changed_at.exists()"),
    "alerts.test_dedupe:test_a_channel_that_refuses_is_reported_and_gets_what_it_missed_once_it_works":
        Guard("features.alerts.delivery.sender:Sender._send", "if error is None:", "if True:"),
    "alerts.test_last_word:test_memory_from_an_earlier_outage_damps_nothing":
        Guard("features.alerts.actions:Intake.take", "self._memory.clear()", "pass"),
    "alerts.test_last_word:test_whoever_was_told_of_an_alert_is_told_of_its_end_and_nobody_else":
        Guard("features.alerts.delivery.decision:_is_news", "bool(state.incidents or is_to_be_told)", "False"),
    "alerts.test_last_word:test_a_flapping_p0_is_never_damped":
        Guard("features.alerts.delivery.state:DeliveryState._is_opened_by", "event.alert.severity is not Severity.P0", "True"),
    "alerts.test_silences:test_a_muted_alert_is_listed_and_is_sent_when_the_silence_is_ended":
        Guard("features.alerts.delivery.decision:_is_muted_for_good", "is_over and not (key.is_firing(facts.now) or is_spared)", "True"),
    "alerts.test_silences:test_after_a_silence_only_what_still_fires_is_sent_and_only_its_newest_alert":
        Guard("features.alerts.delivery.decision:_is_muted_for_good", "not (key.is_firing(facts.now) or is_spared)", "False"),
    "alerts.test_found_by_histories:test_an_alert_that_arrives_during_a_send_goes_next":
        Guard("features.alerts.delivery.cases:Case.save", "for owed in self.arrived:", "for owed in []:"),
    "alerts.test_found_by_histories:test_a_long_silence_that_is_ended_leaves_only_the_short_one":
        Guard("features.alerts.silences:SilencesRow.effects", 'rechecks(f"silences-{self.version}", config)', "()"),
}  # fmt: skip


@pytest.mark.parametrize("name", GUARDS)
def test_a_missing_guard_fails_its_test(quick, name):
    test = resolve_name(f"tests.{name}")
    fixtures = {"world": quick, "quick": quick, "shop": Shop(quick), "pager": Pager(quick)}
    fixtures["meter"] = Meter(quick)
    wanted = [fixtures[each] for each in inspect.signature(test).parameters]
    with GUARDS[name].removed(), pytest.raises(AssertionError):
        test(*wanted)
