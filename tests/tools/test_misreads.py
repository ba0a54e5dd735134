"""Files that are easy to misread in silence give their clean twin's result, or a note."""

import io
import json
import unicodedata

import openpyxl
import pytest

from dagrep.tools.formats.recoding import CHUNK_BYTES
from dagrep.tools.look.first_look import first_look
from support.documents import pdf, xlsx


def table(folder, content, name="a.csv"):
    return folder.write({name: content}).run("table", path=name)


def sheet(rows, merged=(), formats=None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    for cell, code in (formats or {}).items():
        book.active[cell].number_format = code
    book.save(file := io.BytesIO())
    return file.getvalue()


def wide(text):
    return text.encode("utf-16-le")


@pytest.mark.parametrize("saved", [b"", b"<v/>", b"<v>0</v>"])
def test_formulas_without_a_value(folder, saved):
    rows = [[], [None, "q", "t"], [None, 2, b"<f>B3*2</f>" + saved], [None, 3, 6]]
    result = table(folder, xlsx({"S": rows}, stale=True), "a.xlsx")
    assert (result.rows, result.complete) == ([{"q": 2, "t": None}, {"q": 3, "t": 6}], False)
    assert "no saved value, such as '=B3*2'" in result.note_texts[0]
    other = folder.run("sql", query="SELECT sum(q) s FROM 'a.xlsx'")
    assert (other.rows, other.note_texts, other.complete) == ([{"s": 5}], [], True)
    found = folder.run("grep", pattern="B3")
    assert (found.column("text"), found.complete) == (["2\t=B3*2"], False)


@pytest.mark.parametrize(("stale", "other"), [(False, 0), (True, 4)])
def test_a_calculated_zero_is_a_zero(folder, stale, other):
    rows = [["q", "t"], [1, b"<f>A2</f><v>0</v>"], [2, b"<f>A3</f><v>%d</v>" % other]]
    result = table(folder, xlsx({"S": rows}, stale=stale), "a.xlsx")
    assert (result.column("t"), result.note_texts) == ([0, other], [])


def test_errors_and_leading_zeros_in_a_sheet(folder):
    rows = [["zip", "t"], [1234, "#DIV/0!"], [98765, 1.234], [12345678, 3]]
    data = sheet(rows, formats={"A2": "00000", "A3": "00000", "A4": r"00000\-0000"})
    result = table(folder, data, "a.xlsx")
    assert result.column("zip") == ["01234", "98765", "01234-5678"]
    assert result.column("t") == [None, 1.234, 3]
    assert "errors, such as '#DIV/0!'" in result.note_texts[-1]
    assert folder.texts("grep", pattern="DIV") == ["01234\t#DIV/0!"]


def test_a_merged_label_repeats_and_a_merged_figure_counts_once(folder):
    rows = [["year", "region", "item", "fee"], [2024, "N", "a", 5], [None, None, "b"]]
    result = table(folder, sheet(rows, ["A2:A3", "B2:B3", "D2:D3"]), "a.xlsx")
    assert result.rows[1] == {"year": 2024, "region": "N", "item": "b", "fee": None}
    assert ["merged" in note for note in result.note_texts] == [True]


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx"])
@pytest.mark.parametrize(
    ("ending", "total", "note"),
    [
        ("Total,EUR,30", 30, "left out as a total"),
        ("Total (2 items),,30", 30, "left out as a total"),
        (",Net total:,30", 30, "left out as a total"),
        ("Total,,30\nSource: ERP", 30, "below it: 'Source: ERP'"),
        ("Total,,31\n\nMade:,today", 30, "below it"),
        ("Subtotal,,30\nc,EUR,1\nTotal,EUR,31", 31, "totals of other rows: 'Subtotal 30'"),
        ("Subtotal,,29\nc,EUR,1", 60, "'Subtotal 29' were kept"),
        ("Total,EUR,7", 37, "were kept"),
        ("Total Recall,EUR,7", 37, ""),
    ],
)
def test_totals(folder, name, ending, total, note):
    text = f"item,cur,amt\na,EUR,10\nb,EUR,20\n{ending}\n"
    rows = [[cell or None for cell in line.split(",")] for line in text.splitlines()]
    result = table(folder, text if name == "a.csv" else sheet(rows), name)
    assert sum(result.column("amt")) == total
    assert note in " ".join(result.note_texts) if note else not result.note_texts


def test_a_total_that_is_a_formula_costs_no_value(folder):
    result = table(folder, sheet([["k", "n"], ["a", 1], ["Total", "=SUM(B2:B2)"]]), "a.xlsx")
    assert (result.rows, result.complete) == ([{"k": "a", "n": 1}], True)


@pytest.mark.parametrize(
    ("name", "cells", "values", "note"),
    [
        ("day", "3/15/61 4/20/05", ["1961-03-15", "2005-04-20"], "'3/15/61' was put in 1961"),
        ("day", "15-Mar-45", ["2045-03-15"], "two-digit years"),
        ("born", "3/15/24", ["2024-03-15"], "two-digit years"),
        ("day", "3/15/24", ["2024-03-15"], ""),
        ("n", "1.234 12.500 987", [1.234, 12.5, 987], "could also be read with a decimal comma"),
        ("n", "1.234 0.500 987", [1.234, 0.5, 987], ""),
    ],
)
def test_a_doubtful_guess_is_noted(folder, name, cells, values, note):
    result = table(folder, f"k\t{name}\n" + "".join(f"x\t{cell}\n" for cell in cells.split()))
    assert result.column(name) == values
    assert note in " ".join(result.note_texts) if note else not result.note_texts


def test_a_stray_nul_in_a_table(folder):
    assert table(folder, "a,b\nx,1\0\n").rows == [{"a": "x", "b": 1}]


@pytest.mark.parametrize("before", [1, 3, 2_000, CHUNK_BYTES // 8 - 1, CHUNK_BYTES // 8])
def test_a_log_that_changes_its_encoding_gets_a_note(folder, either_search, before):
    start, last = "all ok\r\n" * before, "ERROR needle é\r\n"
    logs = {
        "a": start.encode() + wide(last),
        "b": start.encode("utf-8-sig") + last.encode("utf-16"),
        "c": start.encode("utf-16") + last.encode(),
        "d": wide(start) + last.encode("cp1252"),
    }
    for name, data in logs.items():
        result = folder.write({name: data}).run("grep", pattern="needle", path=f"{name}*")
        assert any("may be misread" in text for text in result.note_texts), name


def test_a_word_split_at_a_line_end_is_found_in_either_spelling(folder):
    pages = ["the termi-\nnation of a well-\nknown set-\nup", "a co-op, or co-\nop"]
    assert folder.write({"a.pdf": pdf(pages)}).texts("cat", path="a.pdf") == [
        "the termination of a well-known setup",
        "[Split at a line end, so perhaps: termi-nation, wellknown, set-up]",
        "a co-op, or co-op",
    ]


@pytest.mark.parametrize("form", [True, False])
def test_form_fields_and_comments(folder, form):
    fields = ["/Widget/FT/Tx/T(name)/V(Ada)", "/Widget/FT/Tx/T(empty)", "/Text/Contents(Check)"]
    folder.write({"a.pdf": pdf(["Form"], annotations=fields, form=form)})
    assert folder.texts("cat", path="a.pdf") == ["Form", "name: Ada", "Check"]


def test_rich_text(folder, either_search):
    text = r"{\rtf1\ansi{\fonttbl{\f0 Arial;}}M\'fcller nee{\b dle}\par a\cell b|c\cell\row}"
    folder.write({"a.rtf": text, "b.doc": text})
    assert folder.paths("grep", pattern="Müller needle") == ["a.rtf", "b.doc"]
    assert folder.texts("cat", path="a.rtf") == ["Müller needle", "a\tb|c"]


def test_a_notebooks_html_output(folder):
    html = ["<style>td {}</style><table><tr>\n<td>a &amp; b</td>\n", "<td>7</td></tr></table>"]
    forms = {"text/html": html, "text/plain": ["<IPython.core.display.HTML object>"]}
    cells = [{"source": "show()", "outputs": [{"data": forms}]}]
    folder.write({"a.ipynb": json.dumps({"cells": cells})})
    assert folder.texts("cat", path="a.ipynb") == ["show()", "a & b\t7"]


@pytest.mark.parametrize(
    ("name", "value", "is_shown"),
    [
        ("number", "4111111111111111", False),
        ("memo", "paid by 4111 1111 1111 1111", False),
        ("to", "DE89 3704 0044 0532 0130 00", False),
        ("id", "123-45-6789", False),
        ("account_no", "12-34", False),
        ("routing", "069683510", False),
        ("Account", "12345678", False),
        ("account_id", "acct-0001", True),
        ("at", "2024-03-15T10:00:00", True),
    ],
)
def test_the_first_look_shows_no_card_or_account_number(folder, name, value, is_shown):
    call = folder.write({"a.csv": f"n,{name}\n1,{value}\n"}).call()
    (found,) = first_look(call, "What is in a.csv?", 600)
    assert name in found.text
    assert (value in found.text, "[masked]" in found.text) == (is_shown, not is_shown)


@pytest.mark.parametrize("op", ["=", "in", "contains", "matches", ">="])
def test_rows_compare_accents_composed_or_not(folder, data, op):
    names = [unicodedata.normalize(form, "café") for form in ("NFC", "NFD")]
    rows = data([{"name": name} for name in [*names, "cafe"]])
    for name in names:
        result = folder.run("filter", input=rows, field="name", op=op, value=name)
        assert result.column("name") == names
    assert folder.run("count", input=rows, by="name").column("count") == [2, 1]


@pytest.mark.parametrize("item", ["x", '"x"'])
def test_short_rows_far_apart_keep_their_place(folder, item):
    regular = f"1,{item},2\n" * 20_000
    folder.write({"a.csv": f"a,b,c\n{regular}3,y\n\n{regular}4"})
    query = "SELECT count(*) n, sum(a) a, count(b) b, count(c) c FROM 'a.csv'"
    result = folder.run("sql", query=query)
    assert result.rows == [{"n": 40_002, "a": 40_007, "b": 40_001, "c": 40_000}]
    assert result.note_texts == ["a.csv: Missing cells are null: line 20,002 ('3,y') and 1 more."]
