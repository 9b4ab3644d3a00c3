import pytest

from tests.cli.nesting import Work


@pytest.fixture
def work(dibs, tmp_path):
    yield (work := Work(dibs, tmp_path))
    work.close()
