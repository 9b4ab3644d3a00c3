"""What a holder reports is shown whole, wherever it is kept."""

from tests.support.locker import Locker

LONG = {"phase": "x" * 200, "logs_url": "https://logs.test/" + "y" * 2000}
SHORT = {"phase": "testing", "logs_url": "https://logs.test/1"}


def news_of(hold):
    return {name: hold[name] for name in LONG}


def test_every_answer_about_a_hold_has_its_long_news(world):
    locker, same = Locker(world), {"idempotency-key": "same"}
    hold = locker.take(headers=same)
    locker.heartbeat(hold, **LONG)
    shown = [
        locker.poll(hold),
        locker.take(headers=same),
        locker.view["holders"][0],
        world.get("/v1/locks")["items"][0]["holders"][0],
        locker.finish(hold),
        locker.unlock(hold),
    ]
    locker.finish(locker.take())
    shown.append(world.get(f"{locker.path}/holds")["items"][-1])
    assert [news_of(each) for each in shown] == [LONG] * 7


def test_each_report_replaces_only_what_it_names(quick):
    locker, expected = Locker(quick), dict(SHORT)
    locker.heartbeat(hold := locker.take(), **SHORT)
    for news in (LONG, SHORT, LONG | {"phase": "z" * 200}):
        for name, text in news.items():
            locker.heartbeat(hold, **{name: text})
            expected[name] = text
            assert news_of(locker.view["holders"][0]) == expected


def test_a_hold_that_has_ended_takes_no_news(quick):
    locker = Locker(quick)
    locker.heartbeat(hold := locker.take(), **LONG)
    locker.finish(hold)
    assert locker.heartbeat(hold, phase="z" * 200).outcome == (409, "claim_lost")
    assert news_of(locker.poll(hold)) == LONG


def test_short_news_costs_no_call_of_its_own(quick):
    locker = Locker(quick)
    hold = locker.take()
    quick.tap.calls.clear()
    locker.heartbeat(hold, **SHORT)
    assert news_of(locker.view["holders"][0]) == SHORT
    assert quick.tap.calls == {"update": 1, "get": 1}


def test_a_link_past_the_limit_is_left_out_and_the_heartbeat_counts(quick):
    locker = Locker(quick)
    locker.heartbeat(hold := locker.take(), **SHORT)
    assert locker.heartbeat(hold, phase="late", logs_url="https://" + "y" * 2041).status == 200
    assert news_of(locker.view["holders"][0]) == SHORT | {"phase": "late"}
