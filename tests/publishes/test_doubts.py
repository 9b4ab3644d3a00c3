"""`doubt` and `ended_by_timeout` are fields, which no wording of an error can set."""

import pytest

from tests.support.shop import Shop

EXITED_0 = (
    "The command exited 0 after being stopped, and may have shipped. Publishing again settles it."
)
SILENT = "It is unknown whether it shipped. Check its logs, then publish again."
TIMED_OUT = "The build timed out after 1m."


@pytest.fixture
def shop(quick):
    return Shop(quick)


def meaning(deployment):
    return deployment["doubt"], deployment["ended_by_timeout"]


@pytest.mark.parametrize("error", [EXITED_0, SILENT, TIMED_OUT])
def test_a_builders_own_words_set_neither(shop, error):
    running, replaced, newest = (shop.claim(revision=each, timeout="1m") for each in "abc")
    shop.finish(running)
    shop.heartbeat(newest)
    assert meaning(shop.finish(newest, "failed", error=error)) == (None, False)
    assert "did not ship" in shop.read(replaced)["error"]
    shop.ship()
    assert meaning(shop.read(newest)) == (None, False)


@pytest.mark.parametrize("error", ["Stopped.", f"Stopped. {EXITED_0}"])
def test_a_builder_reports_a_doubt_and_the_error_says_it_once(shop, error):
    ended = shop.finish(shop.claim(), "cancelled", error=error, doubt="exited_0_when_stopped")
    assert meaning(ended) == ("exited_0_when_stopped", False)
    assert ended["error"] == f"Stopped. {EXITED_0}"


def test_the_longest_error_leaves_room_for_the_doubt(shop):
    error = shop.finish(shop.claim(), "failed", error="x" * 3000, doubt="went_silent")["error"]
    assert len(error) == 2000 and error.endswith(SILENT)


def test_a_success_and_work_that_never_began_leave_no_doubt(shop):
    running, queued = shop.claim(revision="a"), shop.claim(revision="b")
    for claim, status in ((queued, "cancelled"), (running, "succeeded")):
        ended = shop.finish(claim, status, doubt="went_silent")
        assert (ended["doubt"], ended["error"]) == (None, None)


def test_a_builder_that_goes_silent_past_its_timeout_has_both(shop):
    claim = shop.claim(timeout="1m")
    shop.world.run_for("7m")
    ended = shop.read(claim)
    assert (meaning(ended), ended["error"]) == (("went_silent", True), f"{TIMED_OUT} {SILENT}")


def test_a_timeout_passes_on_a_warning_that_came_only_in_words(shop):
    claim = shop.claim(timeout="1m")
    shop.world.advance("61s")
    ended = shop.finish(claim, "cancelled", error=f"Stopped. {EXITED_0}")
    assert (meaning(ended), ended["error"]) == ((None, True), f"{TIMED_OUT} {EXITED_0}")


def test_a_success_after_the_timeout_did_not_end_by_it(shop):
    claim = shop.claim(timeout="1m")
    shop.world.advance("61s")
    assert meaning(shop.finish(claim)) == (None, False)
