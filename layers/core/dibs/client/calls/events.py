"""The event log."""

from dibs.client.api import Api, items, path_to
from dibs.client.steps import Length, Stream
from dibs.model.events import LoggedEvent
from dibs.model.fields import Page

_PAGE = 500


def events(
    api: Api, *, since: Length | None = None, search: str | None = None
) -> Stream[LoggedEvent]:
    """Newest first, as far back as `since`. Each has all the words of `search`, in any field."""
    return items(api, Page[LoggedEvent], path_to("events"), since=since, search=search, limit=_PAGE)
