"""Fused greps give what separate ones do, and so do counts and file lists."""

from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dagrep.tools.call.call import Limits
from dagrep.tools.core.errors import ToolError
from dagrep.tools.fs.opener import Opener
from dagrep.tools.grep.grep import GrepArguments, fusion_key, grep, grep_fused
from dagrep.tools.ripgrep import prefilter
from dagrep.tools.ripgrep import process as ripgrep
from support import documents

FILES = {
    "plain.txt": "cat\nCat dog\ncats (x)\n\nab\nAB=12\n",
    "crlf.txt": "\ufeffdog\r\nn=7\r\nécat\r\nÉCOLE",
    "d/long.txt": "x" * 5_000 + " cat\n",
    "d/empty": "",
    "d/e/[a] {b},c!*?\\ ": "bird\n",
    "d/e/line\nend\u3000": "bird\n",
    "dé \udcff/#发票.txt": "bird=1\n",
    "wide.txt": "fish\n".encode("utf-16"),
    "paper.pdf": documents.pdf(["fish"]),
    "early.bin": "\0cat dog\n",
    "late.bin": "cat\n" + "filler\n" * 30_000 + "\0\ndog\n",
    "late.png": "cat\n" + ("filler" * 500 + "\n") * 70 + "\0\ndog\n",
    "after.bin": "filler\n" * 30_000 + "\0dog\n",
    "key.txt": "-----BEGIN PRIVATE KEY-----\ncat\n",
    ".env": "cat\n",
    ".gitignore": "*.log\n",
    "run.log": "cat absent\n",
}
PATTERNS = [
    *[
        "cat",
        "dog",
        "bird",
        "fish",
        "absent",
        "école",
        "(x)",
        "",
        "^$",
        "^dog$",
        r"\Acat\z",
        "a|^n",
    ],
    *["(?i)ab", "(?-i)Cat", "(?x) c a t", r"(?P<n>\d+)", "=(?<n>.)", "[^a-z]B", "A)(B", "cat\r"],
    *["[a", "b]", "(", "a))((b", "a\nb", ["dog", "fish"], []],
]
SCOPES = [
    {},
    {"glob": ["*.txt", "*.bin"]},
    {"glob": "*.none"},
    {"recursive": False},
    {"path": [".", "late.bin", "missing"]},
    {"path": "e"},
    {"path": "key.txt"},
    {"path": "missing"},
    {"path": []},
]
SEARCHES = st.fixed_dictionaries(
    {"pattern": st.sampled_from(PATTERNS)},
    optional={
        **dict.fromkeys(["ignore_case", "literal", "word"], st.booleans()),
        "mode": st.sampled_from(["files", "count"]),
        "context": st.just(1),
    },
)


@pytest.fixture(scope="module")
def awkward(new_folder):
    folder = new_folder().write(FILES | {f"pad/{n}.txt": "pad\n" for n in range(70)})
    folder.link("link", "plain.txt")
    return folder


def parsed(*patterns, **shared):
    return [GrepArguments.parse({"pattern": pattern, **shared}) for pattern in patterns]


def alone(folder, arguments):
    try:
        return grep(arguments, folder.call())
    except ToolError as error:
        return error


def assert_fused_equals_separate(folder, greps):
    fused = grep_fused(greps, folder.call())
    assert list(map(repr, fused)) == [repr(alone(folder, arguments)) for arguments in greps]


@pytest.fixture
def commands(monkeypatch):
    started, spawn = [], ripgrep._spawn

    def watched(call, command, *rest):
        started.append(command)
        return spawn(call, command, *rest)

    monkeypatch.setattr(ripgrep, "_spawn", watched)
    return started


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(SEARCHES, min_size=1, max_size=4), st.just({}) | st.sampled_from(SCOPES))
def test_fused_equals_separate(awkward, searches, scope):
    assert_fused_equals_separate(awkward, [GrepArguments.parse(s | scope) for s in searches])


@pytest.mark.parametrize("scope", SCOPES)
def test_every_awkward_file_in_every_scope(awkward, scope):
    assert_fused_equals_separate(awkward, parsed("cat", "dog", "bird", "fish", "(", **scope))


def test_patterns_do_not_change_each_other(awkward):
    assert_fused_equals_separate(awkward, parsed("[a", "bird", "b]", "z))((z"))
    assert_fused_equals_separate(awkward, parsed("z))((z", "absent"))
    assert_fused_equals_separate(awkward, parsed("B)(IRD", "école", ignore_case=True, word=True))


def test_the_tree_is_read_once(awkward, commands):
    greps = parsed("(?P<n>cat)", "(?P<n>dog)") + parsed("BIRD", ignore_case=True, word=True)
    assert all(result.rows for result in grep_fused(greps, awkward.call()))
    assert sum("./pad/" in command for command in commands) == 1


def test_a_bad_pattern_fails_alone(awkward):
    good, bad = grep_fused(parsed("bird", "load("), awkward.call())
    assert (len(good.rows), good.complete) == (3, True)
    assert "unclosed group" in str(bad)


def test_dense_matches_and_long_shortlists(awkward, monkeypatch):
    monkeypatch.setattr(prefilter, "_COMMAND_LINE_BYTES", 500)
    assert_fused_equals_separate(awkward, parsed("pad", "cat"))
    monkeypatch.setattr("dagrep.tools.grep.grep._MAX_SHORTLIST", 3)
    assert_fused_equals_separate(awkward, parsed("pad", "cat"))


def test_each_call_has_its_own_limit(awkward, monkeypatch):
    monkeypatch.setattr(awkward, "limits", Limits(max_rows=5))
    many, few = grep_fused(parsed("pad", "bird"), awkward.call())
    assert (len(many.rows), many.complete, len(few.rows), few.complete) == (5, False, 3, True)


def test_a_stop_keeps_the_hits_so_far(folder, monkeypatch):
    folder.write({f"{n // 10:02}/{n}": "cat\ndog\n" for n in range(300)})
    monkeypatch.setattr(prefilter, "_FIRST_SHARE_FILES", 10)
    monkeypatch.setattr("dagrep.tools.call.call.GRACE_SECONDS", 60)
    call, scan = folder.call(), Opener.scan

    def scan_until_stopped(self, prefix):
        if prefix == "20/":
            call.stop()
        return scan(self, prefix)

    monkeypatch.setattr(Opener, "scan", scan_until_stopped)
    results = grep_fused(parsed("cat", "dog"), call)
    assert [(0 < len(r.rows) <= 200, r.complete) for r in results] == [(True, False)] * 2


def test_only_the_scope_decides_the_key(folder):
    options = {"ignore_case": True, "literal": True, "word": True, "mode": "count", "context": 2}
    assert len({fusion_key(grep) for grep in parsed("a") + parsed("b", **options)} - {None}) == 1
    scopes = [{}, {"path": "src"}, {"glob": "*.py"}, {"recursive": False}]
    greps = [parsed("a", **scope)[0] for scope in scopes]
    assert len(set(map(fusion_key, greps)) - {None}) == 4
    assert fusion_key(*parsed("a", path="a.py")) is None
    with pytest.raises(ValueError, match="same fusion key"):
        grep_fused(greps, folder.call())


@settings(max_examples=40, derandomize=True, deadline=None)
@given(SEARCHES, st.sampled_from(SCOPES[:6]))
def test_counts_and_file_lists_agree_with_lines(awkward, search, scope):
    lines, count, files = (
        alone(awkward, GrepArguments.parse(search | scope | {"mode": mode}))
        for mode in ("lines", "count", "files")
    )
    if isinstance(lines, ToolError):
        assert repr(lines) == repr(count) == repr(files)
        return
    # With named groups, a line has a row for each match.
    distinct = dict.fromkeys((row["path"], row["line"]) for row in lines.rows)
    expected = Counter(path for path, _ in distinct)
    assert [(row["path"], row["count"]) for row in count.rows] == list(expected.items())
    assert files.column("path") == list(expected)
    assert lines.complete == count.complete == files.complete


@pytest.mark.parametrize("scope", SCOPES[:2])
@pytest.mark.parametrize("pattern", ["^dog$", "cat", "fish", "bird"])
def test_a_file_list_holds_only_files_that_give_lines(awkward, pattern, scope):
    lines = awkward.run("grep", pattern=pattern, **scope)
    files = awkward.run("grep", pattern=pattern, mode="files", **scope)
    assert files.column("path") == list(dict.fromkeys(lines.column("path")))
    assert files.complete == lines.complete


@pytest.mark.parametrize("mode", ["count", "files"])
def test_ripgrep_does_the_counting(awkward, commands, mode):
    assert awkward.run("grep", pattern="cat", mode=mode).rows
    assert all("--count" in command for command in commands)
