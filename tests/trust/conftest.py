import pytest

from tests.support.issuer import issuing
from tests.support.memory import MemoryTable
from tests.support.world import World


class Trusting(World):
    def trust(self, **rules):
        self.configure(
            trust=rules,
            orchestrator=None,
            channels={},
            inboxes={"default": {"type": "ses", "domain": "inbox.test"}},
        )

    def exchange(self, token, **options):
        headers = {"authorization": ""}
        return self.post("/v1/keys/exchange", {"token": token}, headers=headers, **options)


@pytest.fixture
def stack():
    """The service in memory, with its outgoing HTTP left real."""
    return Trusting(MemoryTable())


@pytest.fixture
def issuer(stack):
    """One whose GitHub tokens meet the rule `ci`."""
    with issuing(lambda: stack.clock.now().timestamp()) as issuer:
        stack.trust(ci=issuer.rule())
        yield issuer
