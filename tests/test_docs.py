"""The manual against the product."""

import re
import runpy
import shlex
from pathlib import Path

import pytest

from dagrep import FilesystemAgent
from dagrep.agent.settings import Settings
from dagrep.cli import program
from support.plans import node

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
GUIDE = (ROOT / "docs/guide.md").read_text()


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


@pytest.fixture
def samples(tmp_path, monkeypatch):
    """The guide's folder, with `office` in it."""
    runpy.run_path(ROOT / "benchmarks/questions/office.py")["Office"]().write(tmp_path / "office")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_the_readme_shows_what_its_question_prints(samples, mock, capsys):
    command, shown = re.search(r"(?s)```console\n\$ (.*?)\n(.*?)```", PAGES[0].read_text()).groups()
    query = """SELECT name, sum(total) spent
        FROM 'sales/orders.csv' JOIN 'sales/customers.csv' USING (customer_id)
        WHERE status != 'cancelled' GROUP BY name ORDER BY spent DESC LIMIT 3"""
    mock.says(node("node1", "sql", query=query) + "ANSWER: These three spent the most:\n#node1")
    assert program.execute(shlex.split(command)[1:]) == 0
    assert capsys.readouterr().out == shown
    assert f"$ {command}\n{shown}```" in GUIDE


def test_the_plans_of_the_guide_find_what_it_says(tmp_path):
    (tmp_path / "a.py").write_text("def long():\n" + "    pass\n" * 150)
    (tmp_path / "b.py").write_text("def short():\n    try: pass\n    except: pass\n")
    long, rules = re.findall(r"(?s)```plan\n(.*?)```", GUIDE)
    agent = FilesystemAgent(tmp_path)
    assert agent.run_plan(long).answer.endswith("| --- |\n| long | a.py | 151 |")
    assert [(row["path"], row["line"]) for row in agent.run_plan(rules).nodes[0].rows] == [
        ("b.py", 3)
    ]


def test_the_snippets_of_the_guide_print_what_it_shows(samples, mock, capsys):
    tickets = "FROM 'support/tickets.json' WHERE status = 'open'"
    oldest = f"SELECT ticket, opened {tickets} AND priority = 'urgent' ORDER BY opened LIMIT 1"
    mock.says(
        node("node1", "sql", query=f"SELECT count(*) n {tickets}")
        + "ANSWER: #node1.n tickets are open.",
        node("node1", "sql", query=oldest)
        + node("node2", "escalate", ticket="#node1.ticket")
        + "ANSWER: #node1.ticket, open since #node1.opened: #node2.text.",
    )
    snippets = re.findall(r"(?s)```python\n(.*?)```\n```text\n(.*?)```", GUIDE)
    assert len(snippets) == GUIDE.count("```python") > 0
    session = {}
    for code, shown in snippets:
        exec(code, session)
        assert capsys.readouterr().out == shown


if __name__ == "__main__":
    page = ROOT / "docs/settings.md"
    page.write_text(page.read_text().partition("| Setting |")[0] + settings_table() + "\n")
