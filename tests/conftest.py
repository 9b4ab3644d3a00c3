import os
from contextlib import ExitStack
from uuid import uuid4

import pytest

from dibs.store.dynamodb import DynamoDB
from dibs.system import web
from dibs.system.aws import Aws
from dibs.tools.local.dev_process import replica
from dibs.tools.local.emulator import await_port, emulator, isolated_environment
from dibs.tools.local.resources import create_resources
from dibs.tools.local.template import Template
from tests.support.memory import MemoryTable
from tests.support.roles import DENIED
from tests.support.sockets import SOCKET_URL
from tests.support.valve import valve_before
from tests.support.world import World


def pytest_configure():
    # Nothing listens on port 1, so a call that no fixture has redirected fails.
    environment = isolated_environment("http://127.0.0.1:1")
    os.environ.clear()
    os.environ.update({k: v for k, v in environment.items() if not k.startswith("DIBS_")})


@pytest.fixture(autouse=True)
def within_roles():
    """The service carries on without some of its calls, so a denial may leave no other sign."""
    DENIED.clear()
    yield
    assert not DENIED


@pytest.fixture(scope="session")
def ministack_url():
    with emulator() as url:
        await_port(url)
        yield url


@pytest.fixture(scope="session")
def ministack(ministack_url):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_ENDPOINT_URL", ministack_url)
        aws = Aws()
        for service in ("dynamodb", "sqs", "sns", "s3", "ssm"):
            aws.client(service)
    return aws


def fresh_table(aws):
    template = Template()
    template.values["AWS::StackName"] = f"test-{uuid4().hex[:8]}"
    create_resources(template, aws, kinds=["AWS::DynamoDB::Table"])
    return DynamoDB(aws, template.values["Table"])


@pytest.fixture(params=["memory", pytest.param("moto", marks=pytest.mark.slow), "ministack"])
def store(request, monkeypatch):
    if request.param == "memory":
        yield MemoryTable()
    elif request.param == "ministack":
        yield fresh_table(request.getfixturevalue("ministack"))
    else:
        from moto import mock_aws

        monkeypatch.delenv("AWS_ENDPOINT_URL")
        with mock_aws():
            yield fresh_table(request.getfixturevalue("moto_aws"))


@pytest.fixture(scope="session")
def moto_aws():
    import moto  # noqa: F401  (It must hook into botocore before the session is made.)

    return Aws()


def _world(store, monkeypatch, socket_url=""):
    world = World(store, socket_url)
    monkeypatch.setattr(web, "exchange", world.web.exchange)
    return world


@pytest.fixture
def world(store, monkeypatch):
    """The service on each store in turn, for tests of what is written."""
    return _world(store, monkeypatch)


@pytest.fixture
def quick(monkeypatch):
    """The service in memory only, for tests that no store could change."""
    return _world(MemoryTable(), monkeypatch)


@pytest.fixture
def pushing(store, monkeypatch):
    """`world`, with sockets."""
    return _world(store, monkeypatch, SOCKET_URL)


@pytest.fixture
def own_home(tmp_path, monkeypatch):
    """A host in UTC that has run no job."""
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("TZ", "UTC")


@pytest.fixture(scope="module")
def running():
    with ExitStack() as stack:
        yield stack


def new_emulator(running):
    await_port(endpoint := running.enter_context(emulator()))
    return endpoint


@pytest.fixture(scope="module")
def valve(running):
    return running.enter_context(valve_before(new_emulator(running)))


@pytest.fixture(scope="module")
def cluster(running):
    """Starts runner processes that share one new emulator."""

    def start(config, count=2, *arguments):
        shared = ("--aws-endpoint", new_emulator(running), *arguments)
        return [running.enter_context(replica(config, *shared)) for _ in range(count)]

    return start
