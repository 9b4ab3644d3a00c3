"""Inbox leases."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from msgspec import structs

from dibs.client.api import THROTTLED, Api, delete, fetch, fresh_key, items, path_to
from dibs.client.errors import DibsError, NoMail, Refused, UnexpectedMail, Unreachable
from dibs.client.polling import Poller
from dibs.client.steps import Call, Length, Pause, Stream, Timer
from dibs.model.fields import Page
from dibs.model.inboxes import Finding, Lease, Message, Piece
from dibs.model.jobs import JobView
from dibs.model.problems import Code

T = TypeVar("T")

_LONGEST_THROTTLING = 120


def _despite_throttling(call: Callable[[], Call[T]]) -> Call[T]:
    """Parallel tests start together, and a throttle says nothing of their mail."""
    timer = Timer(_LONGEST_THROTTLING)
    while True:
        try:
            return (yield from call())
        except Unreachable as failure:
            if failure.status != THROTTLED or not timer.left:
                raise
        yield Pause(1)


def lease(
    api: Api, inbox: str = "default", *, duration: Length | None = None, timeout: Length = 0
) -> Call[Lease]:
    """Lease an address. If the inbox has only one, wait up to `timeout` for a turn."""
    poller, path, key = (
        Poller(api, Timer(timeout)),
        path_to("inboxes", inbox, "leases"),
        fresh_key(),
    )
    ask = partial(poller.ask, Lease, "POST", path, {"duration": duration}, idempotency_key=key)
    while True:
        try:
            return (yield from _despite_throttling(ask))
        except Refused as refusal:
            if refusal.code != Code.INBOX_LEASED or not poller.may_ask_again:
                raise


def message(
    api: Api,
    lease_id: str,
    *,
    subject: str | None = None,
    sender: str | None = None,
    after: str | None = None,
    timeout: Length = "1m",
) -> Call[Message]:
    """The earliest match, or the first after the message `after`. Else `NoMail` says why."""
    __tracebackhide__ = True
    poller, path = Poller(api, Timer(timeout)), path_to("leases", lease_id, "message")
    wanted = {"subject": subject, "from": sender, "after": after}
    while poller.may_ask_again:
        try:
            return (yield from poller.ask(Message, "GET", path, query=wanted, slow=True))
        except Refused as refusal:
            if refusal.code != Code.NO_MATCHING_MESSAGE:
                raise
        except Unreachable as failure:
            if failure.status != THROTTLED:
                raise
    # Only a request that is no poll has its miss explained.
    read = partial(fetch, api, Message, "GET", path, query=wanted, slow=True)
    try:
        return (yield from _despite_throttling(read))
    except Refused as refusal:
        if refusal.code != Code.NO_MATCHING_MESSAGE:
            raise
        raise NoMail(refusal.problem) from None


def messages(
    api: Api,
    lease_id: str,
    *,
    subject: str | None = None,
    sender: str | None = None,
    at_least: int = 0,
    timeout: Length = "1m",
) -> Call[list[Message]]:
    """Every match so far, oldest first. It waits up to `timeout` until there are `at_least`."""
    __tracebackhide__ = True
    timer, path = Timer(timeout), path_to("leases", lease_id, "messages")
    found: list[Message] = []
    while True:
        after = found[-1].id if found else None
        query = {"subject": subject, "from": sender, "after": after, "limit": 100}
        page = yield from fetch(api, Page[Message], "GET", path, query=query, slow=True)
        found += page.items
        if page.next:
            continue
        if len(found) >= at_least:
            return found
        try:
            after = found[-1].id if found else None
            yield from message(
                api, lease_id, subject=subject, sender=sender, after=after, timeout=timer.left
            )
        except NoMail as miss:
            detail = f"{len(found)} of {at_least} messages came. {miss}"
            raise NoMail(structs.replace(miss.problem, detail=detail)) from None


def expect_none(
    api: Api,
    lease_id: str,
    within: Length,
    *,
    subject: str | None = None,
    sender: str | None = None,
    after: str | None = None,
) -> Call[None]:
    """Return only once Dibs has said, after `within`, that the lease is open and has no match."""
    __tracebackhide__ = True
    timer = Timer(within)
    while True:
        try:
            found = yield from message(
                api, lease_id, subject=subject, sender=sender, after=after, timeout=timer.left
            )
        except NoMail as miss:
            if not miss.problem.lease_is_open:
                raise DibsError(
                    f"The lease {lease_id} ended before the time was up, so mail may have gone "
                    "unseen. Take a lease with a longer `duration`, and release it afterwards."
                ) from None
            if not timer.left:
                return
            yield Pause(timer.left)  # Without its header, as behind some proxies, polling stops.
        else:
            raise UnexpectedMail(found)


def download(api: Api, lease_id: str, message_id: str, *part: str) -> Call[bytes]:
    """Join the pieces of `raw`, or of `attachments` and an index."""
    path = path_to("leases", lease_id, "messages", message_id, *part)
    pieces: list[Piece] = []
    while not pieces or pieces[-1].next:
        query = {"offset": pieces[-1].next if pieces else 0}
        pieces.append((yield from fetch(api, Piece, "GET", path, query=query, slow=True)))
    return b"".join(each.content for each in pieces)


def release(api: Api, lease_id: str) -> Call[None]:
    return delete(api, path_to("leases", lease_id))


def examine_inbox(api: Api, inbox: str = "default") -> Call[list[Finding]]:
    path = path_to("inboxes", inbox, "doctor")
    return (yield from fetch(api, Page[Finding], "GET", path, slow=True)).items


def checks(api: Api) -> Stream[JobView]:
    return items(api, Page[JobView], path_to("checks"))
