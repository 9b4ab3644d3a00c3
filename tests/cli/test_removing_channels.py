"""`dibs config push`, when it would remove a channel that has open incidents."""

from types import SimpleNamespace

import pytest
from botocore.exceptions import ClientError

from dibs.cli import main
from dibs.features.alerts.delivery.format2 import Receipt, ReceiptsRow
from dibs.features.alerts.delivery.rows import ChannelRow
from dibs.model.events import Actor
from dibs.system.aws import reaching
from dibs.tools.local.dev_process import as_toml
from dibs.tools.operate.stack import Stack
from tests.support.pager import Pager, channel
from tests.support.world import TOPIC

PAGERDUTY = {"type": "pagerduty", "routing_key": "k" * 32, "url": "https://pd.test/"}
CHAT = channel("chat")
DENIAL = ClientError({"Error": {"Code": "AccessDeniedException"}}, "Query")


@pytest.fixture
def pager(world):
    world.configure(channels={"pager": PAGERDUTY, "chat": CHAT})
    return Pager(world)


@pytest.fixture
def push(world, monkeypatch, tmp_path, capsys):
    """Pushes channels to a stack whose table and settings are the world's."""

    def find(stack, name, *_):
        stack.name, stack.clock, stack.settings = name, world.clock, world.services.settings
        stack.outputs, stack.operator = {"Format": "3", "Topic": TOPIC}, Actor("lead")

    def push(*words, **channels):
        (tmp_path / "dibs.toml").write_text(as_toml({"channels": channels}))
        before = world.services.settings.config.pushes
        capsys.readouterr()
        status = main(["config", "push", str(tmp_path / "dibs.toml"), *words])
        assert (world.services.settings.config.pushes != before) == (status == 0)
        said = capsys.readouterr().err
        named = [each.removeprefix("  | ") for each in said.splitlines()[1:-1]]
        return SimpleNamespace(status=status, said=said, named=named)

    monkeypatch.setattr(Stack, "__init__", find)
    monkeypatch.setattr(Stack, "is_emulated", True)
    monkeypatch.setattr(Stack, "table", world.services.table)
    return push


def test_a_pager_counts_every_open_incident_and_a_chat_those_that_fire(world, pager, push):
    for key, window in {"fires": "1d", "quiet": "1m", "resolved": "1d"}.items():
        pager.fire(key, "P1", dedupe_for=window)
    world.settle()
    pager.resolve("resolved")
    world.run_for("2m", step=60)
    refused = push(other=channel("other"))
    assert (refused.status, refused.named) == (1, ["pager: fires", "pager: quiet", "chat: fires"])
    assert push("--leave-open", other=channel("other")).status == 0


def test_the_push_goes_through_once_the_pager_has_heard_the_resolve(world, pager, push):
    pager.fire(severity="P1")
    world.settle()
    pager.resolve()
    assert push(chat=CHAT).named == ["pager: db"]
    world.settle()
    assert push(chat=CHAT).status == 0


def test_a_rename_is_no_removal_but_another_secret_or_type_is(world, pager, push):
    pager.fire(severity="P1")
    world.settle()
    assert push(chat=CHAT, duty=PAGERDUTY | {"routing_key": "x" * 32}).named == ["pager: db"]
    assert push(chat=CHAT, pager=channel("pd")).named == ["pager: db"]
    assert push(chat=CHAT, duty=PAGERDUTY).status == 0


def test_the_stacks_topic_is_never_removed(world, pager, push):
    world.configure(channels={"mail": {"type": "sns", "topic_arn": TOPIC}})
    pager.fire(severity="P1")
    world.settle()
    assert push(chat=CHAT).status == 0


@pytest.mark.parametrize("told_as", ["pager", "former"])
def test_what_an_earlier_release_told_a_pager_counts(world, pager, push, told_as):
    pager.fire("minor", "P3")  # The pager does not take it, so it has no row for it.
    world.run_for("1m", step=60)
    table = world.services.table
    destination = table.read(ChannelRow.named("pager")).pace.destination
    receipt = Receipt(is_open=True, fired_at=world.clock.now(), destination=destination)
    table.put(ReceiptsRow.named("minor", channels={told_as: receipt}))
    assert push(chat=CHAT).named == ["pager: minor"]
    pager.resolve("minor")
    world.settle()
    assert push(chat=CHAT).status == 0


def _denied_by_cloudformation(_stack):
    raise DENIAL


def _denied_by_the_table(_stack):
    with reaching("The table"):
        raise DENIAL


@pytest.mark.parametrize("denied", [_denied_by_cloudformation, _denied_by_the_table])
def test_only_a_removal_needs_the_right_to_read_the_table(pager, push, monkeypatch, denied):
    monkeypatch.setattr(Stack, "table", property(denied))
    assert push(pager=PAGERDUTY, chat=CHAT, more=channel("more")).status == 0
    said = push(chat=CHAT).said
    assert all(each in said for each in ("dynamodb:Query", "ListStackResources", "--leave-open"))
    assert push("--leave-open", chat=CHAT).status == 0
