"""PDF, Word, PowerPoint, Excel and notebooks."""

import gzip
import os
import threading

import pytest

from dagrep.tools.call.call import Limits
from dagrep.tools.process import cached
from support.documents import docx, notebook, pdf, pptx, xlsx

OLD_OFFICE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(600)
LINE = "café costs 7 €"
SAMPLES = {
    "a.pdf": (pdf(["Intro", f"Prices\n{LINE}"]), "page 2"),
    "b.DOCX": (docx(["Intro", "# Prices", LINE]), "Prices"),
    "c.pptx": (pptx(["Intro", f"Prices\n{LINE}", ""]), "slide 2"),
    "d.xlsx": (xlsx({"A": [["Intro"]], "Q 2": [["Prices"], [], [LINE]]}), "sheet Q 2"),
    "e.ipynb": (notebook(["Intro", ("Prices", f"\x1b[31m{LINE}\x1b[0m\n")]), "cell 2 output"),
    "f.pdf.gz": (gzip.compress(pdf(["Intro", f"Prices\n{LINE}"])), "page 2"),
}
UNREADABLE = {
    "scan.pdf": (pdf([None, None]), "page 1, page 2: scanned"),
    "locked.pdf": (pdf(["needle"], encrypted=True), "encrypted"),
    "cut.pdf": (pdf(["needle"])[:60], "damaged"),
    "locked.docx": (OLD_OFFICE, "encrypted"),
    "locked.xlsx": (OLD_OFFICE + "EncryptedPackage".encode("utf-16-le"), "encrypted"),
    "cut.docx": (docx(["needle"])[:300], "damaged"),
    "broken.docx": (docx([b"<w:p>"]), "damaged"),
    "scan.docx": (docx([b"<w:p><a:blip/></w:p>"]), "only pictures"),
    "cut.pptx": (pptx(["needle"])[:300], "damaged"),
    "cut.xlsx": (xlsx({"A": [["needle"]]})[:300], "damaged"),
    "cut.xls": (OLD_OFFICE, "damaged"),
    "old.doc": (OLD_OFFICE, "damaged"),
    "old.ppt": (OLD_OFFICE, "damaged"),
    "cut.odt": (b"PK\3\4\0", "damaged"),
    "cut.epub": (b"PK\3\4\0", "damaged"),
    "cut.msg": (OLD_OFFICE, "damaged"),
    "a.pages": (b"PK\3\4\0", "a kind of document that is not read"),
}


@pytest.fixture
def samples(folder):
    return folder.write({name: data for name, (data, _) in SAMPLES.items()})


def test_grep_says_which_page_slide_or_sheet(samples, either_search):
    result = samples.run("grep", pattern="^café costs")
    assert result.rows == [
        {"path": name, "line": 3, "text": LINE, "section": section}
        for name, (_, section) in SAMPLES.items()
    ]
    assert (result.note_texts, result.complete) == ([], True)
    assert samples.paths("grep", pattern="^Prices$", mode="files") == list(SAMPLES)
    assert samples.paths("grep", pattern="nbformat|endobj", mode="files") == []


def test_the_other_tools_read_them_too(samples):
    sections = [section for _, section in SAMPLES.values()]
    assert samples.texts("cat", path=".") == ["Intro", "Prices", LINE] * len(SAMPLES)
    assert samples.run("wc", path=".").column("lines") == [3] * len(SAMPLES)
    assert set(samples.paths("search", query="costs")) == set(SAMPLES)
    samples.write({"_.txt": "plain\n"})
    assert samples.run("tail", path=".", lines=1).column("section") == [None, *sections]


@pytest.mark.parametrize("name", UNREADABLE)
def test_an_unreadable_document_gets_a_note_and_stops_nothing(folder, either_search, name):
    data, cause = UNREADABLE[name]
    result = folder.write({name: data, "z.txt": "needle\n"}).run("grep", pattern="needle")
    assert (result.column("path"), result.complete) == (["z.txt"], False)
    assert result.note_texts[0].startswith(f"Could not be read: {name} ({cause}")


def test_a_partly_scanned_pdf_gives_its_other_pages(folder):
    result = folder.write({"a.pdf": pdf(["one", None, "", "four"])}).run("cat", path="a.pdf")
    assert (result.column("section"), result.complete) == (["page 1", "page 4"], False)
    assert "only in part: a.pdf (page 2: scanned" in result.note_texts[0]


def test_word_tables_changes_and_footnotes(folder):
    tracked = (
        b"<w:p><w:pPr><w:tabs><w:tab/></w:tabs></w:pPr><w:del><w:r><w:delText>old</w:delText>"
        b"</w:r></w:del><w:ins><w:r><w:t>new</w:t><w:br/><w:t>\xef\xac\x81le</w:t></w:r></w:ins></w:p>"
    )
    folder.write({"a.docx": docx([[["id", "name"], [7, "a & b"]], tracked], footnote="Source")})
    result = folder.run("cat", path="a.docx")
    assert result.column("text") == ["id\tname", "7\ta & b", "new", "file", "Source"]
    assert result.rows[-1]["section"] == "footnotes"


def test_speakers_notes_and_cells(folder):
    folder.write({"a.pptx": pptx(["Title"], notes={1: "Say this"})})
    folder.write({"b.xlsx": xlsx({"S": [["007", 12, None, 0.1 + 0.2, "two\nlines"]]})})
    assert folder.texts("cat", path=".") == ["Title", "Say this", "007\t12\t\t0.3\ttwo lines"]


def test_text_under_a_documents_name_is_text(folder, either_search):
    names = ["export.xls", "merged.ipynb", "pointer.pdf"]
    folder.write(dict.fromkeys(names, "<<<<<<< needle\n") | {"~$lock.docx": bytes(162)})
    result = folder.run("grep", pattern="needle")
    assert (result.column("path"), result.complete) == (names, True)


@pytest.mark.parametrize("name", ["a.docx", "a.xlsx", "a.pdf"])
def test_a_document_has_a_size_limit(folder, name):
    folder.limits = Limits(max_unpacked_mb=1)
    much = "x" * 1_100_000
    data = {
        "a.docx": docx([much]),
        "a.xlsx": xlsx({"S": [[much]]}),
        "a.pdf": b"%PDF-" + bytes(2**20),
    }
    result = folder.write({name: data[name]}).run("cat", path=name)
    assert (result.rows, result.complete) == ([], False)
    assert "DAGREP_MAX_UNPACKED_MB" in result.note_texts[0]


def test_a_stop_ends_the_parser_and_keeps_the_pages_so_far(folder, monkeypatch):
    call, isolated = folder.write({"a.pdf": pdf(["text"] * 5_000)}).call(), cached.isolated

    def stopping(*arguments, **options):
        for piece in isolated(*arguments, **options):
            yield piece
            call.stop()

    monkeypatch.setattr(cached, "isolated", stopping)
    monkeypatch.setattr("dagrep.tools.call.call.GRACE_SECONDS", 30)
    result = folder.run("grep", call, pattern="text")
    assert 0 < len(result.rows) < 5_000
    assert "a.pdf (time ran out)" in result.note_texts[0]


@pytest.mark.parametrize(
    ("tool", "written"), [("grep", {"pattern": "text"}), ("cat", {"path": "."})]
)
def test_documents_are_parsed_side_by_side(folder, monkeypatch, tool, written):
    together, isolated = threading.Barrier(2, timeout=10), cached.isolated

    def meeting(*arguments, **options):
        together.wait()
        return isolated(*arguments, **options)

    monkeypatch.setattr(cached, "isolated", meeting)
    monkeypatch.setattr("dagrep.tools.formats.text._CONVERSIONS_AT_ONCE", 2)
    folder.write(dict.fromkeys(["a.pdf", "b.pdf"], pdf(["text"])))
    assert folder.paths(tool, **written) == ["a.pdf", "b.pdf"]


@pytest.mark.skipif(not os.path.isdir("/proc/self/fd"), reason="needs Linux")
def test_no_copy_stays_open(samples):
    def open_files():
        links = (os.path.realpath(f"/proc/self/fd/{name}") for name in os.listdir("/proc/self/fd"))
        return {link for link in links if "(deleted)" in link or str(samples.root) in link}

    before = open_files()
    samples.limits = Limits(max_rows=1)
    for mode in ("lines", "files"):
        assert not samples.run("grep", pattern="Intro", mode=mode).complete
    assert open_files() <= before
