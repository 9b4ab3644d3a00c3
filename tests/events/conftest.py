import pytest

from tests.support.team import Team


@pytest.fixture
def team(quick):
    return Team(quick)
