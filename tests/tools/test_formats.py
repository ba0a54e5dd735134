"""One registry says what a source is, for every tool."""

import bz2
import gzip
import lzma
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import duckdb
import pytest

from dagrep.tools.cache.call_cache import CallCache
from dagrep.tools.cache.snapshot import Snapshot
from dagrep.tools.cache.store import Store
from dagrep.tools.call.call import Call, Limits
from dagrep.tools.core.errors import ToolError, WithheldError
from dagrep.tools.formats import registry
from dagrep.tools.formats.registry import Format, function
from dagrep.tools.fs.sandbox import Place, Sandbox
from dagrep.tools.fs.source import Source
from dagrep.tools.look import warming
from dagrep.tools.scope.scope import Scope
from dagrep.tools.tables.describe import describe
from support.documents import docx, notebook, pdf, pptx, xlsx
from support.other_documents import doc, epub, msg, odt
from support.toy_format import MARK, toy

pytestmark = pytest.mark.filterwarnings("error::ResourceWarning")

BOOK = xlsx({"One": [["name", "n"], ["fig", 1], ["yam", 2]], "Two": [["id", "kg"], ["x", 3]]})
ROWS = [{"name": "fig", "n": 1}, {"name": "yam", "n": 2}]
PACKERS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress}


def parquet():
    with tempfile.TemporaryDirectory() as folder:
        duckdb.sql("FROM (VALUES ('fig', 1), ('yam', 2)) t(name, n)").write_parquet(f"{folder}/a")
        return Path(folder, "a").read_bytes()


def database():
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute("CREATE TABLE t AS SELECT 'fig' name, 1 n UNION ALL SELECT 'yam', 2")
        return connection.serialize()


TABLES = {
    "a.csv": b"name,n\nfig,1\nyam,2\n",
    "a.json": b'[{"name": "fig", "n": 1}, {"name": "yam", "n": 2}]',
    "a.jsonl": b'{"name": "fig", "n": 1}\n{"name": "yam", "n": 2}\n',
    "a.yaml": b"- name: fig\n  n: 1\n- name: yam\n  n: 2\n",
    "a.toml": b'[[r]]\nname = "fig"\nn = 1\n[[r]]\nname = "yam"\nn = 2\n',
    "a.txt": b"name: fig\nn: 1\n\nname: yam\nn: 2\n",
    "a.xlsx": BOOK,
    "a.parquet": parquet(),
    "a.xml": b"<all><r name='fig'><n>1</n></r><r name='yam'><n>2</n></r></all>",
    "a.sqlite": database(),
}
TEXTS = {
    "a.py": b"def crop():\n    return 'fig'\n",
    "a.md": b"# Crops\n\nfig\n",
    "a.pdf": pdf(["fig"]),
    "a.docx": docx(["fig"]),
    "a.pptx": pptx(["fig"]),
    "a.doc": doc("fig"),
    "a.odt": odt("<text:p>fig</text:p>"),
    "a.epub": epub(["<p>fig</p>"]),
    "a.eml": b"Subject: fig\n\nhello\n",
    "a.msg": msg("fig", "hello"),
    "a.rtf": rb"{\rtf1 fig\par}",
    "a.ipynb": notebook(["fig"]),
    "a.xlsx": BOOK,
}


def unnamed(result):
    return [{**row, "path": None} for row in result.rows]


def test_the_twins_cover_every_format_and_packer():
    covered = [registry.named_format(name) for name in TABLES | TEXTS]
    readable = [each for each in registry.FORMATS if each.suffixes and (each.text or each.tables)]
    assert [each.name for each in readable if each not in covered] == []
    assert registry.suffixes(lambda each: each.packer) == tuple(f".{end}" for end in PACKERS)


@pytest.mark.parametrize("end", PACKERS)
@pytest.mark.parametrize("name", TABLES)
def test_a_packed_table_reads_as_its_plain_twin(folder, name, end):
    packed = f"{name}.{end}"
    folder.write({name: TABLES[name], packed: PACKERS[end](TABLES[name])})
    found = folder.run("table", path=packed)
    assert (found.rows, found.complete) == (ROWS, True)
    assert registry.named_format(packed) is registry.named_format(name)
    assert describe(folder.call(), packed)[0].rows == [["fig", 1], ["yam", 2]]


@pytest.mark.usefixtures("either_search")
@pytest.mark.parametrize("end", PACKERS)
def test_packed_text_reads_as_its_plain_twin(folder, end):
    folder.write({f"plain/{name}": data for name, data in TEXTS.items()})
    folder.write({f"packed/{name}.{end}": PACKERS[end](data) for name, data in TEXTS.items()})
    plain, packed = (folder.run("grep", pattern="fig", path=path) for path in ("plain", "packed"))
    assert len(plain.rows) == len(TEXTS)
    assert (unnamed(packed), packed.complete) == (unnamed(plain), True)


@pytest.mark.parametrize("name", ["a.xlsx.gz", "a.xltx", "a.XLSM.xz", "exported.csv"])
def test_a_workbook_keeps_its_sheets_apart_under_any_name(folder, name):
    folder.write({name: PACKERS.get(name.rpartition(".")[2], bytes)(BOOK)})
    assert folder.run("table", path=name).rows == ROWS
    assert folder.run("sql", query=f"FROM '{name}:Two'").rows == [{"id": "x", "kg": 3}]
    assert folder.run("cat", path=name).column("section")[-1] == "sheet Two"


@pytest.mark.parametrize("name", ["a.xlsx", "a.xlsx.gz"])
def test_the_limit_holds_for_what_a_workbook_unpacks_to(folder, name):
    book = xlsx({"S": [["name", "n"], *[["x" * 2_000, 1]] * 600]})
    assert len(book) < 1 << 19
    folder.write({name: gzip.compress(book) if name.endswith(".gz") else book})
    assert folder.run("sql", query=f"SELECT sum(n) n FROM '{name}'").rows == [{"n": 600}]
    folder.limits = Limits(max_unpacked_mb=1)
    with pytest.raises(ToolError, match="over 1 MB unpacked; DAGREP_MAX_UNPACKED_MB"):
        folder.run("sql", query=f"FROM '{name}'")


def test_other_bytes_under_the_name_of_an_rtf_are_not_read_as_one(folder):
    result = folder.write({"a.rtf": BOOK}).run("cat", path="a.rtf")
    assert (result.rows, result.complete) == ([], False)


@pytest.mark.usefixtures("either_search")
def test_a_new_format_is_one_module_and_one_line(folder, monkeypatch):
    for table in ("FORMATS", "_BY_SUFFIX", "_BY_MARK"):
        monkeypatch.setattr(registry, table, getattr(registry, table).copy())
    readers = {"text": "support.toy_format:read", "tables": "support.toy_format:table"}
    registry.register(Format("toy", "toy", (MARK,), preview_bytes=1_000, **readers))

    folder.write({"a.toy": toy(fig=1, yam=2), "b.toy.gz": gzip.compress(toy(yam=5))})
    hits = folder.run("grep", pattern="of yam")
    assert [tuple(row.values()) for row in hits.rows] == [
        ("a.toy", 2, "2 of yam", "box yam"),
        ("b.toy.gz", 1, "5 of yam", "box yam"),
    ]
    assert folder.texts("cat", path="a.toy") == ["1 of fig", "2 of yam"]
    assert folder.run("table", path="b.toy.gz").rows == [{"name": "yam", "count": 5}]
    assert folder.run("sql", query="SELECT sum(count) n FROM '*.toy*'").rows == [{"n": 8}]
    assert describe(folder.call(), "a.toy")[0].columns == ["name", "count"]
    assert warming.documents(folder.call()) == ["a.toy", "b.toy.gz"]


def test_every_function_that_the_registry_names_exists():
    named = [
        n
        for f in registry.FORMATS
        for n in (f.text, f.tables, f.grids, f.members, f.fits, f.lists)
        if n
    ]
    assert len(named) > 20
    assert all(callable(function(name)) for name in named)


def test_no_parser_is_imported_with_the_tools():
    code = "import sys, dagrep.tools.catalog, dagrep.tools.look.folder_map; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "dagrep.tools.formats.registry" in loaded
    assert {"duckdb", "python_calamine", "pypdfium2", "anydoc", "yaml"}.isdisjoint(loaded)


def test_the_docs_list_the_formats_of_the_registry():
    def row(format):
        suffixes = " ".join(f"`.{suffix}`" for suffix in format.suffixes.split()) or "any"
        has = [format.is_text or format.text, format.tables or format.grids, format.members]
        gives = ["unpacked"] * 3 if format.packer else ["yes" if each else "no" for each in has]
        return f"| {' | '.join([format.name, suffixes, *gives])} |"

    page = (Path(__file__).parents[2] / "docs/formats.md").read_text()
    listed = page.partition("| Format | Named | Text | Tables | Members |\n")[2].partition("\n\n")[
        0
    ]
    read = (f for f in registry.FORMATS if f.text or f.grids or f.is_full or f.packer)
    expected = [*map(row, read)]
    assert listed.splitlines()[1:] == expected


class InMemory(Source):
    def __init__(self, name, data):
        self.name, self.data = name, data

    def open(self):
        file = tempfile.TemporaryFile()  # noqa: SIM115
        file.write(self.data)
        file.flush()
        return file

    def identity(self, stopped):
        return int.from_bytes(self.data)


@pytest.fixture
def in_memory(monkeypatch):
    """Bytes by name, which scopes find although no such file exists."""
    held, locate, source = {}, Sandbox.locate, Scope.source
    monkeypatch.setattr(
        Sandbox, "locate", lambda s, n, o: Place(n, False) if n in held else locate(s, n, o)
    )
    monkeypatch.setattr(
        Scope, "source", lambda s, n: InMemory(n, held[n]) if n in held else source(s, n)
    )
    return held


@pytest.mark.usefixtures("either_search")
@pytest.mark.parametrize("name", ["stdin", "a.zip/a.xlsx"])
def test_a_source_needs_no_path(folder, in_memory, name):
    in_memory[name] = BOOK if name.endswith("xlsx") else TABLES["a.csv"]
    hits = folder.run("grep", pattern="yam", path=name)
    assert (hits.column("path"), hits.column("line"), hits.complete) == ([name], [3], True)
    assert folder.texts("cat", path=name)[2] == hits.rows[0]["text"]
    assert folder.run("table", path=name).rows == ROWS
    assert folder.run("sql", query=f"SELECT sum(n) n FROM '{name}'").rows == [{"n": 3}]


def test_the_cache_and_the_secrets_rule_know_a_source_without_a_path(folder, in_memory, tmp_path):
    store = Store(tmp_path, 10)

    def search(data):
        in_memory["stdin"] = data
        call = Call(folder.sandbox(), Limits(), CallCache(store, Snapshot(by_content=False)))
        result = folder.run("grep", call, pattern="a", path="stdin")
        return result.column("text"), result.cached

    assert [*map(search, [b"a1", b"a1", b"a2"])] == [
        (["a1"], False),
        (["a1"], True),
        (["a2"], False),
    ]
    with pytest.raises(WithheldError):
        search(b"-----BEGIN PRIVATE KEY-----\nfake\n")
