"""Keeps other people's text from driving a terminal or a CI log."""

import re

# Every control but the line feed; Unicode's line breaks; bidi embeddings, overrides and isolates.
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
# A runner may compare text in a way that passes over invisible characters, such as joiners.
_UNSEEN = r"[^\w\x00-\x7f]*+"
# GitHub Actions obeys `::name` after any indent. It obeys `##[name]` anywhere in a line, as Azure
# Pipelines does `##vso[name]` and TeamCity `##teamcity[name]`.
_COMMAND_AT_START = re.compile(rf"\A((?: |[^\w\x00-\x7f])*+)(?=:{_UNSEEN}:)")
_COMMAND_ANYWHERE = re.compile(rf"(#{_UNSEEN}#(?:[A-Za-z]|[^\w\x00-\x7f])*+)\[")


def without_controls(text: str) -> str:
    return _CONTROL.sub(" ", text)


def as_line(text: str) -> str:
    """One line of output. What follows a line break in it is marked, so it passes for no other."""
    text = _COMMAND_ANYWHERE.sub(r"\1\\[", without_controls(text))
    return _COMMAND_AT_START.sub(r"\1\\", text).replace("\n", "\n  | ")


def as_json_line(json: str) -> str:
    """The same value, since all that is escaped here can only be inside a string."""
    json = _CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", json)
    return _COMMAND_ANYWHERE.sub(r"\1\\u005b", json)
