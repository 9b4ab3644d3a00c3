"""The report of missing workspaces, and an operator's confirmation of it.

A report covers the workspaces whose `missing_since` is no later than it, so it may be of any size.
"""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Self

from msgspec import structs

from dibs.config.schema import Config
from dibs.features.workspaces.plan import Plan
from dibs.model.effects import Effect, OwnAlert
from dibs.model.events import Actor, Kind
from dibs.model.ids import new_id
from dibs.model.problems import Code, Rejected
from dibs.model.workspaces import MissingReport
from dibs.store.rows import Instant, Json, Row

# Time for two passes at least.
_CONFIRMED_FOR = timedelta(minutes=15)
_EXAMPLES = 3
_ALERT = "dibs/reconciler/missing"


class ReconcilerRow(Row):
    kind = "reconciler"
    report = Json(MissingReport, null=True)
    confirmed = Instant(null=True)
    """When the confirmed report was made. A pass may have replaced that report since."""
    confirmed_until = Instant(null=True)
    cleared_at = Instant(null=True)

    @classmethod
    def only(cls) -> Self:
        return cls.named("missing")

    def effects(self, old: Self, config: Config) -> Iterable[Effect]:
        if (report := self.report) and not (old.report and old.report.id == report.id):
            yield OwnAlert(
                id=f"missing-{report.id}",
                key=_ALERT,
                at=report.reported_at,
                title="Missing workspaces need a confirmation",
                body=report.describe(),
            )
        elif old.report and not report:
            yield OwnAlert(id=f"cleared-{old.report.id}", key=_ALERT, at=self.cleared_at)

    def confirmed_as_of(self, now: datetime) -> datetime | None:
        return self.confirmed if self.confirmed and now < self.confirmed_until else None

    def view(self, now: datetime) -> MissingReport:
        if self.report is None:
            raise Rejected(Code.NOT_FOUND, "No workspaces are waiting for a confirmation.")
        is_confirmed = self.confirmed_as_of(now) == self.report.reported_at
        until = self.confirmed_until if is_confirmed else None
        return structs.replace(self.report, confirmed_until=until)

    def confirm(self, report_id: str, actor: Actor, now: datetime) -> MissingReport:
        report = self.view(now)
        if report.id != report_id:
            raise Rejected(
                Code.OUTDATED,
                "That is not the latest report, so nothing was confirmed. Read the latest with "
                "`dibs workspace missing`.",
            )
        if not report.confirmed_until:  # A resend only gives the confirmation more time.
            detail = f"{report.missing} missing"
            self.action = actor.event("workspaces.confirm", Kind.WORKSPACES, report.id, now, detail)
        self.confirmed, self.confirmed_until = report.reported_at, now + _CONFIRMED_FOR
        return self.view(now)

    def note(self, plan: Plan, began: datetime, spent: datetime | None) -> MissingReport | None:
        """Record what a pass held back. `spent` is the confirmation that it has carried out."""
        if spent and spent == self.confirmed:
            self.confirmed = self.confirmed_until = None
        if self.report and not plan.held:
            self.cleared_at = began
        self.report = _report(plan, began, self.report) if plan.held else None
        return self.report


def _report(plan: Plan, began: datetime, last: MissingReport | None) -> MissingReport:
    # The id in an alert stays good for as long as no more go missing.
    if last and any((row.missing_since or began) > last.reported_at for row in plan.held):
        last = None
    return MissingReport(
        id=last.id if last else new_id(began),
        reported_at=last.reported_at if last else began,
        missing=len(plan.held),
        found=len(plan.found),
        examples=[row.sk for row in plan.held[:_EXAMPLES]],
    )
