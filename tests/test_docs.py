import re
from collections import defaultdict

import pytest

from dibs.config.reader import parse_config
from tests.support.live import ROOT
from tests.support.world import SECRET

PAGES = {path.name: path for path in (ROOT / "README.md", *(ROOT / "docs").glob("*.md"))}


class AnySecret(defaultdict):
    def get(self, name, _default=None):
        return self[name]

    def __missing__(self, name):
        return "https://example.com/hook" if name.endswith("URL") else SECRET


def test_every_example_of_configuration_is_valid():
    text = "".join(page.read_text() for page in PAGES.values())
    examples = re.findall(r"```toml\n(.*?)```", text, re.DOTALL)
    assert len([parse_config(each, AnySecret()) for each in examples]) > 5


@pytest.mark.parametrize("page", PAGES.values(), ids=PAGES)
def test_every_link_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
