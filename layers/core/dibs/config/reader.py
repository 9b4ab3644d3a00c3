"""Reads `dibs.toml`, or says where it is wrong and why."""

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin

from msgspec import structs

from dibs.config.packing import pack
from dibs.config.schema import Config
from dibs.model.codec import Invalid, convert, encode

LARGEST_FILE = 1_000_000
_VARIABLE = re.compile(r"\$(\$?)\{([^}]*)\}")

# tomllib's time and memory grow with the square of a dotted key's length.
_ENDLESS_KEY = re.compile(r"""(?:\. *+[\w"'-]++ *+){100}""")


class ConfigError(Exception):
    pass


def read_config(path: Path, environment: Mapping[str, str]) -> Config:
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
        return parse_config(text, environment)
    except Invalid as error:
        raise ConfigError(f"{path}: {error}.") from None


def parse_config(text: str, environment: Mapping[str, str]) -> Config:
    if _ENDLESS_KEY.search(text):
        raise Invalid("", "is nested too deeply")
    try:
        document = _expand(tomllib.loads(text), "", environment)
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
                convert(entry, entry_kind, from_text=True)
            except Invalid as error:
                raise error.inside(place) from None


def _expand(value: Any, place: str, environment: Mapping[str, str]) -> Any:
    """Replace each `${NAME}`, and lower the case of each `type`."""
    if isinstance(value, dict):
        prefix = f"{place}." if place else ""
        return {key: _expand(each, prefix + key, environment) for key, each in value.items()}
    if isinstance(value, list):
        return [_expand(each, place, environment) for each in value]
    if not isinstance(value, str):
        return value

    def look_up(found: re.Match[str]) -> str:
        escaped, name = found[1], found[2].strip()
        if escaped:
            return found[0][1:]
        if not environment.get(name):
            raise Invalid(place, f"needs the environment variable {name}; set it and try again")
        return environment[name]

    text = _VARIABLE.sub(look_up, value)
    return text.strip().lower() if place.endswith(".type") else text
