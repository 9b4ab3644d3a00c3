"""The one way to pick alerts, for channels, silences and lists."""

import glob
import re
from fnmatch import fnmatchcase
from typing import Annotated, TypeVar

from msgspec import Meta

from dibs.model.alerts import Alert, Severity
from dibs.model.codec import Invalid
from dibs.model.fields import Input

T = TypeVar("T")

Patterns = Annotated[list[str], Meta(min_length=1)] | str
"""Shell patterns, of which any one must fit."""

_MISTAKES = {
    r"^\^|(^|/)\.\*": "looks like a regular expression; write a shell pattern, such as `db/*`",
    r"/\*\s+\w+/": "looks like two patterns; give each by itself",
    r"^!": "starts with `!`; name what to leave out in `exclude`",
    r"^\$[A-Za-z_]": "starts with a variable that was not filled in; write `${NAME}`",
}
# Such as `db/*`, `^db/`, `db/,web/`, `db/cpu,db/disk` or `db/{cpu,disk}`.
_NOT_PLAIN = re.compile(r"[*?]|^\^|/[,|]|^([^/]+/).*[,|]\s*\1|(^|/)\{[^{}=,]*,[^{}=]*\}")


class Matcher(Input, kw_only=True):
    """Whatever is given must all hold."""

    match: Patterns | None = None
    exclude: Patterns | None = None
    labels: dict[str, Patterns] = {}
    severity: Annotated[list[Severity], Meta(min_length=1)] | Severity | None = None

    def takes_key(self, key: str) -> bool:
        is_excluded = self.exclude and _fits_key(key, self.exclude)
        return (self.match is None or _fits_key(key, self.match)) and not is_excluded

    def takes(self, alert: Alert) -> bool:
        return (
            self.takes_key(alert.key)
            and all(_fits(alert.labels.get(name, ""), each) for name, each in self.labels.items())
            and (self.severity is None or alert.severity in listed(self.severity))
        )

    def check_patterns(self) -> None:
        """For new input only: whatever is stored must open."""
        if self.match is not None and not all(map(str.strip, listed(self.match))):
            raise Invalid("match", "is empty; `*` takes every key")
        labels = {f"labels.{name}": each for name, each in self.labels.items()}
        for field, patterns in {"match": self.match, "exclude": self.exclude, **labels}.items():
            for pattern in listed(patterns or []):
                check_pattern(field, pattern)


def check_pattern(field: str, pattern: str) -> None:
    """Refuse what is written as other tools would have it, and here would fit no key."""
    bare = re.sub(r"\[[^][]*\]", "_", pattern.strip())
    if sign := re.search(r"[,|]", bare):
        advice = f"give each pattern by itself, or write `[{sign[0]}]` to match that sign"
        raise Invalid(field, f"has a `{sign[0]}`; {advice}")
    if re.search(r"^\^|[*?]|/$", bare):  # Otherwise it names one key, whatever that looks like.
        for mistake, cause in _MISTAKES.items():
            if re.search(mistake, bare):
                raise Invalid(field, f"{cause}. If a key has that sign, write `?` in its place")


def check_prefix(prefix: str | None) -> None:
    """A plain prefix may have any sign that a key may, unless it looks like a pattern or a list."""
    if prefix and _NOT_PLAIN.search(prefix):
        check_pattern("prefix", prefix)


def has_prefix(key: str, prefix: str) -> bool:
    """People write a prefix as `db/` or as `db/*`, and some write a pattern such as `*/disk`.

    Without `*` or `?` it is plain text, so `disk[sda]` is the key that it looks like.
    """
    if "*" in prefix or "?" in prefix:
        return key.startswith(prefix.rstrip("*")) or _fits_key(key, prefix)
    return key.startswith(prefix) or _fits_key(key, glob.escape(prefix))


def listed(one_or_more: list[T] | T) -> list[T]:
    return one_or_more if isinstance(one_or_more, list) else [one_or_more]


def _fits(text: str, patterns: Patterns) -> bool:
    return any(text == each or fnmatchcase(text, each.strip()) for each in listed(patterns))


def _fits_key(key: str, patterns: Patterns) -> bool:
    """`db/` means `db/*`. It is also tried as plain text, since a key may have brackets."""
    starts = [p for p in map(str.strip, listed(patterns)) if p.endswith("/")]
    return _fits(key, patterns) or any(key.startswith(p) or _fits(key, p + "*") for p in starts)
