import openpyxl
import pytest

from dagrep.tools.look import folder_map as module
from dagrep.tools.look.folder_map import folder_map


def test_a_small_folder_is_shown_whole(folder):
    folder.write({"README.md": "x" * 1500, "src/a.py": "", "src/b.py": "1", ".env": ""})
    folder.write({".gitignore": "out/\n", "out/x": "", "bad\nname\x1b": ""}).link("to", "src")
    assert folder_map(folder.call(), 600).splitlines() == [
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


@pytest.mark.parametrize("max_chars", [200, 600, 5_000])
def test_the_top_level_comes_first_and_gaps_are_counted(folder, max_chars):
    folder.write({f"aaa/deep/file_{n}.txt": "" for n in range(500)} | {"zzz/z.py": "", "top": ""})
    text = folder_map(folder.call(), max_chars)
    lines = text.splitlines()
    room = min(max_chars, 2_100)  # past that, only columns are worth their tokens
    assert room / 3 < len(text) <= room
    assert {"aaa/ 500 files", "zzz/ 1 file", "  z.py 0 B", "top 0 B"} <= set(lines)
    assert f"    … {500 - text.count('file_')} more" in lines


def test_a_partial_map_says_so(folder, monkeypatch):
    call = folder.write({"a/b/c": "", "d/e": ""}).call()
    call.stop()
    assert folder_map(call, 600).startswith("Partial map")
    monkeypatch.setattr(module, "MAX_ENTRIES", 2)
    assert folder_map(folder.call(), 600).startswith("Partial map: at least 0 files, 3 folders")


def test_data_files_show_their_columns_as_table_reads_them(folder):
    german = "Report\nid;unit price;day\n" + "007;1.234,5;15.03.2024\n" * 10_000
    folder.write({"a.csv": german, "b.csv": german, "notes.txt": "Note: one\nSee: two\n"})
    folder.write({"c.txt": "# A (id: 1)\nx: \x1by\n# B (id: 2)\nx: z\n", "d.json": '{"a": 1}'})
    folder.write({"e.json": "[" + '{"n": 1},' * 200_000 + "{}]", "f.json": "[{broken"})
    book = openpyxl.Workbook()
    book.active.append(["n"])
    book.create_sheet("Q 2")
    book.save(folder.root / "g.xlsx")
    lines = folder_map(folder.call(), 2_000).splitlines()[1:]
    assert {line.split()[0]: line.partition("B: ")[2] for line in lines} == {
        "a.csv": 'id="007", "unit price"=1234.5, day="2024-03-15"',
        "b.csv": "columns as in a.csv",
        "c.txt": 'heading="A", id=1, x="\\u001by"',
        "d.json": "",
        "e.json": "n=1",
        "f.json": "",
        "g.xlsx": 'sheets Sheet, "Q 2"; n',
        "notes.txt": "",
    }


def test_columns_are_bounded_and_keep_secrets(folder):
    wide = ",".join(f"name{n}" for n in range(300)) + "\n" + "1," * 300
    folder.write({"wide.csv": wide, "key.txt": "-----BEGIN PRIVATE KEY-----\na,b\nc,d\ne,f\n"})
    lines = folder_map(folder.write({"z.csv": "n,Password\n1,x\n"}).call(), 600).splitlines()
    assert (lines[1], lines[3]) == ("key.txt 40 B", "z.csv 15 B: n=1, Password")
    assert lines[2].startswith("wide.csv 2.9 kB: name0, name1,")
    assert lines[2].endswith(", …")
