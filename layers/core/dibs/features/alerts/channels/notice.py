"""What a channel is sent, and its plain wording: one piece of news, or a digest of several."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from dibs.features.alerts.channels.fitting import Room
from dibs.model.alerts import Alert, State
from dibs.model.events import Actor
from dibs.model.fields import clip, one_line

LINK_TEXT = "Open in Dibs"
COLOURS = {"P0": 0xB71C1C, "P1": 0xF4511E, "P2": 0xF9A825, "P3": 0x1E88E5}
COLOURS |= {"acknowledged": 0x757575, "resolved": 0x2E7D32}
"""For each `tag`."""


@dataclass(frozen=True)
class Notice:
    id: str
    """The same on every retry."""
    state: State
    alert: Alert
    at: datetime
    link: str | None = None
    """To the alert on the page."""
    is_flapping: bool = False
    is_reminder: bool = False
    acknowledged_by: Actor | None = None
    incident: str = ""
    """For a pager: what sets this alert's incident apart from its key's, if anything."""
    others: Sequence[str] = ()
    """For a pager: the incidents to resolve or, for an acknowledgement, to acknowledge."""

    @property
    def tag(self) -> str:
        if self.acknowledged_by:
            return "acknowledged"
        return "resolved" if self.state is State.RESOLVED else self.alert.severity

    @property
    def headline(self) -> str:
        """One line with no control characters, so that it is safe as a subject."""
        note = "Flapping: " if self.is_flapping else "Still firing: " if self.is_reminder else ""
        if self.acknowledged_by:
            note = f"{one_line(self.acknowledged_by.name or 'Someone')} has it: "
        return f"[{self.tag}] {note}{one_line(self.alert.title)}"

    @property
    def body(self) -> str | None:
        if self.acknowledged_by:
            return self.acknowledged_by.reason
        flaps = "It keeps firing and resolving. You will be told once it has stayed resolved."
        parts = [flaps if self.is_flapping else None, self.alert.body]
        return "\n".join(filter(None, parts)) if self.state is State.FIRING else None

    @property
    def facts(self) -> list[str]:
        labels = self.alert.labels.items()
        return [f"key: {self.alert.key}", *(f"{name}: {value}" for name, value in labels)]

    def details(self, room: Room) -> str:
        """What goes under the headline. A long body does not push out the key."""
        facts = "\n".join(self.facts)
        if not self.body:
            return room.clip(facts)
        body = room.less("\n" + room.half().clip(facts)).clip(self.body) + "\n"
        return body + room.less(body).clip(facts)

    @property
    def text(self) -> str:
        return "\n".join(filter(None, [self.headline, self.body, *self.facts, self.link]))


@dataclass(frozen=True)
class Digest:
    id: str
    notices: Sequence[Notice]
    link: str | None = None

    @property
    def tag(self) -> str:
        """The highest severity that fires, since the other tags sort last."""
        return min(each.tag for each in self.notices)

    @property
    def headline(self) -> str:
        counts = sorted(Counter(each.tag for each in self.notices).items())
        is_one_each = len({each.alert.key for each in self.notices}) == len(self.notices)
        noun = "alerts" if is_one_each else "updates"
        return f"{len(self.notices)} {noun}: " + ", ".join(f"{n} {tag}" for tag, n in counts)

    def details(self, room: Room) -> str:
        """A line for as many as fit, and then a count of the rest."""
        lines = [f"{clip(each.headline, 150)} ({each.alert.key})" for each in self.notices]

        def first(count: int) -> str:
            rest = len(lines) - count
            return "\n".join([*lines[:count], f"… and {rest} more"] if rest else lines)

        return room.longest(first, len(lines))

    @property
    def text(self) -> str:
        return "\n".join(filter(None, [self.headline, self.details(Room(50_000)), self.link]))


Message = Notice | Digest
