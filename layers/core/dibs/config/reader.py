"""Reads `dibs.toml`, or says where it is wrong and why."""

import re
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args, get_origin

from msgspec import structs

from dibs.config.inhibit import InhibitRule
from dibs.config.packing import pack
from dibs.config.schema import Config
from dibs.config.secrets import BLANK, redacted
from dibs.config.stand_ins import stand_in
from dibs.model.codec import Invalid, convert, decode, encode
from dibs.model.matching import Matcher

T = TypeVar("T")
_Fill = Callable[[str, str, re.Match[str]], str]
"""Gives a variable's value, from its place, its name and where it is in its string."""

LARGEST_FILE = 1_000_000
_VARIABLE = re.compile(r"\$(\$?)\{([^}]*)\}")
# Elsewhere a `$` may well be part of a password, or of a query such as `?$top=1`.
_WITHOUT_BRACES = re.compile(r"\s*+\$\{?[A-Za-z_]\w*+\s*$|\s*+\w+://.*\$[A-Z_]{2}")
_OTHER_TEMPLATE = re.compile(r"(\{\{.*\}\}|%[A-Z_]{2}\w*%|\$\(.*\))$|\w+://.*[^$]\{\{")
_UNFILLED_HOST = re.compile(r"\s*\w+://(?:[^/?#]*@)?[^/?#@]*[<>{}$*,][^/?#@]*(?:[/?#]|$)")

# tomllib's time and memory grow with the square of a dotted key's length.
_ENDLESS_KEY = re.compile(r"""(?:\. *+[\w"'-]++ *+){100}""")


class ConfigError(Exception):
    pass


@dataclass(frozen=True)
class Checked:
    """It holds no `Config`, so that a stand-in cannot be pushed."""

    sections: dict[str, Any]
    """Without secrets."""
    unset: list[str]
    given: list[str]
    """The sections that the file has. The rest have their defaults."""


def read_config(path: Path, environment: Mapping[str, str]) -> Config:
    return _read(path, lambda text: parse_config(text, environment))


def check_config(path: Path, environment: Mapping[str, str]) -> Checked:
    """Check all but the values of the variables that are not set."""
    unset: list[tuple[str, str]] = []

    def fill(place: str, name: str, found: re.Match[str]) -> str:
        if value := environment.get(name):
            return value
        unset.append((place, name))
        before, after = found.string[: found.start()], found.string[found.end() :]
        return stand_in(place.rpartition(".")[2], name, before.strip(), after)

    def check(text: str) -> Checked:
        try:
            sections = decode(redacted(_parse(text, fill)), dict[str, Any])
        except Invalid as error:
            if name := dict(unset).get(error.field):
                raise Invalid(error.field, f"{error.cause} ({name} is not set)") from None
            raise
        return Checked(sections, sorted({name for _, name in unset}), list(tomllib.loads(text)))

    return _read(path, check)


def _read(path: Path, parse: Callable[[str], T]) -> T:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(LARGEST_FILE + 1)
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}. Name the file to use.") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path}: it is not UTF-8 text. Save it as UTF-8.") from None
    if len(text) > LARGEST_FILE:
        raise ConfigError(f"{path}: it is over {LARGEST_FILE:,} characters. Is it the right file?")
    try:
        return parse(text)
    except Invalid as error:
        raise ConfigError(f"{path}: {error}.") from None


def parse_config(text: str, environment: Mapping[str, str]) -> Config:
    def fill(place: str, name: str, _found: re.Match[str]) -> str:
        if not environment.get(name):
            raise Invalid(place, f"needs the environment variable {name}; set it and try again")
        return environment[name]

    return _parse(text, fill)


def _parse(text: str, fill: _Fill) -> Config:
    if _ENDLESS_KEY.search(text):
        raise Invalid("", "is nested too deeply")
    try:
        document = _expand(tomllib.loads(text), "", fill)
    except tomllib.TOMLDecodeError as error:
        pasted = "; it has no-break spaces, which TOML does not allow" if "\xa0" in text else ""
        raise Invalid("", f"is not valid TOML: {error}{pasted}") from None
    except RecursionError:
        raise Invalid("", "is nested too deeply") from None
    _check_named_entries(document)
    config = convert(document, Config, from_text=True)  # A `${PORT}` can only be text.
    pack(encode(config))  # Refuses one that could not be pushed.
    return config


def _check_named_entries(document: dict[str, Any]) -> None:
    """Check each `[section.name]` by itself, since msgspec's errors would leave out the name."""
    for section in structs.fields(Config):
        entries = document.get(section.name)
        kind = get_args(section.type)[0] if get_origin(section.type) is Annotated else None
        if get_origin(kind) is not dict or not isinstance(entries, dict):
            continue
        name_kind, entry_kind = get_args(kind)
        for name, entry in entries.items():
            place = f"{section.name}.{name}"
            if not isinstance(entry, dict):
                raise Invalid(
                    place, f"belongs under a named heading, such as [{section.name}.main]"
                )
            try:
                convert(name, name_kind)
                made = convert(entry, entry_kind, from_text=True)
                if isinstance(made, Matcher | InhibitRule):
                    made.check_patterns()
            except Invalid as error:
                raise error.inside(place) from None


def _expand(value: Any, place: str, fill: _Fill) -> Any:
    """Replace each `${NAME}`, and lower the case of each `type`."""
    if isinstance(value, dict):
        prefix = f"{place}." if place else ""
        return {key: _expand(each, prefix + key, fill) for key, each in value.items()}
    if isinstance(value, list):
        return [_expand(each, place, fill) for each in value]
    if not isinstance(value, str):
        return value

    def look_up(found: re.Match[str]) -> str:
        escaped, name = found[1], found[2].strip()
        if name.startswith("{") and not escaped:
            cause = 'has an expression of GitHub Actions; write "${ENV_NAME}", and set it in `env`'
            raise Invalid(place, cause)
        if ":" in name and not escaped:
            raise Invalid(
                place,
                'cannot give a variable a default or a prefix; write "${ENV_NAME}", and set it',
            )
        return found[0][1:] if escaped else fill(place, name, found)

    if _WITHOUT_BRACES.match(value):
        advice = 'write "${ENV_NAME}". If the `$` belongs to the value, set a variable to all of it'
        raise Invalid(place, f"has a `$` without both braces; {advice}")
    text = _VARIABLE.sub(look_up, value)
    # Not left to the types, which must open whatever a stack has stored.
    is_unfilled = BLANK in text or _OTHER_TEMPLATE.match(value.strip())
    if is_unfilled or (place.endswith("url") and _UNFILLED_HOST.match(text)):
        raise Invalid(place, 'has a placeholder in it; write the real value, or "${ENV_NAME}"')
    return text.strip().lower() if place.endswith(".type") else text
