"""Keeps each slug to one app, with no transaction and nothing to clean up.

A slug's row only points at an app; that app's row says whether it really holds the slug. So a
rename, an unpublish or a crash frees a slug without a write here, and whoever wants it next
finds that out.

A publish points the slug at its app and notes the version of the app's row that it is about to
replace. Once that row has moved on without the slug, the publish can no longer land.
"""

from datetime import timedelta

from pynamodb.attributes import UnicodeAttribute

from dibs.claims.rows import Count, Instant, Row
from dibs.publishes.store import AppRow, read
from dibs.services import Services

# No request lasts longer than this. It only spares a slow publish; safety does not rest on it.
_IN_FLIGHT = timedelta(seconds=30)


class SlugRow(Row):
    kind = "slug"
    app = UnicodeAttribute(null=True)
    app_version = Count(default=0)
    reserved_at = Instant(null=True)


def reserve(services: Services, slug: str, owner: AppRow) -> bool:
    """Whether `slug` is the owner's, provided that the owner's next write records it."""
    now = services.clock.now()

    def decide(row: SlugRow) -> bool:
        if row.app == owner.name:
            row.app_version = max(row.app_version, owner.version)
            row.reserved_at = now
        elif row.app is None or _was_let_go(services, row):
            row.app, row.app_version, row.reserved_at = owner.name, owner.version, now
        return row.app == owner.name

    # Starting from a blank row makes a new slug one write.
    return services.table.change(SlugRow.named(slug), decide)


def _was_let_go(services: Services, pointer: SlugRow) -> bool:
    other = read(services, pointer.app)
    if other.version <= pointer.app_version:
        if services.clock.now() - pointer.reserved_at < _IN_FLIGHT:
            return False
        # Its publish died. An empty write makes sure that it cannot land after all.
        other = services.table.update(other, [], None).row
    return pointer.name not in other.load().slugs
