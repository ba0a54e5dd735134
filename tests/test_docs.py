"""The manual against the product."""

import re
from pathlib import Path

import pytest

from dagrep.agent.settings import Settings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def settings_table():
    rows = ["| Setting | Default | Meaning |", "|---|---|---|"]
    for name, field in Settings.model_fields.items():
        default = "the platform's" if field.default_factory else field.default
        default = "all" if name == "passes" else "" if default in (None, ()) else default
        shown = f"{default:,.10g}" if type(default) in (int, float) else default
        rows.append(f"| `{name}` | {shown} | {' '.join(field.description.split())} |")
    return "\n".join(rows)


def test_the_settings_page_lists_every_setting():
    page = (ROOT / "docs/settings.md").read_text()
    assert settings_table() in page, "run: python tests/test_docs.py"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", page.read_text())
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", file.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_readme_names_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


if __name__ == "__main__":
    page = ROOT / "docs/settings.md"
    page.write_text(page.read_text().partition("| Setting |")[0] + settings_table() + "\n")
