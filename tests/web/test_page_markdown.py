"""The page's Markdown, against markdown-it where they are meant to agree."""

import random
import re

import pytest
from markdown_it import MarkdownIt

from dagrep import FilesystemAgent
from support.browser import new_page
from support.plans import node

# The page's own frames are left out, so that only the structure is compared.
RENDER = """async ([steps, record]) => {
  const citations = (await import("./chat/static/citations.js")).citationsOf(record);
  const view = (await import("./chat/static/markdown.js")).createMarkdown();
  for (const text of steps) view.update(text, citations);
  for (const frame of view.element.querySelectorAll(".code-head")) frame.remove();
  return view.element.innerHTML;
}"""
COMMON = [
    "Plain *slanted*, **bold *and slanted***, ~~gone~~, _this_ and `co*d*e`.",
    "*.py and *.js, 2 * 3 * 4, snake_case_name, _private and a \\* star",
    "`` a ` b `` and **`bold code`** and <b>tags</b>",
    "- one\n  - inner\n    1. deep\n- two\n\n3. three\n4. four\n\nAfter",
    "1. Run:\n   ```sh\n   make\n\n   make test\n   ```\n2. Done",
    "Before\n````md\n```\n**not bold**\n```\n````\nAfter",
    "```\nnever closed\n# no heading",
    "> quoted\n> - item\n\n---\n\nend",
    "| a | b |\n|---|--:|\n| `x \\| y` | 1 |\n| | **2** |",
    "a | b\n--- | ---\n1 | 2\r\n\r\nafter",
]


@pytest.fixture(scope="module")
def render(browser, served):
    with new_page(browser) as page:
        page.goto(served.url)
        yield lambda *steps, **record: page.evaluate(RENDER, [list(steps), record])


def structure(html):
    html = re.sub(r"</?(?:div|p|span)\b[^>]*>|(?<=<)(\w+) [^>]*", lambda m: m[1] or "", html)
    return re.sub(r"\s*(<[^>]+>)\s*", r"\1", html.replace("del>", "s>")).replace("\n", "").strip()


@pytest.mark.parametrize("text", COMMON)
def test_it_agrees_with_markdown_it(text, render):
    assert structure(render(text)) == structure(MarkdownIt("js-default").render(text))


@pytest.mark.parametrize(
    "text",
    [
        "__init__.py and __main__.py",
        "_a_.py",
        "localhost:8080",
        "http://a.example/b.py:80",
        "src/*.py and tests/*.py",
        "**/*.py or **/*.js",
        "a/**/b and c/**/d",
        "*.py,*.js",
        "2*3*4",
    ],
)
def test_names_from_code_stay_as_they_are(text, render):
    assert structure(render(text)) == text


def test_a_link_shows_where_it_leads(render):
    assert structure(render("[safe](https://a.example/?x)")) == "<a>safe</a>(a.example)"


def test_a_bar_in_code_needs_no_escape_in_a_table(render):
    table = "| name | type |\n|---|---|\n| port | `int {} None` |"
    assert render(table.format("|")) == render(table.format("\\|"))


@pytest.mark.parametrize(
    ("text", "path"),
    [
        ("In **my notes/a_b_.txt:7**.", "my notes/a_b_.txt"),
        ("(`my notes/a_b_.txt:7`)", "my notes/a_b_.txt"),
        ("In a_b_.txt:7.", "my notes/a_b_.txt"),
        ("[here](<my notes/a_b_.txt:7>)", "my notes/a_b_.txt"),
        ("| path |\n|---|\n| my notes/a_b_.txt:7 |", "my notes/a_b_.txt"),
    ],
)
def test_citations_are_found(text, path, render):
    known = [{"path": "my notes/a_b_.txt", "line": 7, "verified": True}]
    assert re.findall(r'title="Open (.*?)"', render(text, citations=known)) == [path]


def test_the_page_links_just_what_the_server_found(render, project, mock):
    reply = (
        "`server.py:2, 3`, [it](src/main.py#L2), `app.ini` (line 9) and http://a.example/b.py:80"
    )
    mock.says(node("a", "grep", pattern="TODO"), reply)
    record = FilesystemAgent(project).chat("Where?").model_dump()
    html = render(record["answer"], **record)
    opened = ["src/server.py", "src/server.py", "src/main.py", "app.ini"]
    assert (re.findall(r'title="Open (.*?)"', html), html.count(">unverified<")) == (opened, 1)
    assert "(unverified)" not in html
    assert "Open" not in render(record["answer"])


def test_any_text_streams_to_the_same_result_and_loses_no_word(render):
    marks = [*"*_`~|[]()>#-\\\n\n  \ufffc", "**", "```", "\n- ", "\n1. ", "\n|---|\n", "a/b.py:3"]
    rng = random.Random(1)
    for _ in range(60):
        pieces = [rng.choice(marks) if rng.random() < 0.7 else f" w{n} " for n in range(60)]
        text = "".join(pieces)
        whole = render(text)
        assert render(*(text[:end] for end in range(0, len(text), 5)), text) == whole
        prose = re.sub(r"(?:```|~~~).*", "", text)  # the rest of a fence's line is its label
        assert [word for word in re.findall(r"w\d+", prose) if word not in whole] == []


def test_deep_nesting_ends(render):
    assert "bottom" in render("> " * 20_000 + "bottom")
