"""Alerts and silences."""

import os
from collections.abc import Mapping
from datetime import datetime
from typing import TypeVar, cast

from dibs.client.api import NOT_DIBS, Api, delete, fetch, items, path_to, request, sendable
from dibs.client.errors import DibsError, Refused, Unreachable
from dibs.client.steps import Answer, Call, Length, NoAnswer, Send, Stream
from dibs.model.alerts import (
    Acknowledgement,
    AlertAnswer,
    AlertDetail,
    AlertPage,
    AlertView,
    ChannelTest,
    Outcome,
    Reason,
    Severity,
)
from dibs.model.chat import slack_message
from dibs.model.codec import encode
from dibs.model.fields import Page
from dibs.model.matching import listed
from dibs.model.silences import Silence, SilenceAnswer

T = TypeVar("T")
OneOrMore = list[str] | str

# With a fallback set, give up on Dibs sooner, so that someone is told sooner.
_PATIENCE_WITH_FALLBACK = 2


def alert(
    api: Api,
    key: str,
    title: str,
    *,
    severity: str | None = None,
    dedupe_for: Length | None = None,
    body: str | None = None,
    labels: Mapping[str, str] | None = None,
    dry_run: bool = False,
) -> Call[AlertAnswer]:
    """Raise an alert. If Dibs is unreachable, it goes to `DIBS_FALLBACK_URL`, if set.

    A `dry_run` tells nobody. Its answer has the `channels` that take it, and what would be `held`.
    """
    alert = {"key": key, "title": title, "severity": severity, "body": body, "labels": labels}
    sent = {**alert, "dedupe_for": dedupe_for}
    if dry_run:
        return (yield from _dry_run(api, AlertAnswer, path_to("alerts"), sent))
    fallback = os.environ.get("DIBS_FALLBACK_URL", "").strip()
    patience = _PATIENCE_WITH_FALLBACK if fallback else None
    try:
        return (
            yield from fetch(api, AlertAnswer, "POST", path_to("alerts"), sent, patience=patience)
        )
    except (Unreachable, Refused) as error:
        if not fallback or (isinstance(error, Refused) and error.code != NOT_DIBS):
            raise
        lines = [f"[{severity or 'P2'}] {title}", body, f"key: {key}", "Dibs is unreachable."]
        message = slack_message(sendable("\n".join(filter(None, lines))))
        if cause := (yield from _post(fallback, {**message, "alert": sendable(alert)})):
            raise Unreachable(f"{error} DIBS_FALLBACK_URL {cause}, too.") from error
        return AlertAnswer(Outcome.ACCEPTED, Reason.FALLBACK)


def ack(
    api: Api, key: str, *, note: str | None = None, occurrence: str | None = None
) -> Call[Acknowledgement]:
    """Say that you have an alert. Given its `occurrence`, this is refused if it has fired since."""
    body = {"key": key, "note": note, "occurrence": occurrence}
    return fetch(api, Acknowledgement, "POST", path_to("alerts", "ack"), body)


def resolve(
    api: Api, key: str, *, reason: str | None = None, occurrence: str | None = None
) -> Call[AlertAnswer]:
    """End a key's window, and tell the channels that were told. `occurrence` is as for `ack`."""
    body = {"key": key, "status": "resolved", "reason": reason, "occurrence": occurrence}
    return fetch(api, AlertAnswer, "POST", path_to("alerts"), body)


def alerts(
    api: Api,
    prefix: str | None = None,
    *,
    search: str | None = None,
    match: str | None = None,
    exclude: str | None = None,
    labels: Mapping[str, OneOrMore] | None = None,
    severity: OneOrMore | None = None,
    firing: bool = False,
) -> Stream[AlertView]:
    """Those that fire, the most severe first, and then the rest unless `firing` is set."""
    pairs = [f"{name}={each}" for name, values in (labels or {}).items() for each in listed(values)]
    return items(
        api,
        Page[AlertView],
        path_to("alerts"),
        prefix=prefix,
        search=search,
        match=match,
        exclude=exclude,
        label=",".join(each.replace(",", r"\,") for each in pairs) or None,
        severity=",".join(listed(severity)) if severity else None,
        firing="true" if firing else None,
    )


def alert_counts(api: Api) -> Call[dict[Severity, int]]:
    """How many keys fire, by severity."""
    return (yield from fetch(api, AlertPage, "GET", path_to("alerts"), query={"limit": 1})).firing


def alert_detail(api: Api, key: str) -> Call[AlertDetail]:
    """One alert, with its timeline."""
    return fetch(api, AlertDetail, "GET", path_to("alert"), query={"key": key})


def silence(
    api: Api,
    prefix: str,
    duration: Length,
    *,
    match: OneOrMore | None = None,
    exclude: OneOrMore | None = None,
    labels: Mapping[str, OneOrMore] | None = None,
    severity: OneOrMore | None = None,
    starts_at: datetime | None = None,
    reason: str | None = None,
    include_p0: bool = False,
    dry_run: bool = False,
) -> Call[SilenceAnswer]:
    """Mute the alerts that fit all that is given. `prefix` may be a pattern, and `*` takes all.

    The answer says how many known keys it `matches`. A `dry_run` only does that.
    """
    body = {
        "prefix": prefix,
        "duration": duration,
        "match": match,
        "exclude": exclude,
        "labels": labels,
        "severity": severity,
        "starts_at": starts_at,
        "reason": reason,
        "include_p0": include_p0,
    }
    if dry_run:
        return _dry_run(api, SilenceAnswer, path_to("silences"), body)
    return fetch(api, SilenceAnswer, "POST", path_to("silences"), body)


def silences(api: Api) -> Call[list[Silence]]:
    return (yield from fetch(api, Page[Silence], "GET", path_to("silences"))).items


def end_silence(api: Api, silence_id: str, *, reason: str | None = None) -> Call[None]:
    return delete(api, path_to("silences", silence_id), deletes=True, query={"reason": reason})


def try_channels(api: Api, channel: str | None = None) -> Call[list[ChannelTest]]:
    """It is never resent, since each try may page someone."""
    path, body = path_to("channels", "test"), {"channel": channel}
    page = yield from fetch(api, Page[ChannelTest], "POST", path, body, patience=0, slow=True)
    return page.items


def _dry_run(api: Api, kind: type[T], path: str, body: Mapping[str, object]) -> Call[T]:
    answer = yield from request(api, "POST", path, body, query={"dry_run": "true"}, expects=kind)
    if answer.status != 200:
        raise DibsError(
            f"{api.url} is too old to know dry runs, so this has really been done. "
            "Resolve the alert or end the silence, and upgrade the stack."
        )
    return cast(T, answer.content)


def _post(url: str, body: object) -> Call[str | None]:
    """What went wrong, if anything. It never quotes the URL, which is often a secret."""
    if not url.startswith(("http://", "https://")):
        return "is not an http(s) URL, so it failed"
    try:
        headers = {"content-type": "application/json"}
        answer: Answer = yield Send("POST", url, headers, encode(body), timeout=10)
    except NoAnswer:
        return "did not answer"
    if answer.status // 100 != 2:
        return f"answered {answer.status}"
    # By its content, since Slack labels its own "ok" as HTML.
    is_page = answer.body.lstrip().lower().startswith((b"<!doctype html", b"<html"))
    return "answered with a web page" if is_page else None
