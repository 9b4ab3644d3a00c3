"""Checks that each channel has heard what it surely should have, once the workers have had time."""

from itertools import pairwise, takewhile

from dibs.features.alerts.rows import AlertRow
from tests.simulation.alert_calls import BLUR
from tests.simulation.channels import AFTER, SOURCES, STEADY
from tests.simulation.machine import require


def check_told(all_calls, channels, host, key, since, now):
    """The user's check: a key that fires, and that nothing has held back of late, has been told."""
    calls, takes_since = all_calls[key], channels.takes_since.get((host, key), now)
    call = next((each for each in reversed(calls.firings) if calls.surely_fires(each, now)), None)
    if call is None:
        return
    newest = calls.since(call)
    if any(
        each.began < takes_since
        or calls.may_be_muted(each, since)
        or (host == "boss" and _may_be_delayed(calls, each, since))
        or (
            each.severity != "P0"
            and _sources(all_calls, channels, host, key, since, open_only=True)
        )
        for each in newest
    ):
        return
    heard = channels.heard[host, key]
    is_current = any(each.title == news.title for each in newest for news in heard)
    may_be_damped = any(_may_be_damped(calls, each, heard) for each in newest)
    is_told = channels.is_open(host, key) and (is_current or may_be_damped)
    require(is_told, "a key that fires, and that nothing holds back, has been told", host, key)
    if host in ("chat", "pager") and is_current and (ack := calls.sure_ack(since)):
        has_heard = any(ack.began <= each.heard_at for each in channels.acks[host, key])
        require(has_heard, "people who were told hear who has it", host, key)


def check_in_the_end(all_calls, channels, key, is_healthy):
    calls = all_calls[key]
    accepted = [each for each in calls.firings if each.outcome == "accepted"]
    for host in channels.working:
        heard = channels.heard[host, key]
        titles = [each.title for each in heard if each.kind in ("firing", "flapping")]
        told = [calls.titled(each) for each in titles]
        is_once = not _has_duplicate(told)
        require(is_once or not is_healthy, "a healthy system sends no duplicate", host, key)
        _check_end(calls, channels, host, key)
        for call in accepted if host in STEADY else ():
            is_overtaken = any(t.severity < call.severity and not t.is_before(call) for t in told)
            is_excused = is_overtaken or _may_have_been_held(all_calls, channels, host, key, call)
            require(call.title in titles or is_excused, "no accepted alert is lost", host, key)
        if host in STEADY and accepted and all(e.is_before(accepted[-1]) for e in calls.resolves):
            is_closed = accepted[-1].title in titles and not channels.is_open(host, key)
            require(not is_closed, "an old resolve closes no new alert", host, key)
    for first, second in pairwise(accepted if is_healthy else ()):
        is_repeat = "P0" < second.severity >= first.severity and first.is_before(second)
        lasts = min(first.window, *(each.lapse or first.window for each in calls.since(first)))
        # A resolve ends the window, and a silenced alert may open one of its own.
        enders = [*calls.resolves, *(each for each in calls.firings if each.reason == "silenced")]
        has_ended = first.began + lasts <= second.over_by + BLUR or any(
            not (each.is_before(first) or second.is_before(each)) for each in enders
        )
        require(has_ended or not is_repeat, "a repeat is suppressed", key)


def check_row(machine, name, all_calls, channels, key):
    """Where calls raced, only the key's row says which came last. The channels must agree."""
    row, calls = machine.row(AlertRow, name), all_calls[key]
    for host in set(channels.working) - {"team"}:
        heard, is_open = channels.heard[host, key], channels.is_open(host, key)
        if row.resolve:
            # A call that failed may have been sent and not recorded. If it is newer, it stands.
            for news in takewhile(lambda each: each.is_firing, reversed(heard)):
                if (call := calls.titled(news.title)).outcome is None:
                    is_open &= (news.at or call.over_by + BLUR) <= row.resolve.at
            require(not is_open, "a channel ends resolved if its key does", host, key)
        elif row.event and host in STEADY and not is_open:
            call = calls.titled(row.event.alert.title)
            # What has stopped firing by the end of a silence is not sent.
            since = call.began if row.until < machine.now else machine.now - 3 * AFTER
            is_held = calls.may_be_muted(call, since) or (
                call.severity != "P0" and _sources(all_calls, channels, host, key, since)
            )
            require(is_held, "a channel ends firing if its key does", host, key)


def _has_duplicate(told):
    """An older and more severe alert is rightly followed by the newest again, as the last word."""
    for position, call in enumerate(told):
        if call in (later := told[position + 1 :]):
            between = later[: later.index(call)]
            if not any(each.severity < call.severity for each in between):
                return True
    return False


def _check_end(calls, channels, host, key):
    for resolve in calls.resolves:
        is_last = all(each.is_before(resolve) for each in calls.firings)
        is_there = all(channels.there_since[host] < each.began for each in calls.firings[-1:])
        if resolve.outcome == "accepted" and is_last and is_there:
            is_open = channels.is_open(host, key)
            require(not is_open, "whoever was told of an alert hears of its end", host, key)


def _may_have_been_held(all_calls, channels, host, key, call):
    calls = all_calls[key]
    may_be_inhibited = call.severity != "P0" and _sources(
        all_calls, channels, host, key, call.began
    )
    is_damped = _may_be_damped(calls, call, channels.heard[host, key])
    return calls.may_be_muted(call, call.began) or may_be_inhibited or is_damped


def _may_be_damped(calls, call, heard):
    """A channel that has been told hears no repeat of what flaps, or of what someone has."""
    is_covered = any(e.is_firing and calls.titled(e.title).severity <= call.severity for e in heard)
    has_flapped = call.severity != "P0" and any(each.kind == "flapping" for each in heard)
    return has_flapped or (is_covered and calls.may_be_acknowledged(call))


def _may_be_delayed(calls, call, since):
    is_early = call.severity != "P0" and since < call.landed_by + AFTER
    return is_early or calls.may_be_acknowledged(call)


def _sources(all_calls, channels, host, key, since, *, open_only=False):
    """Those that the channel was told of, and that may have fired at that time or later."""
    return [
        each
        for each in SOURCES[key]
        if (channels.is_open(host, each) if open_only else channels.heard[host, each])
        if all_calls[each].may_fire(since)
    ]
