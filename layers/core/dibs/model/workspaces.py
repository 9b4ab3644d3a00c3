"""Workspaces, and what the reconciler reports about them."""

from datetime import datetime
from typing import Annotated

from msgspec import Struct

from dibs.model.fields import Choice, Input, shaped

SandboxId = Annotated[
    str, shaped(r"[A-Za-z0-9][A-Za-z0-9._:-]{0,127}", "the provider's id for the sandbox")
]


class WorkspaceState(Choice):
    RUNNING = "running"
    PAUSED = "paused"
    GONE = "gone"


class WorkspaceRequest(Input, kw_only=True):
    sandbox_id: SandboxId
    state: WorkspaceState


class Workspace(Struct):
    id: str
    sandbox_id: str
    state: WorkspaceState
    updated_at: datetime


class Correction(Struct):
    workspace: str
    was: WorkspaceState
    now: WorkspaceState


class Reconciliation(Struct, kw_only=True):
    sandboxes: int
    workspaces: int
    corrected: list[Correction]
    unowned: list[str]
    """The sandboxes that no running or paused workspace names."""
    trouble: str | None = None
    """Why this pass could not finish."""

    def summary(self) -> str:
        return (
            f"{self.sandboxes:,} sandboxes, {self.workspaces:,} workspaces: "
            f"{len(self.corrected):,} corrected, {len(self.unowned):,} unowned"
        )
