"""The lists of apps, jobs, checks and locks. Only the rows of one page are read."""

import heapq
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import groupby, islice
from typing import Any

from dibs.claims.rows import UNTIL_REWRITTEN, ClaimRow
from dibs.model.codec import first_to_fit
from dibs.model.listing import Listing, ListQuery, Order
from dibs.runtime.http.routing import LARGEST_PAGE, Reply
from dibs.runtime.keys.grants import Grant
from dibs.store.table import Table

# It marks the places of those that need attention, and sorts before any name.
_FIRST = "!"
_MOST_NAMES_AT_ONCE = 10_000


def page(
    table: Table,
    kind: type[ClaimRow[Any]],
    query: ListQuery,
    views_of: Callable[[list[str]], Mapping[str, object]],
    grant: Grant,
    *,
    also: Iterable[str] = (),
) -> Reply:
    """List the indexed names, and those of `also`, that the key covers.

    `views_of` reads a page's names, and leaves out any that should not be shown.
    """
    limit = next((each for each in grant.limits if each.noun == kind.kind), None)
    patterns = grant.limits[limit] if limit else ["*"]
    prefixes = [each[:-1] for each in patterns if each.endswith("*")]
    also = [*also, *views_of(sorted({each for each in patterns if not each.endswith("*")}))]
    after, words = query.after or "", (query.search or "").casefold().split()

    def names(start: str | None, page_size: int) -> Iterator[str]:
        indexed = (table.names(kind, prefix, start, page_size) for prefix in prefixes)
        for name, _ in groupby(heapq.merge(*indexed, sorted(also))):
            is_covered = limit is None or grant.covers(limit, name)
            if is_covered and all(word in name.casefold() for word in words):
                yield name

    listing: Listing[object] = Listing([])
    places: Iterable[str]
    if query.search or query.order:
        places = found = list(names(None, _MOST_NAMES_AT_ONCE))
        urgent = _needing_attention(table, kind).intersection(found)
        listing.total, listing.needing_attention = len(found), len(urgent)
        if query.order is Order.ATTENTION:
            places = sorted(_FIRST + name if name in urgent else name for name in found)
    else:
        places = names(query.after, query.limit + 2)

    ahead = list(islice((place for place in places if place > after), query.limit + 1))
    place_of = {place.removeprefix(_FIRST): place for place in ahead[: query.limit]}
    views = views_of(list(place_of))
    listing.items = first_to_fit(list(views.values()), LARGEST_PAGE)
    if len(listing.items) < len(views):
        listing.next = place_of[list(views)[len(listing.items) - 1]]
    elif len(ahead) > query.limit:
        listing.next = ahead[query.limit - 1]
    return Reply(200, listing)


def _needing_attention(table: Table, kind: type[ClaimRow[Any]]) -> set[str]:
    entries = table.indexed("firing", kind, ClaimRow.until == UNTIL_REWRITTEN)
    return {entry["pk"]["S"].partition("#")[2] for entry in entries}
