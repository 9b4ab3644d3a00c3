"""What becomes of the work of a key that is revoked."""

import pytest

from dibs.runtime.keys.signed import issue_token
from tests.support.locker import Locker
from tests.support.meter import JOB, Meter
from tests.support.shop import Shop
from tests.support.team import Team

CLAIM_LOST = (409, "claim_lost")


@pytest.fixture
def team(quick):
    return Team(quick)


@pytest.fixture
def shop(quick):
    return Shop(quick)


@pytest.fixture
def leaver(team):
    return team.key("leaver", expires_in="2h")


@pytest.fixture(params=["its own key", "an unlisted key that it made"])
def as_leaver(request, team, leaver):
    is_own = request.param == "its own key"
    key = leaver if is_own else team.key("hour", by=leaver, expires_in="1h")

    def call(work, *arguments, **fields):
        with team.acting_as(key):
            return work(*arguments, **fields)

    return call


def keep_building(shop, build, minutes):
    for _ in range(minutes // 4):
        assert shop.heartbeat(build).json == {"cancel": False}
        shop.world.run_for("4m", step=60)


def test_a_running_build_is_asked_to_stop_and_keeps_its_slot_until_it_has(
    team, shop, leaver, as_leaver
):
    build, waiting = as_leaver(shop.claim, revision="a"), shop.claim(revision="b")
    team.dismiss(leaver)
    assert shop.heartbeat(build)["cancel"]
    assert (shop.status(build), shop.status(waiting)) == ("building", "queued")
    assert shop.finish(build, "cancelled")["stopped_by"] == "the revocation of its key"
    assert shop.status(waiting) == "building"


def test_a_token_cannot_keep_its_claim_for_ever(quick, team, shop, leaver, as_leaver):
    build = as_leaver(shop.claim)
    team.dismiss(leaver)
    for _ in range(6):
        shop.heartbeat(build)
        quick.run_for("1m")
    assert shop.heartbeat(build).outcome == shop.finish(build).outcome == CLAIM_LOST
    assert (shop.status(build), shop.view["live"]) == ("cancelled", None)


def test_a_queued_build_never_begins_and_what_it_replaced_is_built(team, shop, leaver, as_leaver):
    running, replaced = shop.claim(revision="a"), shop.claim(revision="b")
    queued = as_leaver(shop.claim, revision="c")
    team.dismiss(leaver)
    shop.finish(running)
    assert shop.heartbeat(queued).outcome == shop.finish(queued).outcome == CLAIM_LOST
    assert "revoked" in shop.read(queued)["error"]
    assert (shop.status(queued), shop.status(replaced)) == ("cancelled", "building")


def test_a_build_whose_turn_has_come_does_not_begin(team, shop, leaver, as_leaver):
    running, queued = shop.claim(revision="a"), as_leaver(shop.claim, revision="b")
    shop.finish(running)
    team.dismiss(leaver)
    assert shop.heartbeat(queued).outcome == CLAIM_LOST
    assert shop.view["building"] is None


def test_a_resend_is_not_told_to_build_in_a_slot_that_was_just_freed(quick, team, shop, leaver):
    def revoke_elsewhere():
        team.revoke(leaver)
        quick.settle()
        quick.post(f"{shop.path}/deployments", {"revision": "c"}, key=admin, on=quick.replica())

    running, admin = shop.claim(revision="a"), quick.admin
    with team.acting_as(leaver):
        shop.claim(idempotency_key="once", revision="b")
        shop.finish(running)
        quick.tap.intercept("update", "app", lambda refused_grant: refused_grant())
        quick.tap.before("update", "app", revoke_elsewhere)
        assert shop.claim(idempotency_key="once", revision="b")["status"] == "cancelled"


def test_the_orchestrators_builds_go_on(quick, team, shop, leaver, as_leaver):
    builds = [as_leaver(shop.publish, revision=each) for each in "ab"]
    team.dismiss(leaver)
    for _ in builds:
        quick.settle()
        keep_building(shop, shop.starts[-1], 8)
        shop.finish(shop.starts[-1])
    assert [shop.status(each) for each in builds] == ["succeeded"] * 2


def test_expiry_ends_no_build_and_a_revocation_after_it_does(team, shop, leaver, as_leaver):
    build = as_leaver(shop.claim)
    keep_building(shop, build, 128)
    assert (team.works(leaver), shop.heartbeat(build)["cancel"]) == ([False], False)
    team.dismiss(leaver)
    assert shop.heartbeat(build)["cancel"]


def frozen_with(shop, claim):
    running, queued = shop.claim(revision="a"), claim(revision="b")
    shop.freeze()
    shop.finish(running)
    return queued


def test_frozen_work_does_not_begin_once_its_revocation_is_forgotten(
    quick, team, shop, leaver, as_leaver
):
    queued = frozen_with(shop, lambda **work: as_leaver(shop.claim, **work))
    quick.run_for("3d", step=21_660)
    team.dismiss(leaver)
    quick.run_for("3d", step=21_660)
    team.dismiss(team.key("another"))
    assert leaver["id"] not in quick.services.settings.revoked.ids
    shop.unfreeze()
    assert (shop.status(queued), shop.heartbeat(queued).outcome) == ("cancelled", CLAIM_LOST)


def test_descendants_include_one_that_expired_days_ago_with_work_waiting(quick, team, shop, leaver):
    def claim(**work):
        with team.acting_as(team.key("child", by=leaver, expires_in="2h")):
            return shop.claim(**work)

    queued = frozen_with(shop, claim)
    quick.advance("5d")
    team.dismiss(leaver, "?descendants=true")
    shop.unfreeze()
    assert shop.status(queued) == "cancelled"


def test_a_locks_holder_is_asked_to_stop_and_its_waiter_never_gets_it(
    quick, team, leaver, as_leaver
):
    locker = Locker(quick)
    holder, waiter, other = as_leaver(locker.take), as_leaver(locker.take), locker.take()
    team.dismiss(leaver)
    assert locker.heartbeat(holder)["cancel"]
    assert locker.poll(other)["status"] == "waiting"
    locker.finish(holder, "cancelled")
    assert [locker.poll(each)["status"] for each in (waiter, other)] == ["cancelled", "held"]


@pytest.mark.parametrize("fails_open", [False, True])
def test_a_run_is_asked_to_stop(quick, team, leaver, as_leaver, fails_open):
    quick.tap.down = fails_open
    run = as_leaver(Meter(quick).claim, every="1h", idempotent=True)
    quick.tap.down = False
    team.dismiss(leaver)
    assert quick.post(f"{JOB}/runs/{run['id']}/heartbeat", key=run["token"])["cancel"]
    if not fails_open:
        assert Meter(quick).view()["running"]["id"] == run["id"]


def test_a_run_that_dibs_started_for_the_key_goes_on(quick, team, leaver, as_leaver):
    Meter(quick).configure(every="1d")
    quick.web.answers["app"] = 202
    run = as_leaver(quick.post, f"{JOB}/start", {})
    team.dismiss(leaver)
    quick.sweep()
    quick.call("PUT", f"{JOB}/pause", {})
    token = quick.web.at("app")[-1].data["token"]
    assert quick.post(f"{JOB}/runs/{run['id']}/heartbeat", key=token).json == {"cancel": False}


def test_a_build_whose_token_names_no_key_is_stopped_by_the_sweep(quick, team, shop, leaver):
    """The tokens of 0.2.0 name none."""
    with team.acting_as(leaver):
        build = shop.claim().json
    path, keyring = f"{shop.path}/deployments/{build['id']}", quick.services.settings.keyring
    build["token"] = issue_token(keyring, path, quick.clock.now())
    team.dismiss(leaver)
    for _ in range(5):
        shop.heartbeat(build)
        quick.run_for("1m")
    assert shop.heartbeat(build)["cancel"]


def test_a_cancelled_build_that_never_began_cannot_be_made_live(team, shop, leaver, as_leaver):
    running, queued = shop.claim(revision="a"), as_leaver(shop.claim, revision="b")
    shop.finish(running)
    shop.cancel(queued)
    team.dismiss(leaver)
    assert shop.finish(queued).outcome == CLAIM_LOST
    assert shop.view["live"]["revision"] == "a"
