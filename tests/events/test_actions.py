"""Each action of an operator has one event, however its write fares."""

from typing import NamedTuple

import pytest

from dibs.features.publishes.rows import AppRow
from dibs.features.workspaces.reports import ReconcilerRow
from dibs.model.workspaces import MissingReport
from tests.support.locker import Locker
from tests.support.meter import JOB, Meter, today
from tests.support.pager import Pager
from tests.support.shop import Shop
from tests.support.team import Team
from tests.support.world import Crash

APP, WHY, BECAUSE = "/v1/apps/shop", "?reason=Outage", {"reason": "Outage"}


class Action(NamedTuple):
    subject: str
    write: tuple[str, str]
    """The call that decides it, and the kind of its row."""
    request: tuple
    reason: str | None = "Outage"


def cancel(world):
    path = f"{APP}/deployments/{Shop(world).claim()['id']}/cancel{WHY}"
    return Action("shop", ("put", "app"), ("POST", path))


def rollback(world):
    path = f"{APP}/deployments/{Shop(world).ship()['id']}/redeploy"
    return Action("shop", ("update", "app"), ("POST", path, {"built_by": "caller", **BECAUSE}))


def force(world):
    Shop(world).ship(sequence=9)
    body = {"sequence": 1, "force": True, **BECAUSE}
    return Action("shop", ("put", "app"), ("POST", f"{APP}/deployments", body))


def freeze(world):
    Shop(world).ship()
    return Action("shop", ("put", "app"), ("PUT", f"{APP}/freeze", BECAUSE))


def unfreeze(world):
    Shop(world).ship()
    Shop(world).freeze()
    return Action("shop", ("put", "app"), ("DELETE", f"{APP}/freeze{WHY}"))


def unpublish(world):
    Shop(world).ship()
    return Action("shop", ("put", "app"), ("DELETE", APP + WHY))


def resolve(world):
    Pager(world).fire()
    body = {"key": "db", "status": "resolved", **BECAUSE}
    return Action("db", ("put", "alert"), ("POST", "/v1/alerts", body))


def silence(_world):
    body = {"prefix": "db/", "duration": "1h", **BECAUSE}
    return Action("db/*", ("put", "silences"), ("POST", "/v1/silences", body))


def end_silence(world):
    made = world.post("/v1/silences", {"match": "db/cpu", "duration": "1h"})
    return Action("db/cpu", ("put", "silences"), ("DELETE", f"/v1/silences/{made['id']}{WHY}"))


def unlock(world):
    path = f"/v1/locks/migrate/holds/{Locker(world).take()['id']}{WHY}"
    return Action("migrate", ("put", "lock"), ("DELETE", path))


def pause(world):
    Meter(world).configure(every="1d")
    world.run_for("1m")
    return Action("meter", ("put", "job"), ("PUT", f"{JOB}/pause", BECAUSE))


def resume(world):
    Meter(world).run(every="1h")
    Meter(world).pause()
    return Action("meter", ("put", "job"), ("DELETE", f"{JOB}/pause{WHY}"))


def rerun(world):
    Meter(world).run(every="1h")
    body = {"every": "1h", "window": today("12:00"), "again": True}
    return Action("meter", ("put", "job"), ("POST", f"{JOB}/runs", body), None)


def start(world):
    pause(world)
    return Action("meter", ("put", "job"), ("POST", f"{JOB}/start", {"again": True}), None)


def delete(world):
    Meter(world).run(every="1h")
    return Action("meter", ("put", "job"), ("DELETE", JOB + WHY))


def confirm(world):
    table, now = world.services.table, world.clock.now()
    report = MissingReport(id="r1", reported_at=now, missing=9, found=0, examples=["w"])
    table.change(table.read(ReconcilerRow.only()), lambda row: setattr(row, "report", report))
    request = ("POST", "/v1/reconciler/confirm", {"report": "r1"})
    return Action("r1", ("put", "reconciler"), request, None)


def create_key(_world):
    request = ("POST", "/v1/keys", {"scopes": ["read"], "name": "wall"})
    return Action("wall", ("put", "key"), request, None)


def revoke_key(world):
    path = f"/v1/keys/{Team(world).key('wall', 'read')['id']}{WHY}"
    return Action("wall", ("put", "revoked"), ("DELETE", path))


ACTIONS = {
    cancel: "deployment.cancel",
    rollback: "deployment.rollback",
    force: "deployment.force",
    freeze: "app.freeze",
    unfreeze: "app.unfreeze",
    unpublish: "app.unpublish",
    resolve: "alert.resolve",
    silence: "silence.set",
    end_silence: "silence.end",
    unlock: "lock.unlock",
    pause: "job.pause",
    resume: "job.resume",
    rerun: "job.rerun",
    start: "job.rerun",
    delete: "job.delete",
    confirm: "workspaces.confirm",
    create_key: "key.create",
    revoke_key: "key.revoke",
}
each_action = pytest.mark.parametrize("prepare", ACTIONS)


class Scene:
    def __init__(self, world, prepare):
        self.world, self.key = world, Team(world).key("on-call")
        self.action = action = prepare(world)
        self.event = ("on-call", ACTIONS[prepare], action.subject, action.reason)

    def send(self):
        options = {"key": self.key["key"], "headers": {"idempotency-key": "once"}}
        return self.world.call(*self.action.request, **options)

    def once_it_has_landed(self, fault):
        """Call `fault(perform)` after the first write to the action's row that is not refused."""

        def watch(perform):
            won, item = perform()
            if won:
                return fault(perform)
            self.once_it_has_landed(fault)
            return won, item

        self.world.tap.intercept(*self.action.write, watch)

    @property
    def log(self):
        return Team(self.world).log(f"{self.key['id']}+on-call+{self.event[1]}+{self.event[2]}")


@each_action
def test_an_action_has_one_event_and_its_resend_has_none(quick, prepare):
    scene = Scene(quick, prepare)
    assert scene.send().status < 300
    assert scene.log == [scene.event]
    scene.send()
    assert scene.log == [scene.event]


@each_action
def test_a_write_whose_reply_is_lost_has_one_event(quick, prepare):
    scene, lost = Scene(quick, prepare), []
    scene.once_it_has_landed(lambda resend: lost.append(True) or resend())
    assert scene.send().status < 300
    assert (lost, scene.log) == ([True], [scene.event])


@each_action
@pytest.mark.parametrize("has_landed", [False, True])
def test_an_event_stands_or_falls_with_the_write_of_a_function_that_dies(
    quick, prepare, has_landed
):
    def die(_perform):
        raise Crash

    scene = Scene(quick, prepare)
    if has_landed:
        scene.once_it_has_landed(die)
    else:
        quick.tap.intercept(*scene.action.write, die)
    with pytest.raises(Crash):
        scene.send()
    assert scene.log == [scene.event] * has_landed


@each_action
def test_a_stream_that_is_read_again_adds_no_event(quick, prepare):
    scene = Scene(quick, prepare)
    scene.send()
    records = list(quick.tap.stream)
    quick.settle()
    quick.advance("6m")  # The queue has forgotten the first copies.
    quick.tap.stream += records
    assert scene.log == [scene.event]


def test_an_action_that_changes_nothing_or_is_refused_has_no_event(quick, team):
    shop, locker, meter = Shop(quick), Locker(quick), Meter(quick)
    shipped, hold = shop.ship(sequence=5), locker.take()
    locker.finish(hold)
    meter.run(every="1h")
    before = team.log()
    answers = [
        shop.cancel(shipped),
        shop.unfreeze(),
        shop.publish(sequence=1),
        Shop(quick, "absent").freeze(),
        Shop(quick, "absent").unpublish(),
        locker.unlock(hold),
        quick.call("DELETE", f"{JOB}/pause"),
        meter.claim(every="1h", window=today("12:00")),
        Pager(quick).resolve("never-raised"),
        quick.call("DELETE", APP, key=quick.key("read")),
    ]
    assert [each.status for each in answers] == [202, 204, 409, 404, 404, 200, 200, 409, 202, 403]
    assert team.log() == before


def test_actions_on_one_row_are_all_logged_before_the_first_is_handed_over(world):
    shop, team = Shop(world), Team(world)
    build = shop.claim()
    shop.freeze()
    shop.heartbeat(build)
    shop.unfreeze()
    shop.freeze()
    shop.cancel(build)
    shop.finish(build, "cancelled")
    assert [each["action"] for each in team.events()] == [
        "app.freeze",
        "app.unfreeze",
        "app.freeze",
        "deployment.cancel",
        "deployment.cancelled",
    ]


def test_of_two_who_cancel_at_once_only_the_first_is_logged(quick, team):
    shop, rival = Shop(quick), team.key("rival")
    path = f"{APP}/deployments/{shop.claim()['id']}/cancel"
    quick.tap.before("put", "app", lambda: quick.post(path, key=rival["key"]))
    assert quick.post(path)["stopped_by"] == "rival"
    assert team.log("deployment.cancel") == [("rival", "deployment.cancel", "shop", None)]


@pytest.mark.parametrize("name", ["dibs.verify.1", "dibs/verify/1"])
def test_no_choice_of_name_keeps_a_key_or_a_silence_out_of_the_log(quick, team, name):
    team.revoke(team.key(name))
    quick.post("/v1/silences", {"match": [name, "*"], "duration": "1h"})
    assert [each["action"] for each in team.events()] == ["key.create", "key.revoke", "silence.set"]


def test_an_event_leaves_its_row_with_the_next_write_so_that_heartbeats_do_not_pay_for_it(world):
    shop = Shop(world)
    shop.ship()
    shop.freeze()
    shop.unfreeze()
    shop.claim()
    assert "action" not in world.tap.store.get(AppRow.named("shop").key)
    assert len(Team(world).log("freeze")) == 2


def test_a_freeze_says_whose_freeze_it_replaced(quick, team):
    def freeze_as(name, **fields):
        return quick.call("PUT", f"{APP}/freeze", BECAUSE | fields, key=team.key(name)["key"])

    Shop(quick).ship()
    first, second, third = freeze_as("lead", duration="1h"), freeze_as("ops"), freeze_as("on-call")
    assert first["replaced"] is None
    assert (second["replaced"]["actor"], second["replaced"]["until"]) == ("lead", first["until"])
    assert (third["replaced"]["actor"], third["replaced"]["until"]) == ("ops", None)
    until = f"until {first['until'][:19]}Z"
    assert [each["detail"] for each in team.events("search=app.freeze")] == [
        until,
        f"replaced the freeze by lead, which was to last {until}",
        "replaced the freeze by ops, which had no end",
    ]


def test_a_freeze_that_has_run_out_is_not_said_to_be_replaced(quick):
    Shop(quick).ship()
    quick.call("PUT", f"{APP}/freeze", {"duration": "1m", **BECAUSE})
    quick.advance("2m")
    assert Shop(quick).freeze()["replaced"] is None


def test_each_descendant_that_is_revoked_has_an_event_under_its_own_name(quick, team):
    leaver = team.key("leaver")
    children = [team.key(f"deploy-{n:02}", "build", by=leaver) for n in range(40)]
    quick.tap.lose_reply("put", "revoked")
    team.revoke(leaver, "?descendants=true&reason=Left")
    assert len(team.log("key.revoke")) == 41
    (event,) = team.events("search=key.revoke+deploy-39")
    assert (event["actor"], event["subject"], event["reason"]) == ("admin", "deploy-39", "Left")
    assert event["detail"] == f"{children[-1]['id']}, a descendant of leaver"
