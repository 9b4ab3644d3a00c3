"""The checks of alerts. They take the real path, to a channel that sends nothing."""

from contextlib import ExitStack
from datetime import timedelta

from dibs.model.alerts import (
    RESEND_AFTER,
    AlertAnswer,
    Audience,
    Happening,
    Outcome,
    Reason,
    Severity,
)
from dibs.model.verify import SINK
from dibs.tools.verify.trial import RACERS, Failed, Skipped, Trial, expect, race

_STREAM = (
    "The table's stream does not reach Relay, since an urgent alert, which skips it, was "
    "delivered. Check Relay's trigger, role and logs, and then Deliver's trigger on AlertsQueue. "
    "A new stack's triggers can take a few minutes to start."
)
_DELIVER = "Deliver does not work off the queues. Check its triggers, its role and its logs."
_TABLE = "Alerts could not use the table in time. Check its role and its logs, and DynamoDB."


def deduped_alert(trial: Trial, cleanup: ExitStack) -> str:
    key = trial.key("deduped")
    cleanup.callback(trial.client.resolve, key)
    answers = [_raise(trial, key, Severity.P2), *race(lambda: _raise(trial, key, Severity.P2))]
    if any(each.reason is Reason.FAIL_OPEN for each in answers):
        raise Failed("An alert was sent without dedupe.", _TABLE)
    accepted = sum(each.outcome is Outcome.ACCEPTED for each in answers)
    expect(accepted == 1, f"{accepted} of {len(answers)} copies of an alert were accepted.")
    delays = trial.wait_for(lambda: _delays(trial, key), RESEND_AFTER.total_seconds())
    # After that the sweep delivers it, which would hide a broken stream.
    if not delays or delays[0] >= RESEND_AFTER:
        cause = _STREAM if _delays(trial, trial.key("urgent")) else _DELIVER
        raise Failed("An alert was accepted, and not delivered in time.", cause)
    expect(len(delays) == 1, f"One alert was delivered {len(delays)} times.")
    return f"An alert and {RACERS} repeats gave one delivery, through the stream and the queues."


def urgent_alert(trial: Trial, cleanup: ExitStack) -> str:
    key = trial.key("urgent")
    cleanup.callback(trial.client.resolve, key)
    if _raise(trial, key, Severity.P1).reason is Reason.FAIL_OPEN:
        raise Failed("A P1 was sent without dedupe.", _TABLE)
    if not trial.wait_for(lambda: _delays(trial, key)):
        raise Failed("A P1 was accepted, and not delivered in time.", _DELIVER)
    return "A P1 was delivered."


def heard_alarms(trial: Trial, _cleanup: ExitStack) -> str:
    audience = trial.client.fetch(Audience, "GET", "/v1/topic")
    if audience.is_heard is None:
        raise Skipped(audience.advice)
    if audience.advice:
        raise Failed("Nobody hears the stack's alarms.", audience.advice)
    return "The topic of the stack's alarms has a confirmed subscriber."


def _raise(trial: Trial, key: str, severity: Severity) -> AlertAnswer:
    """Not with `client.alert`, which would turn to DIBS_FALLBACK_URL and so reach people."""
    alert = {"key": key, "title": "dibs verify", "severity": severity}
    return trial.post(AlertAnswer, "/v1/alerts", alert)


def _delays(trial: Trial, key: str) -> list[timedelta]:
    """How long after the alert each delivery came, by the stack's own clock."""
    alert = trial.client.alert_detail(key)
    told = (each for each in alert.timeline if each.what is Happening.TOLD)
    return [each.at - alert.raised_at for each in told if each.channel == SINK]
