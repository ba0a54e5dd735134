"""The members of archives are sources like any other."""

import gzip
import io
import tempfile
import zipfile

import pytest

from dagrep.tools.cache.call_cache import CallCache
from dagrep.tools.cache.snapshot import Snapshot
from dagrep.tools.cache.store import Store
from dagrep.tools.call.call import Call, Limits
from dagrep.tools.core.errors import NotFoundError, WithheldError
from dagrep.tools.formats import members
from dagrep.tools.grep.grep import GrepArguments, grep_fused
from support.documents import pdf
from support.other_documents import tarred, zipped

pytestmark = pytest.mark.filterwarnings("error::ResourceWarning")

FILES = {"memo.txt": "a settlement\n", "2024/a.csv": "n\n1\n2\n", "2024/b.pdf": pdf(["settlement"])}


@pytest.fixture
def export(folder):
    return folder.write({"export.zip": zipped(FILES), "plain.txt": "settlement\n"})


@pytest.mark.parametrize("name", ["a.zip", "a.tar", "a.TGZ", "a.tar.xz"])
def test_a_search_looks_inside(folder, either_search, name):
    packer = {"a.TGZ": "gz", "a.tar.xz": "xz"}.get(name, "")
    folder.write({name: zipped(FILES) if name == "a.zip" else tarred(FILES, packer)})
    result = folder.run("grep", pattern="settlement")
    assert result.column("path") == [f"{name}/2024/b.pdf", f"{name}/memo.txt"]
    assert (result.note_texts, result.complete) == ([], True)


def test_among_many_files_by_a_glob_and_in_a_fused_pass(export):
    export.write({f"{n}.txt": "hay\n" for n in range(70)})
    inside = ["export.zip/memo.txt", "plain.txt"]
    assert export.paths("grep", pattern="settlement", glob="*.txt") == inside
    assert export.paths("grep", pattern="settlement", path="export.zip", glob="*.txt") == inside[:1]
    assert set(export.paths("search", query="settlement")) > set(inside)
    greps = [GrepArguments.parse({"pattern": pattern}) for pattern in ("^a settle", "^2$")]
    found = [result.column("path") for result in grep_fused(greps, export.call())]
    assert found == [["export.zip/memo.txt"], ["export.zip/2024/a.csv"]]


def test_other_tools_go_in_only_where_the_path_leads(export):
    assert export.paths("find") == export.paths("wc", path=".") == ["export.zip", "plain.txt"]
    assert export.paths("ls", path="export.zip") == ["export.zip/2024", "export.zip/memo.txt"]
    assert export.run("find", path="export.zip/2024", name_pattern="*.csv").column("size") == [6]
    assert export.run("wc", path="export.zip/2024/").column("lines") == [3, 1]
    assert export.texts("cat", path="./export.zip/memo.txt:1") == ["a settlement"]
    for path in ("export.zip/2024/a.csv", "export.zip/*/*.csv", "*.zip/2024/a.csv"):
        assert export.run("sql", query=f"SELECT sum(n) n FROM '{path}'").rows == [{"n": 3}]
    with pytest.raises(NotFoundError, match=r"ls 'export\.zip'"):
        export.run("cat", path="export.zip/plain.txt")


def test_secrets_in_an_archive_are_withheld(folder, either_search, tmp_path):
    files = {".env": "needle", "./.env": "needle", "a/.ssh/key": "needle", "hr/pay.txt": "needle"}
    files |= {"k.txt": "-----BEGIN PRIVATE KEY-----\nneedle", "id_rsa.zip": zipped({"a": "needle"})}
    folder.write({"a.zip": zipped(files | {"ok.txt": "needle"})}).options = {"deny": ["hr"]}
    result = folder.run("grep", pattern="needle")
    assert (result.column("path"), result.notes[0].code) == (["a.zip/ok.txt"], "withheld")
    for name in (".env", ".env (2)", "a/.ssh/key", "hr/pay.txt", "k.txt", "id_rsa.zip/a"):
        with pytest.raises(WithheldError):
            folder.run("cat", path=f"a.zip/{name}")


def test_no_name_that_an_archive_chose_reaches_the_disk(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    odd = {"../up.txt": "x", "/abs.txt": "x", "a\\b.txt": "x", "./up.txt": "x", "link": None}
    result = folder.write({"a.tar": tarred(odd)}).run("grep", pattern=".")
    names = ["a/b.txt", "abs.txt", "up (2).txt", "up.txt"]
    assert result.column("path") == [f"a.tar/{name}" for name in names]
    assert result.note_texts == ["Symbolic links were not followed: a.tar/link"]
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["a.tar", "project"]


def nested(depth):
    return zipped({"in.zip": nested(depth - 1)} if depth else {"a.txt": "needle"})


def locked():
    data = bytearray(zipped({"a.txt": "needle"}))
    data[data.index(b"PK\1\2") + 8] |= 1
    return bytes(data)


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.zip", zipped({"a.txt": "needle"})[:40], "a.zip (damaged"),
        ("a.zip", locked(), "a.zip/a.txt (encrypted"),
        ("a.zip", zipped({"big.txt": "x" * (2 << 20)}), "DAGREP_MAX_UNPACKED_MB"),
        ("a.tgz", tarred({"big.txt": "x" * (2 << 20)}, "gz"), "DAGREP_MAX_UNPACKED_MB"),
        ("a.tgz", gzip.compress(tarred({"a.txt": "x" * 9_000})[:5_000]), "cut short"),
        ("a.zip", nested(members.MAX_DEPTH), "other archives"),
    ],
    ids=["cut", "locked", "large member", "large tar", "cut tar", "deep"],
)
def test_what_cannot_be_unpacked_gets_a_note_and_stops_nothing(folder, name, data, cause):
    folder.limits = Limits(max_unpacked_mb=1)
    result = folder.write({name: data, "z.zip": nested(2)}).run("grep", pattern="needle")
    assert (result.column("path"), result.complete) == (["z.zip/in.zip/in.zip/a.txt"], False)
    assert cause in " ".join(result.note_texts)


def test_the_limit_on_members(monkeypatch):
    monkeypatch.setattr(members, "MAX_MEMBERS", 2)
    [listing] = members.listed(zipped(FILES), "a.zip", 1 << 20)
    assert b"over 2 members" in listing
    assert b"b.pdf" not in listing


def test_a_member_past_the_limit_is_read_when_it_is_named(folder):
    folder.limits = Limits(max_unpacked_mb=1)
    folder.write({"a.zip": zipped({"a.txt": "x" * (1 << 20), "b.txt": "needle"})})
    assert not folder.run("grep", pattern="needle").complete
    assert folder.texts("cat", path="a.zip/b.txt") == ["needle"]


def test_an_archive_under_another_name(folder):
    folder.write({"a.bundle": zipped(FILES), "text.zip": "not a zip\n"})
    result = folder.run("grep", pattern="settlement")
    assert (result.rows, result.complete) == ([], False)
    assert len(folder.paths("grep", pattern="settlement", path="a.bundle")) == 2
    assert folder.paths("grep", pattern="not a zip") == ["text.zip"]


def test_a_name_that_macos_wrote(folder):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr("cafXX.txt", "needle")
        archive.writestr("__MACOSX/._cafXX.txt", b"\0\5")
    folder.write({"a.zip": data.getvalue().replace(b"XX", "é".encode())})
    result = folder.run("grep", pattern="needle")
    assert (result.column("path"), result.note_texts) == (["a.zip/café.txt"], [])


def test_the_cache_follows_an_archive(folder, tmp_path):
    store = Store(tmp_path, 10)

    def search():
        call = Call(folder.sandbox(), Limits(), CallCache(store, Snapshot(by_content=False)))
        result = folder.run("grep", call, pattern="needle")
        return result.column("path"), result.cached

    folder.write({"a.zip": zipped({"a.txt": "needle"})})
    assert [search(), search()] == [(["a.zip/a.txt"], False), (["a.zip/a.txt"], True)]
    folder.write({"a.zip": zipped({"a.txt": "hay", "b.txt": "needle"})})
    assert search() == (["a.zip/b.txt"], False)
