"""How an app is stored."""

from collections.abc import Iterable
from datetime import datetime
from functools import cache
from typing import Self

from pynamodb.attributes import BooleanAttribute, UnicodeAttribute

from dibs.claims.events import deployment_events
from dibs.claims.rows import ClaimRow, FastPath
from dibs.config.schema import Config
from dibs.features.publishes import sources
from dibs.features.publishes.effects import effects_between
from dibs.features.publishes.format1 import replay
from dibs.features.publishes.logged import events_between
from dibs.features.publishes.rules import App, BuildRequest
from dibs.features.publishes.work import Build
from dibs.model.effects import Effect, to_log
from dibs.model.publishes import AppView, Deployment
from dibs.runtime.keys.names import with_actor
from dibs.store.expressions import Arguments, parameter
from dibs.store.rows import Count, Item
from dibs.store.table import Table


class AppRow(ClaimRow[App]):
    kind = "app"
    state_type, request_type, attempt_type = App, BuildRequest, Build
    attempt_noun, attempts_path = "deployment", "/v1/apps/{}/deployments"

    sequence = Count(null=True)
    sole_slug = UnicodeAttribute(null=True)
    is_frozen = BooleanAttribute(null=True)

    @classmethod
    def fast_path(cls, request: BuildRequest) -> tuple[FastPath, Arguments]:
        slug, sequence = request.attempt.slug, request.attempt.sequence
        return _fast_path(bool(slug), sequence is not None), {"slug": slug, "sequence": sequence}

    def copy_for_fast_path(self, state: App) -> None:
        # The fast path replaces only a holder that has lapsed, and then a cancel is final.
        # A heartbeat may begin a build without rewriting this copy, so it is safe for both cases.
        marks = (state.mark(each) for each in (state.called_off, state.withdrawn_if_silent))
        self.sequence = max((each for each in marks if each is not None), default=None)
        self.is_frozen = True if state.freeze else None
        self.sole_slug = state.slug if state.slugs == {state.slug} else None

    def present(self, table: Table, attempts: list[Build]) -> list[Deployment]:
        return sources.restored(
            table, super().present(table, [each.as_heard() for each in attempts])
        )

    def view(self, table: Table, now: datetime) -> AppView:
        app = self.load()
        parts = [
            app.live,
            app.building,
            *(next(iter(each), None) for each in (app.waiting, app.ended)),
        ]
        shown = iter(self.present(table, [each for each in parts if each]))
        live, building, queued, last = (next(shown) if each else None for each in parts)
        is_frozen = app.freeze and (app.freeze.until is None or now < app.freeze.until)
        freeze = with_actor(table, app.freeze) if app.freeze and is_frozen else None
        return AppView(
            app.name, app.slug, live, building, queued, last, len(app.waiting), freeze, app.fence
        )

    def effects(self, old: Self, config: Config) -> Iterable[Effect]:
        before, after = old.load(), self.load()
        yield from effects_between(before, after)
        yield from deployment_events(before, after, config)
        yield from to_log(events_between(before, after))

    @classmethod
    def from_format1(cls, item: Item) -> Item:
        return cls.replayed(item, replay)


@cache
def _fast_path(has_slug: bool, has_sequence: bool) -> FastPath:
    """Take a vacant slot, for work that is not older and needs no new slug."""
    when = AppRow.is_vacant() & AppRow.is_frozen.does_not_exist()
    if has_slug:
        when &= AppRow.sole_slug == parameter("slug", AppRow.sole_slug)
    if not has_sequence:
        return FastPath(when)
    # Even if it is forced: should it never begin, the higher mark holds again.
    sequence = parameter("sequence", AppRow.sequence)
    when &= AppRow.sequence.does_not_exist() | (AppRow.sequence <= sequence)
    return FastPath(when, [AppRow.sequence.set(sequence)])
