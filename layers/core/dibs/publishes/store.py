"""How an app is kept in the table: one row for its slot, and one for each older deployment."""

from collections.abc import Callable
from datetime import datetime, timedelta
from itertools import islice
from typing import TypeVar

from msgspec import structs
from pynamodb.attributes import UnicodeAttribute, UnicodeSetAttribute

from dibs.claims.claim import Attempt, Claim
from dibs.claims.rows import Count, Json, Row
from dibs.claims.table import Written
from dibs.config.publishes import Claims
from dibs.model.codec import decode, encode
from dibs.model.fields import Page, PageQuery
from dibs.model.ids import nonce_of
from dibs.model.publishes import Builder, Deployment
from dibs.publishes.effects import effects_between
from dibs.publishes.rules import App
from dibs.services import Services

T = TypeVar("T")

# One write ends at most this many, and each must be on the row before it can be archived.
_ENDED_ON_ROW = 2
# The stream starts a build within a second, so one that is still waiting after this was lost.
_RESEND_AFTER = timedelta(seconds=30)


class AppRow(Claim):
    """It has no TTL and outlives an unpublish, so that an app's fence never starts again."""

    kind = "app"
    state = UnicodeAttribute(null=True)
    # Copies of what `claim` must test without reading.
    nonces = UnicodeSetAttribute(null=True)
    sequence = Count(null=True)
    sole_slug = UnicodeAttribute(null=True)

    @property
    def listed(self) -> bool:
        return self.load().exists

    def load(self) -> App:
        """The stored state, brought up to date with the claims and heartbeats written since."""
        app = decode(self.state, App) if self.state else App(name=self.name)
        for attempt in reversed(self.attempts or []):
            deployment = decode(attempt.work, Deployment)
            if deployment.fence is None:
                app.start(deployment, deployment.created_at)
            else:
                app.building = deployment
            _apply_progress(deployment, attempt)
        return app

    def store(self, app: App, timings: Claims, now: datetime) -> None:
        building = app.building
        if building is None:
            self.holder = self.expires_at = self.due_at = self.attempts = None
        else:
            if building.id != self.holder:
                self.holder = building.id
                self.expires_at, self.due_at = _deadlines(building, timings, now)
            progress = Attempt.at(encode(building).decode(), building.heartbeat_at)
            if building.heartbeat_at is None:
                progress.trouble = building.phase
            self.attempts = [progress]
        self.stopping = True if building and building.cancel_requested else None
        self.state = encode(structs.replace(app, building=None)).decode()
        self.nonces = {nonce_of(each) for each in app.recent_ids} or None
        self.sequence = app.sequence
        self.sole_slug = app.slug if app.slugs == {app.slug} else None


def _apply_progress(deployment: Deployment, attempt: Attempt) -> None:
    deployment.version += attempt.reports
    deployment.logs_url = attempt.logs_url or deployment.logs_url
    if attempt.heartbeat_at:
        earlier_phase = deployment.phase if deployment.heartbeat_at else None
        deployment.phase = attempt.phase or earlier_phase
        deployment.heartbeat_at = attempt.heartbeat_at
    else:
        deployment.phase = attempt.trouble


def _deadlines(started: Deployment, timings: Claims, now: datetime) -> tuple[datetime, datetime]:
    """When a build that starts now loses its claim, and when the sweep first looks at it."""
    if started.built_by is Builder.CALLER:
        return now + timings.dead_after, now + timings.dead_after
    first_look = min(_RESEND_AFTER, timings.start_within, timings.dead_after)
    return now + timings.start_within, now + first_look


class HistoryRow(Row):
    """An ended deployment. It never changes, so writing it twice is harmless."""

    kind = "deployment"
    deployment = Json(Deployment, null=True)


def claim(services: Services, wanted: Deployment, *, force: bool) -> Written[AppRow]:
    """Take the app's slot in one write, if that needs no more thought than this condition."""
    row, now, nonce = AppRow.named(wanted.app), wanted.created_at, nonce_of(wanted.id)
    expires_at, due_at = _deadlines(wanted, services.settings.config.claims, now)
    when = AppRow.is_free(now) & ~AppRow.nonces.contains(nonce)
    actions = [
        *AppRow.taking(wanted.id, encode(wanted).decode(), expires_at),
        AppRow.nonces.add({nonce}),
        services.table.listing(row),
        *services.table.falling_due(row, due_at),
    ]
    if wanted.slug:
        when &= AppRow.sole_slug == wanted.slug
    if wanted.sequence is not None:
        actions.append(AppRow.sequence.set(wanted.sequence))
        if not force:
            when &= AppRow.sequence.does_not_exist() | (AppRow.sequence <= wanted.sequence)
    return services.table.update(row, actions, when, wake=True)


def read(services: Services, app: str) -> AppRow:
    return services.table.read(AppRow.named(app))


def change(services: Services, row: AppRow, decide: Callable[[App, AppRow, datetime], T]) -> T:
    """Let `decide` change the app, and store that if nobody wrote in between; else ask again."""

    def step(row: AppRow) -> T:
        now = services.clock.now()
        app, before = row.load(), row.load()
        outcome = decide(app, row, now)
        if app != before:
            row.wake = "relay" if any(effects_between(before, app)) else None
            # Archived before they leave the row, so that an id is always in one or the other.
            for old in app.ended[_ENDED_ON_ROW:]:
                services.table.put(HistoryRow.named(app.name, old.id, deployment=old))
            del app.ended[_ENDED_ON_ROW:]
            row.store(app, services.settings.config.claims, now)
        return outcome

    return services.table.change(row, step)


def find(services: Services, app: App, deployment_id: str) -> Deployment | None:
    if recent := app.find(deployment_id):
        return recent
    return services.table.read(HistoryRow.named(app.name, deployment_id)).deployment


def history(services: Services, app: App, query: PageQuery) -> Page[Deployment]:
    """Newest first."""
    older = Row.sk < query.after if query.after else None
    rows = services.table.parts(
        HistoryRow, app.name, older, backwards=True, page_size=query.limit + 1
    )
    found = {
        each.id: each
        for each in (app.building, app.queued, *app.ended)
        if each and (query.after is None or each.id < query.after)
    }
    found |= {row.sk: row.deployment for row in islice(rows, query.limit + 1)}
    ids = sorted(found, reverse=True)
    more = len(ids) > query.limit
    return Page(
        [found[each] for each in ids[: query.limit]], ids[query.limit - 1] if more else None
    )
