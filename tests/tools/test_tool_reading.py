"""cat, head, tail, wc, find, ls and tree."""

import os
import unicodedata
from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dagrep.tools.core.errors import ToolError
from dagrep.tools.formats import recoding, text


@pytest.mark.parametrize(
    ("tool", "written", "lines"),
    [
        ("cat", {"start": "29"}, [29, 30]),
        ("cat", {"start": 29, "end": -1}, [29, 30]),
        ("cat", {"start_line": 0, "end_line": 2}, [1, 2]),
        ("cat", {"around": 2, "context": 2}, [1, 2, 3, 4]),
        ("head", {"n": 2}, [1, 2]),
        ("tail", {"lines": 2}, [29, 30]),
        ("tail", {"lines": 0}, []),
    ],
)
def test_ranges(folder, tool, written, lines):
    folder.write({"a": "".join(f"line {n}\n" for n in range(1, 31))})
    rows = folder.run(tool, path="a", **written).rows
    assert rows == [{"path": "a", "line": n, "text": f"line {n}"} for n in lines]


def test_impossible_ranges_are_explained(folder):
    assert folder.write({"a": "1\n"}).notes("cat", path="a", start=5) == "There is no line 5."
    with pytest.raises(ToolError, match="before start"):
        folder.run("cat", path="a", start=5, end=2)
    with pytest.raises(ToolError, match="either"):
        folder.run("cat", path="a", start=5, around=2)


@given(
    lines=st.lists(st.text("aé \t", max_size=9), max_size=12),
    end=st.sampled_from(["\n", "\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-16-le"]),
    form=st.sampled_from(["NFC", "NFD"]),
    last=st.sampled_from(["", "unended"]),
    bom=st.sampled_from(["", "\ufeff"]),
    chunk=st.integers(1, 20),
    n=st.integers(1, 14),
)
def test_lines_do_not_depend_on_where_chunks_fall(
    new_folder, lines, end, last, bom, chunk, n, encoding, form
):
    body = "".join(line + end for line in lines) + last
    saved = (bom if encoding == "utf-8" else "\ufeff") + unicodedata.normalize(form, body)
    folder = new_folder().write({"a": saved.encode(encoding)})
    numbered = enumerate(body.splitlines(), 1)
    rows = [{"path": "a", "line": number, "text": line} for number, line in numbered]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(recoding, "CHUNK_BYTES", chunk)
        assert folder.run("cat", path="a", start=n).rows == rows[n - 1 :]
        assert folder.run("head", path="a", lines=n).rows == rows[:n]
        assert folder.run("tail", path="a", lines=n).rows == rows[-n:]
        assert folder.run("wc", path="a").column("words") == [len(body.split())]


def test_binary_files_get_a_note_with_type_and_size(folder):
    folder.write({"notes.txt": "hi\n", "data.bin": bytes(2048), "logo.png": b"\x89PNG\r\n"})
    result = folder.run("cat", path=["notes.txt", "data.bin", "logo.png"])
    assert (result.column("text"), result.complete) == (["hi"], True)
    assert "data.bin (data, 2.0 kB), logo.png (PNG image, 6 B)" in result.note_texts[0]
    assert folder.run("wc", path="data.bin").rows == [
        {"path": "data.bin", "lines": None, "words": None, "bytes": 2048}
    ]


@pytest.mark.parametrize("tool", ["cat", "head", "tail"])
def test_a_long_line_is_cut_and_marked(folder, tool):
    result = folder.write({"a.json": "x" * 3_000_000 + "\nnext"}).run(tool, path="a.json")
    assert result.column("text") == ["x" * text.MAX_LINE_BYTES + "…", "next"]
    assert "cut" in result.note_texts[0]
    assert not result.complete


def test_wc_says_when_a_last_line_is_not_counted(folder):
    result = folder.write({"a": "1\n2"}).run("wc", path="a")
    assert result.column("lines") == [1]
    assert "not counted in: a" in result.note_texts[0]


def test_a_sandbox_holds_no_stale_view(folder):
    call = folder.write({"app.ini": "port=8080\n", "b": ""}).call()
    assert folder.run("grep", call, pattern="port").column("text") == ["port=8080"]
    folder.write({"app.ini": "port=9090\n", "new": "port\n", "c": "port\n", ".ignore": "c"})
    assert folder.run("grep", call, pattern="port").column("text") == ["port=9090", "port"]


def test_listings(folder):
    folder.write({"a/b/c/d.py": "", "top.py": "12345"})
    os.utime(folder.root / "top.py", (0, datetime(2024, 5, 6, 7, 8, 9).timestamp()))
    assert folder.run("ls", path="top.py").rows == [
        {"path": "top.py", "type": "file", "size": 5, "modified": "2024-05-06T07:08:09"}
    ]
    assert folder.paths("ls") == ["a", "top.py"]
    assert folder.paths("ls", path="a/*") == ["a/b"]
    assert folder.paths("tree") == ["a", "a/b", "a/b/c", "top.py"]
    assert folder.paths("tree", path=["a", "a/b"], depth=2) == ["a/b", "a/b/c", "a/b/c/d.py"]
    assert folder.paths("find", name="b", type="Directory") == ["a/b"]
    assert folder.paths("find", path="a/*", pattern="*.py", type="f") == ["a/b/c/d.py"]
    assert "'*top*'" in folder.notes("find", name="top")
