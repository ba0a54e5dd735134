"""A phrase is found where it wraps, and a web page by its visible words."""

import pytest

from dagrep.tools.grep.grep import GrepArguments, grep_fused
from support.documents import docx

pytestmark = pytest.mark.usefixtures("either_search")

BROKEN = b"<w:p><w:r><w:t>a change of</w:t><w:br/><w:t>control</w:t></w:r></w:p>"
FOUND = {
    "a.md": ("# Terms\n\nupon a change of  \ncontrol of it\n", 3),
    "b.rst": ("Terms\r\n=====\r\n\r\n* a change\r\n  of\r\n  control\r\n", 4),
    "c.md": ("> a change of\n> control\n", 1),
    "d.html": ("<p>Terms\n<p>a <b>change</b>\n<a\nhref='x'>of</a>&nbsp;con<wbr>trol", 2),
    "e.docx": (docx(["Terms", BROKEN]), 2),
    "f.md": ("café\nchange of\ncontrol\n".encode("cp1252"), 2),
}
APART = {
    "g.txt": "change of\ncontrol\n",
    "h.py": "# change of\n# control\n",
    "i.md": "change of\n\ncontrol\n\n## change of\ncontrol\n\n```\nchange of\ncontrol\n```\n",
    "j.html": "<p>change of</p>\n<p>control<table><tr><td>change of<td>control</table>",
    "k.docx": docx(["change of", "control", [["change of", "control"]]]),
}


@pytest.fixture
def prose(folder):
    return folder.write({name: data for name, (data, _) in FOUND.items()} | APART)


@pytest.mark.parametrize(
    "written",
    [
        {"pattern": "change of control"},
        {"pattern": r"(?:CHANGE|sale)\s+of control\b", "ignore_case": True},
        {"pattern": "change of control", "literal": True, "word": True},
    ],
)
def test_a_phrase_is_found_at_the_line_where_it_starts(prose, written):
    result = prose.run("grep", **written)
    assert [(row["path"], row["line"]) for row in result.rows] == [
        (name, line) for name, (_, line) in FOUND.items()
    ]
    assert result.complete
    for row in result.rows:
        assert prose.texts("cat", path=row["path"])[row["line"] - 1] == row["text"]


def test_every_mode_and_a_fused_pass_agree(prose):
    assert prose.paths("grep", pattern="change of control", mode="files") == list(FOUND)
    greps = [GrepArguments.parse({"pattern": p}) for p in ("change of control", "nothing here")]
    assert [r.column("path") for r in grep_fused(greps, prose.call())] == [list(FOUND), []]
    prose.write({"a.md": "x y z x\ny\nx y\n\nx\ny\n"})
    assert prose.run("grep", pattern="x y", path="a.md", mode="count").column("count") == [3]
    near = prose.run("grep", pattern="x y", path="a.md", context=1)
    assert near.column("snippet") == ["x y z x\ny", "y\nx y\n", "\nx\ny"]


@pytest.mark.parametrize("pattern", ["^one two", "one two$", "one.two", "one[^x]+two", r"one\Wtwo"])
def test_only_a_gap_between_words_matches_a_line_end(folder, pattern):
    assert folder.write({"a.md": "one\ntwo\n"}).run("grep", pattern=pattern).rows == []


def test_each_match_is_captured_once(folder):
    folder.write({"a.md": "net fee 1, net\nfee 2 and a fee\n3\n"})
    folder.write({"b.html": "<p>fee 4, <i>fee</i> 5\n<p>fee 6"})
    rows = folder.run("grep", pattern=r"(?P<kind>(?:net )?fee) (?P<n>\d+)").rows
    assert [(row["line"], row["kind"], row["n"]) for row in rows] == [
        (1, "net fee", 1),
        (1, "net fee", 2),
        (2, "fee", 3),
        (1, "fee", 4),
        (1, "fee", 5),
        (2, "fee", 6),
    ]


PAGE = """<style>p { color: red }</style>
<p class="lead">Smith &amp; Jones, M&uuml;ller, <b>W</b>ord, 10<sup>5</sup>
<script>let text = "left <b>out</b>"</script>"""


@pytest.mark.parametrize(
    ("pattern", "lines"),
    [
        *((visible, [2]) for visible in ("Smith & Jones", "Müller", "Word", "10⁵", r"M\w+er")),
        *((source, [2]) for source in ('class="lead"', "&amp;", "Smith", "^<p")),
        ("left out", []),
    ],
)
def test_a_page_is_found_by_what_it_shows_and_by_its_source(folder, pattern, lines):
    assert folder.write({"a.html": PAGE}).run("grep", pattern=pattern).column("line") == lines


def test_a_page_on_one_line_shows_the_words_around_the_match(folder):
    folder.write({"a.html": "<p>filler</p>" * 900 + "<p>a <b>change</b> of control</p>"})
    result = folder.run("grep", pattern="change of")
    assert (result.column("text"), result.complete) == (["…a change of control…"], True)


@pytest.mark.parametrize("name", ["a.html", "export.xls"])
def test_a_pages_table(folder, name):
    page = """<html><table><tr><td><table>
    <tr><th>Plan<th>Term<th>Fee
    <tr><td rowspan=2>A &amp; B<td>one<br>year<td><span style="display:none">0010</span>10
    <tr><td>two<td>20</table></table>"""
    assert folder.write({name: page}).run("table", path=name).rows == [
        {"Plan": "A & B", "Term": "one year", "Fee": 10},
        {"Plan": "A & B", "Term": "two", "Fee": 20},
    ]
