import pytest

from dibs.model.keys import Scope
from tests.support.locker import Locker

FORBIDDEN = (403, "forbidden")


@pytest.mark.parametrize("scope", [each.value for each in Scope])
def test_taking_reading_and_breaking_each_need_their_scope(quick, scope):
    lock, key = Locker(quick), quick.key(scope)
    hold = lock.take()
    assert lock.take(key).outcome == (202 if scope in ("lock", "operate", "admin") else FORBIDDEN)
    may_read = scope in ("lock", "read", "operate", "admin")
    for path in ("/v1/locks", lock.path, f"{lock.path}/holds"):
        assert quick.get(path, key=key).outcome == (200 if may_read else FORBIDDEN)
    assert lock.unlock(hold, key).outcome == (200 if scope in ("operate", "admin") else FORBIDDEN)


def test_only_its_own_token_speaks_for_a_hold(quick):
    lock = Locker(quick)
    holder, waiter = lock.take(), lock.take()
    for credential in (waiter["token"], quick.key("lock"), quick.admin):
        for action in (lock.poll, lock.heartbeat, lock.finish):
            assert action({"id": holder["id"], "token": credential}).outcome == FORBIDDEN
    assert lock.unlock(holder, holder["token"]).outcome == FORBIDDEN
    assert Locker(quick, "other").finish(holder).outcome == FORBIDDEN
    assert lock.holders == [holder["id"]]
