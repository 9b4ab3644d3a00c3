"""The `[inhibit.*]` sections."""

from dibs.config.section import Section
from dibs.model.alerts import Alert
from dibs.model.codec import Invalid
from dibs.model.matching import Matcher, listed

MOST_INHIBIT_RULES = 20


class InhibitRule(Section, kw_only=True):
    """While a `source` fires, a channel that was told of it hears of no `target`."""

    source: Matcher
    target: Matcher
    equal: list[str] | str = []
    """Labels on which the two must agree."""

    def __post_init__(self) -> None:
        for side in ("source", "target"):
            if getattr(self, side) == Matcher():
                raise Invalid(side, 'is empty; to mean every alert, write {match = "*"}')

    def holds(self, source: Alert, target: Alert) -> bool:
        """An alert that lacks one of `equal` agrees with none, since nothing shows that it does."""
        labels = listed(self.equal)
        pairs = ((source.labels.get(name), target.labels.get(name)) for name in labels)
        return self.target.takes(target) and all(ours and ours == theirs for ours, theirs in pairs)

    def check_patterns(self) -> None:
        for side in ("source", "target"):
            try:
                getattr(self, side).check_patterns()
            except Invalid as error:
                raise error.inside(side) from None
