"""Single files as roots, and files that are given besides: piped data and attachments."""

import gc

import pytest

from dagrep.tools.call.call import Call, Limits
from dagrep.tools.core.errors import ToolError, WithheldError
from dagrep.tools.fs.sandbox import Sandbox


def on(sandbox):
    return Call(sandbox, Limits())


def test_a_single_file_shows_nothing_of_its_folder(folder, either_search):
    folder.write({"a.txt": "needle\n", "b.txt": "needle\n", "sub/c.txt": "needle\n"})
    call = on(Sandbox(folder.root / "a.txt"))
    assert folder.run("grep", call, pattern="needle").column("path") == ["a.txt"]
    assert folder.run("ls", call).column("size") == [7]
    assert folder.run("cat", call, path=str(folder.root / "a.txt")).column("path") == ["a.txt"]
    for path in ("b.txt", "../b.txt", "a.txt/../b.txt", str(folder.root / "b.txt")):
        with pytest.raises(ToolError, match="not found"):
            folder.run("cat", call, path=path)


def test_files_and_folders_stand_side_by_side(folder, either_search):
    folder.write({"old/a.txt": "x 1\n", "new/a.txt": "x 2\n", "src/b.txt": "x 3\n"})
    call = on(Sandbox([folder.root / name for name in ("old/a.txt", "new/a.txt", "src")]))
    found = folder.run("grep", call, pattern="x").column("path")
    assert found == ["new-a.txt", "old-a.txt", "src/b.txt"]


def test_a_given_file_is_searched_whatever_is_ignored_and_hides_no_namesake(folder, either_search):
    folder.write({".gitignore": "*.csv\n", "notes.txt": "needle on disk\n"})
    given = {"../x/notes.txt": b"needle given\n", "a.csv": b"needle,n\nx,2\ny,3\n"}
    call = on(folder.sandbox().with_files(given))
    found = folder.run("grep", call, pattern="needle")
    assert found.column("path") == ["a.csv", "notes-2.txt", "notes.txt"] and found.complete
    assert folder.run("sql", call, query="SELECT sum(n) s FROM 'a.csv'").rows == [{"s": 5}]


def test_given_bytes_last_as_long_as_a_sandbox_has_them(folder):
    sandbox = folder.sandbox().with_files({"a": b"1"}).with_files({"b": b"2"})
    gc.collect()
    files = list(sandbox.roots.files.values())
    assert [file.read_bytes() for file in files] == [b"1", b"2"]
    del sandbox
    gc.collect()
    assert not any(file.exists() for file in files)


def test_a_rule_about_its_folder_still_withholds_a_single_file(folder):
    folder.write({".ssh/config": "Host x\n", "private/a.txt": "x\n", "b.txt": "x\n"})
    with pytest.raises(WithheldError):
        Sandbox(folder.root / ".ssh/config")
    both = Sandbox([folder.root / "private/a.txt", folder.root / "b.txt"], deny=["private/**"])
    assert folder.run("grep", on(both), pattern="x").column("path") == ["b.txt"]
