"""Shows what an alert or a silence would do, and changes nothing."""

import re
from itertools import islice

from msgspec import structs

from dibs.features.alerts import silences
from dibs.features.alerts.delivery import cases
from dibs.features.alerts.delivery.decision import decide
from dibs.features.alerts.delivery.state import Owed
from dibs.features.alerts.events import Event
from dibs.features.alerts.routing import channel_named, route, takers
from dibs.features.alerts.rows import AlertRow
from dibs.model.alerts import AlertAnswer, Held, Hold, HoldReason, Outcome, Reason
from dibs.model.matching import has_prefix
from dibs.model.problems import Problem
from dibs.model.silences import Silence, SilenceAnswer
from dibs.runtime.services import Services

MOST_MATCHES = 1_000
_MOST_READ, _NAMED, _BATCH = 5_000, 20, 100


def of_alert(services: Services, event: Event) -> AlertAnswer | Problem:
    config, alert, now = services.settings.config, event.alert, event.at
    key = (row := services.table.read(AlertRow.named(alert.key))).load()
    if isinstance(reason := key.fire(event, now, is_live=True), Problem):
        return reason
    names, taking = route(alert, config), takers(alert, config)
    answer = AlertAnswer(Outcome.ACCEPTED, reason, None, taking, bool(names and not taking))
    if reason is Reason.DUPLICATE:
        if muted_until := silences.cached_muted_until(services, alert, now):
            return AlertAnswer(Outcome.SUPPRESSED, Reason.SILENCED, muted_until, taking)
        return structs.replace(answer, outcome=Outcome.SUPPRESSED, until=key.window_until)
    for case in cases.read(services, [(name, alert.key) for name in names], [row]):
        name, case.key = case.row.name, key
        channel = channel_named(name, config, services.topic_arn)
        assert channel
        case.state.add(owed := Owed(event=event))
        decide(case.state, cases.Judge(services, name, channel).facts([case])[0])
        hold = owed.hold
        if not any(each is owed for each in case.state.owed):
            hold = Hold(
                HoldReason.ACKNOWLEDGED if key.ack else HoldReason.FLAPPING, key.until or now
            )
        answer.held += [Held(**structs.asdict(hold), channel=name)] if hold else []
        if hold and hold.reason is HoldReason.SILENCED:
            answer.outcome, answer.reason = Outcome.SUPPRESSED, Reason.SILENCED
            answer.until = hold.until
    return answer


def of_silence(services: Services, silence: Silence) -> SilenceAnswer:
    """The keys of the last 30 days whose newest alert it would mute."""
    table, now = services.table, services.clock.now()
    start = re.split(r"[*?\[]", silence.prefix.strip())[0] if silence.prefix[:1].strip() else ""
    known = table.names(AlertRow, start)
    names = islice(
        (n for n in known if has_prefix(n, silence.prefix) and silence.takes_key(n)), _MOST_READ + 1
    )
    matching, read = list[AlertRow](), 0
    while len(matching) < MOST_MATCHES and (batch := list(islice(names, _BATCH))):
        rows = table.read_many([*map(AlertRow.named, batch)], or_blank=True)
        matching += [r for r in rows if r.event and now < r.ttl and silence.covers(r.event.alert)]
        read += len(batch)
    firing = [row for row in matching if row.until and now < row.until]
    return SilenceAnswer(
        **structs.asdict(silence),
        matches=len(matching),
        matches_firing=len(firing),
        matching=list(dict.fromkeys(row.name for row in (*firing, *matching)))[:_NAMED],
        may_match_more=read > _MOST_READ or next(names, None) is not None,
    )
