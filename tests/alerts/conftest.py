import pytest

from tests.support.pager import Pager


@pytest.fixture
def pager(world):
    return Pager(world)
