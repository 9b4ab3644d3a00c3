"""With catch-up, pauses and zones, a claim in one write still does what the rules would."""

import random
from collections import Counter
from datetime import timedelta

from dibs.claims import engine, fast_paths
from dibs.features.jobs.requests import WindowRequest, request_for
from dibs.features.jobs.rows import JobRow
from dibs.model.claims import Finish, Result
from dibs.model.codec import decode, encode, plain
from dibs.model.durations import Duration
from dibs.model.jobs import Pause, Terms

RULES = [
    lambda job, now: job.pause(Pause(now, None)),
    *[lambda job, now: job.resume(now)] * 3,
    *[lambda job, now: job.watch(now)] * 2,
    lambda job, now: job.retire(now),
]


def copy_of(request):
    return decode(encode(request), WindowRequest)


def random_request(name, now, dice):
    terms = Terms(
        cron="*/2 * * * *",
        tz=dice.choice([*[None] * 8, "UTC", "Europe/Berlin"]),
        retries=dice.choice([0, 1]),
        catch_up=dice.choice([None, *[Duration(minutes=8)] * 5]),
    )
    request = request_for(name, terms, now - timedelta(minutes=dice.choice([0, 0, 0, 2])), now)
    request.has_hosts_zone, request.backs_off = terms.tz is not None, dice.random() < 0.5
    return request


def grants_in_one_write(services, row, request):
    expected, timing = services.table.read(row).load(), services.settings.config.claims
    written = fast_paths.grant(services.table, row, copy_of(request), timing)
    if written.won:
        assert expected.admit(copy_of(request), request.at) is None
        expected.expiries[request.attempt.id] = timing.first_expiry(expected.running, request.at)
        assert plain(written.row.load()) == plain(expected)
        assert written.row.due_at <= expected.next_due()
    else:
        engine.acquire(services, row, request)
    return written.won


def test_a_claim_in_one_write_does_what_the_rules_would(quick):
    services, tally = quick.services, Counter()
    for seed in range(30):
        dice, row = random.Random(seed), JobRow.named(f"seed-{seed}")
        for _ in range(30):
            quick.clock.sleep(dice.choice([1, 1, 120, 120, 120, 360]))
            request = random_request(row.name, quick.clock.now(), dice)
            tally[grants_in_one_write(services, row, request)] += 1
            if dice.random() < 0.9:
                status = dice.choice([*[Result.SUCCEEDED] * 4, Result.FAILED])
                engine.finish(services, row, request.attempt.id, Finish(status=status))
            if dice.random() < 0.3:
                engine.apply(services, row, dice.choice(RULES))
    assert min(tally[True], tally[False]) > 60, "the write must both win and lose"
