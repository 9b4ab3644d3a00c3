"""What other people wrote stays text, in a terminal and in a CI log."""

import json
import re
from argparse import Namespace

import pytest

from dibs.cli.commands import say, show
from dibs.model.claims import Result
from tests.support.live import cli, finish_cli, start_cli, unique

FORGED = (
    "boom\n::error::forged\r  ::warning::w ##[error]e ##vso[task.x]\x1b[2J\x9b\u202e\u2066\u2028!"
)
HARMLESS = "👩‍👩‍👧 می‌خواهم שלום\u200f 日本語 a::b #1 [x]"
PLAIN, JSON = Namespace(json=False), Namespace(json=True)


def assert_is_text(printed):
    assert not re.search(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]", printed)
    # The runner of GitHub Actions may compare by culture, which passes over joiners.
    assert not re.search(r"(?m)^\s*::|##(vso)?\[", printed.replace("\u200d", ""))


@pytest.fixture(scope="module")
def dibs(cluster):
    return cluster(None, 1)[0]


@pytest.mark.parametrize(
    "text", [FORGED, "::error::x", " \u200d:\u200d:error::x", "#\u200d#[error]"]
)
def test_no_way_of_printing_passes_on_a_command(capsys, text):
    say(text)
    show(PLAIN, None, text)
    assert_is_text("".join(capsys.readouterr()))
    show(JSON, {text: [text]}, "")
    assert_is_text(printed := capsys.readouterr().out)
    assert json.loads(printed) == {text: [text]}


def test_a_line_break_cannot_pass_for_a_line_of_dibs(capsys):
    say("shop failed: no\nshop succeeded")
    assert capsys.readouterr().err == "shop failed: no\n  | shop succeeded\n"


def test_joiners_and_other_scripts_are_kept(capsys):
    show(PLAIN, None, HARMLESS)
    show(JSON, HARMLESS, "")
    assert capsys.readouterr().out == f'{HARMLESS}\n"{HARMLESS}"\n'


def test_a_builders_error_stays_text_for_a_follower(dibs):
    app = unique("app")
    with dibs.client.build(app, revision="a") as build:
        build.hold.progress(FORGED)
        follower = start_cli(dibs, "publish", app, "--revision=a", "--", "true")
        assert "following" in follower.stderr.readline()
        build.hold.finish(Result.FAILED, FORGED)
    for done in (
        finish_cli(follower),
        cli(dibs, "status", app),
        cli(dibs, "status", app, "--json"),
    ):
        assert "forged" in done.stdout
        assert_is_text(done.stdout + done.stderr)


def test_an_alert_and_a_stray_argument_stay_text(dibs):
    dibs.client.alert(key := unique("key"), "title", body=FORGED)
    for done in (cli(dibs, "alerts", "--show", key), cli(dibs, "resolve", key, FORGED)):
        assert "forged" in done.stdout + done.stderr
        assert_is_text(done.stdout + done.stderr)
