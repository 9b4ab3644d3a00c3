import pytest

from dibs.cli import main
from dibs.tools.local.server import Outgoing, serving
from tests.cli.nesting import Work


@pytest.fixture
def work(dibs, tmp_path):
    yield (work := Work(dibs, tmp_path))
    work.close()


@pytest.fixture
def run(quick, monkeypatch, capsys):
    """Runs a command against `quick`, and gives what it printed."""

    def answer(incoming):
        reply = quick.call(
            incoming.method, incoming.target, incoming.body, headers=incoming.headers
        )
        return Outgoing(reply.status, reply.text.encode(), reply.headers)

    def run(*words, status=0):
        capsys.readouterr()
        assert main(words) == status
        return "".join(capsys.readouterr())

    with serving(answer) as url:
        monkeypatch.setenv("DIBS_URL", url)
        monkeypatch.setenv("DIBS_API_KEY", quick.admin)
        yield run
