"""Checks each message as it arrives: nothing is sent that surely should have been held back."""

from datetime import timedelta

from tests.simulation.alert_calls import BLUR
from tests.simulation.channels import AFTER, SOURCES
from tests.simulation.machine import TASK_LIFE, require

# A function that has found the table down does not ask it again for five seconds.
_OUTAGE = 2 * TASK_LIFE + timedelta(seconds=5)


class Holds:
    def __init__(self, machine, calls, channels):
        self._machine, self._calls, self._channels = machine, calls, channels
        self._table_users, self._lagged_at, self._around = set(), None, machine.tap.around
        machine.tap.around = self._watch_table

    def check(self, host, news):
        calls, where = self._calls[news.key], (host, news.key, news.title)
        if news.kind == "resolved":
            return require(calls.resolves, "no all-clear is invented", *where)
        if news.kind == "acknowledged":
            return require(calls.acks, "no acknowledgement is invented", *where)
        if self._may_be_outage():
            return None
        # Its sender may have decided as long ago as it has lived.
        call, now, decided = calls.titled(news.title), news.heard_at, news.task.began
        is_muted = any(s.covers(call) and s.surely_spans(decided, now) for s in calls.silences)
        require(not is_muted, "a silence holds back alerts and reminders", *where)
        if news.kind == "reminder":
            require(calls.may_fire(decided), "only what fires reminds", *where)
            require(not calls.sure_ack(decided), "an acknowledgement stops reminders", *where)
        elif host == "boss" and call.severity != "P0":
            self._check_escalation(calls, call, news)
        if call.severity != "P0" and not (self._lagged_at and decided <= self._lagged_at):
            sources = [each for each in SOURCES[news.key] if self._is_source(host, each, news)]
            require(not sources, "a source holds back its targets", *where)
        return None

    def _check_escalation(self, calls, call, news):
        where, decided = (news.key, news.title), news.task.began
        occurrence = [
            each
            for each in calls.firings
            if not (each.is_repeat or calls.is_resolved_between(each, call.began))
        ]
        heard = self._channels.heard["boss", news.key]
        told = {each.title for each in heard if each.is_firing}
        if any(each.severity == "P0" or each.title in told for each in occurrence):
            return  # A P0 goes at once, and a channel that was told is kept up to date.
        due = min(each.began for each in [call, *occurrence]) + AFTER - BLUR
        require(due <= news.heard_at, "a channel with `after` hears nothing early", *where)
        is_over = calls.is_resolved_between(call, min(due, decided))
        is_told = self._channels.is_open("boss", news.key)
        require(is_told or not is_over, "what is resolved in time does not escalate", *where)
        is_taken = calls.sure_ack(min(due, decided))
        require(not is_taken, "what is acknowledged in time does not escalate", *where)

    def _is_source(self, host, key, target):
        """Whether the channel has been told of it, it fires, and it is not inhibited itself."""
        calls, channels, decided = self._calls[key], self._channels, target.task.began
        if host in channels.renamed_at or host == "team" or not channels.is_open(host, key):
            return False
        told = channels.heard[host, key][-1]
        is_known = not told.task.faults and told.heard_at < decided
        may_be_inhibited = any(
            channels.heard[host, each] and self._calls[each].may_fire(decided)
            for each in SOURCES[key]
        )
        call = calls.titled(told.title)
        fires = call.landed_by < decided and calls.surely_fires(call, target.heard_at)
        return is_known and call.is_sure and fires and not may_be_inhibited

    def _may_be_outage(self):
        """While the table is down, nothing is silenced, inhibited or delayed."""
        since = self._machine.now - _OUTAGE
        self._table_users = {each for each in self._table_users if since < each.began}
        return any(each.faults for each in self._table_users)

    def _watch_table(self, *call):
        machine = self._machine
        self._table_users.update(filter(None, [machine.task]))
        found = self._around(*call)
        if machine.stale_index is not None:  # An index that lags inhibits nothing.
            self._lagged_at = machine.now
        return found
