"""How an app is kept in the table: one row for its slot, and one for each older deployment."""

from collections.abc import Callable
from datetime import datetime
from typing import TypeVar

from msgspec import structs
from pynamodb.attributes import UnicodeAttribute, UnicodeSetAttribute

from dibs.claims.attempts import Attempt
from dibs.claims.claim import Claim
from dibs.claims.history import History
from dibs.claims.rows import Count
from dibs.claims.table import Written
from dibs.config.publishes import Claims
from dibs.model.codec import decode, encode
from dibs.model.ids import nonce_of
from dibs.model.publishes import Builder, Deployment
from dibs.publishes.effects import effects_between
from dibs.publishes.rules import App
from dibs.services import Services

T = TypeVar("T")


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
            attempt.report_into(deployment)
            deployment.version += attempt.reports
        return app

    def store(self, app: App, timings: Claims, now: datetime) -> None:
        building = app.building
        if building is None:
            self.holder = self.expires_at = self.due_at = self.attempts = None
        else:
            if building.id != self.holder:
                self.holder = building.id
                self.expires_at, self.due_at = timings.deadlines(building.heartbeat_at, now)
            self.attempts = [Attempt.at(encode(building).decode(), building)]
        self.stopping = True if building and building.cancel_requested else None
        self.state = encode(structs.replace(app, building=None)).decode()
        self.nonces = {nonce_of(each) for each in app.recent_ids} or None
        self.sequence = app.sequence
        self.sole_slug = app.slug if app.slugs == {app.slug} else None


def claim(services: Services, wanted: Deployment, *, force: bool) -> Written[AppRow]:
    """Take the app's slot in one write, if that needs no more thought than this condition."""
    row, now, nonce = AppRow.named(wanted.app), wanted.created_at, nonce_of(wanted.id)
    heard_at = now if wanted.built_by is Builder.CALLER else None
    expires_at, due_at = services.settings.config.claims.deadlines(heard_at, now)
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
            history(services, app).trim(app.ended, len(before.ended))
            row.store(app, services.settings.config.claims, now)
        return outcome

    return services.table.change(row, step)


def find(services: Services, app: App, deployment_id: str) -> Deployment | None:
    return app.find(deployment_id) or history(services, app).find(deployment_id)


def history(services: Services, app: App) -> History[Deployment]:
    return History(services.table, AppRow.named(app.name), Deployment)
