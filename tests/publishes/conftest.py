import pytest

from tests.support.shop import Shop


@pytest.fixture
def shop(world):
    return Shop(world)
