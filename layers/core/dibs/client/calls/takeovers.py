"""When a caller that can build stands in for the one that it follows."""

from dibs.client.api import Api, fetch, path_to
from dibs.client.calls.following import poll
from dibs.client.polling import Poller
from dibs.client.steps import Call, Timer
from dibs.model.fields import Page
from dibs.model.publishes import Builder, Deployment, Queue, Status


def await_beginning(api: Api, theirs: Deployment) -> Call[Deployment]:
    """Wait for as long as the work depends on a caller that has yet to begin it."""
    poller = Poller(api, Timer(), has_answered=True)
    while theirs.built_by is Builder.CALLER and not (theirs.heartbeat_at or theirs.ended):
        theirs = yield from poll(poller, theirs.app, theirs.id)
    return theirs


def should_take_over(api: Api, theirs: Deployment) -> Call[bool]:
    """A new request joins the end of the queue, so it must not ship over newer work."""
    if not theirs.was_deserted:
        return False
    if theirs.queue is Queue.ALL and theirs.sequence is not None:
        return True  # Dibs puts it back in its place.
    path = path_to("apps", theirs.app, "deployments")
    latest = yield from fetch(api, Page[Deployment], "GET", path)
    return not any(_is_newer_work(each, theirs) for each in latest.items)


def _is_newer_work(other: Deployment, theirs: Deployment) -> bool:
    is_wanted = other.status is not Status.CANCELLED and not other.was_deserted
    is_same = (other.revision, other.source) == (theirs.revision, theirs.source)
    return other.created_at > theirs.created_at and is_wanted and not is_same
