"""The inbox fixtures. pytest loads this wherever Dibs is installed, so it imports little."""

from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from dibs.client.awaiting import AsyncLeasedInbox
    from dibs.client.blocking import LeasedInbox
    from dibs.client.steps import Answer, Send

_INBOX = pytest.StashKey["LeasedInbox"]()


def pytest_configure(config: pytest.Config) -> None:
    about = "dibs_inbox(name='default', duration=None, timeout='10m'): choose the inbox to lease"
    config.addinivalue_line("markers", about)


@pytest.fixture
def dibs_inbox(request: pytest.FixtureRequest) -> Iterator["LeasedInbox"]:
    """An address that only this test's mail reaches. It reads DIBS_URL and DIBS_API_KEY."""
    from dibs.client import Client

    marker = request.node.get_closest_marker("dibs_inbox")
    arguments, options = (marker.args, marker.kwargs) if marker else ((), {})
    with Client() as client, client.inbox(*arguments, **options) as inbox:
        request.node.stash[_INBOX] = inbox
        yield inbox


@pytest.fixture
def dibs_async_inbox(dibs_inbox: "LeasedInbox") -> "AsyncLeasedInbox":
    """`dibs_inbox`, with methods to await on asyncio."""
    import asyncio

    from dibs.client import Client
    from dibs.client.awaiting import AsyncClient, AsyncLeasedInbox

    client = dibs_inbox._api
    assert isinstance(client, Client)
    exchange = client._exchange

    class Borrowing(AsyncClient):
        """With no connections of its own to close, it suits any plugin that runs asyncio tests."""

        async def _exchange(self, send: "Send") -> "Answer":
            return await asyncio.to_thread(exchange, send)

    borrowing = Borrowing(client.url, client._key)
    borrowing._id_tokens = client._id_tokens
    return AsyncLeasedInbox(borrowing, dibs_inbox.lease)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item,
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if report.failed and (inbox := item.stash.get(_INBOX, None)):
        report.sections.append((f"Mail at {inbox.address}", _listing(inbox)))
    return report


def _listing(inbox: "LeasedInbox") -> str:
    """No content, since reports are kept and shared, and mail holds login links."""
    from dibs.client import DibsError

    try:
        return "\n".join(each.summary for each in inbox.messages()) or "This lease has no mail."
    except DibsError as error:
        return f"The mail could not be listed. {error}"
