import re
from pathlib import Path

import pytest

from docs.generate import target_pages

ROOT = Path(__file__).parent.parent


def test_the_targets_pages_show_the_rules_in_use():
    for page, tables in target_pages().items():
        assert tables in page.read_text(encoding="utf-8"), "run: python -m docs.generate"


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))], ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
