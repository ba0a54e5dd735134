from itertools import product

import pytest

from dagrep.tools.fs.paths import shown
from dagrep.tools.look import folder_map as module
from dagrep.tools.look.folder_map import folder_map


def test_a_small_folder_is_shown_whole(folder):
    folder.write({"README.md": "x" * 1500, "src/a.py": "", "src/b.py": "1", ".env": ""})
    folder.write({".gitignore": "out/\n", "out/x": "", "bad\nname\x1b": ""}).link("to", "src")
    assert folder_map(folder.call(), 600).text.splitlines() == [
        "5 files, 1 folder; 2 .py, 1 .md",
        "Not shown: 1 withheld, 1 ignored",
        "src/ 2 files",
        "  a.py 0 B",
        "  b.py 1 B",
        ".gitignore 5 B",
        "README.md 1.5 kB",
        "bad\\nname\\x1b 0 B",
        "to (link)",
    ]
    named = {"src/a.py", "src/b.py", ".gitignore", "README.md", shown("bad\nname\x1b")}
    assert {*folder_map(folder.call(), 600).files} == named


@pytest.mark.parametrize("max_chars", [200, 600, 2_000])
def test_the_top_level_comes_first_and_gaps_are_counted(folder, max_chars):
    names = ["".join(letters) for letters in product("abcdefgh", repeat=3)][:500]
    folder.write({f"aaa/deep/file_{n}.txt": "" for n in names} | {"zzz/z.py": "", "top": ""})
    text = folder_map(folder.call(), max_chars).text
    lines = text.splitlines()
    assert max_chars / 3 < len(text) <= max_chars
    assert {"aaa/ 500 files", "zzz/ 1 file", "  z.py 0 B", "top 0 B"} <= set(lines)
    assert f"    … {500 - text.count('file_')} more" in lines


def test_of_a_large_code_base_only_folders_are_named_below_the_top(folder):
    names = ("".join(letters) for letters in product("abcde", repeat=3))
    folder.write({f"src/app/{name}.py": "" for name in names} | {"README": "", ".ci/run": ""})
    assert folder_map(folder.call(), 2_000).text.splitlines()[1:] == [
        "src/ 125 files",
        "  app/ 125 files",
        "README 0 B",
        "… 1 more",
    ]


def test_a_partial_map_says_so(folder, monkeypatch):
    call = folder.write({"a/b/c": "", "d/e": ""}).call()
    call.stop()
    assert folder_map(call, 600).text.startswith("Partial map")
    monkeypatch.setattr(module, "MAX_ENTRIES", 2)
    assert folder_map(folder.call(), 600).text.startswith(
        "Partial map: at least 0 files, 3 folders"
    )


def test_files_of_one_shape_take_one_line(folder):
    folder.write({f"logs/day-{n:02}.log": "x\n" for n in range(1, 31)} | {"logs/notes.log": ""})
    folder.write(
        {f"{state}.csv": "Sales\ncity,n\na,1\n" for state in ("Iowa", "Ohio", "Utah", "X")}
    )
    folder.write({f"other/{name}.csv": f"{name},n\na,1\n" for name in "abcd"})
    assert folder_map(folder.call(), 600).text.splitlines()[1:] == [
        "logs/ 31 files",
        "  day-*.log 30 files: day-01.log … day-30.log",
        "  notes.log 0 B",
        "other/ 4 files",
        *(f"  {name}.csv 8 B" for name in "abcd"),
        "*.csv 4 files: Iowa.csv … X.csv",
    ]
