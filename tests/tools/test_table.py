"""One table, saved in many ways, gives the same records or a note that says why not."""

import csv
import datetime
import gzip
import io

import duckdb
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dagrep.tools.call.call import Limits
from dagrep.tools.core.errors import ToolError

CLEAN = 'id,name,day,amount\n007,Zoë,2024-03-15,1234.5\n012,"Lee, A",2024-01-02,-7.25\n'
ROWS = [
    {"id": "007", "name": "Zoë", "day": "2024-03-15", "amount": 1234.5},
    {"id": "012", "name": "Lee, A", "day": "2024-01-02", "amount": -7.25},
]
GERMAN = "id;name;day;amount\n007;Zoë;15.03.2024;1.234,50\n012;Lee, A;02.01.2024;-7,25\n"
TABS = "id\tname\tday\tamount\n007\tZoë\t2024-03-15\t1234.5\n012\tLee, A\t2024-01-02\t-7.25\n"
JSON_ROWS = [
    '{"id": "007", "name": "Zoë", "day": "2024-03-15", "amount": 1234.5}',
    '{"id": "012", "name": "Lee, A", "day": "2024-01-02", "amount": -7.25}',
]
PAIRS = ["id: 007\nname: Zoë\nday: 2024-03-15\namount: 1234.5\n"]
PAIRS += ["id: 012\nname: Lee, A\nday: 2024-01-02\namount: -7.25\n"]


def read(folder, content, name="a.csv", **options):
    return folder.write({name: content}).run("table", path=name, **options)


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


SAVED = {
    "clean.csv": (CLEAN, ""),
    "crlf.CSV": (CLEAN.replace("\n", "\r\n"), ""),
    "cr.csv": (CLEAN.replace("\n", "\r"), ""),
    "bom.csv": (CLEAN.encode("utf-8-sig"), ""),
    "wide.csv": (TABS.encode("utf-16"), ""),
    "packed.csv.gz": (gzip.compress(CLEAN.encode(), mtime=0), ""),
    "mac.csv": (CLEAN.replace("ë", "e\u0308").replace(" ", "\u00a0"), ""),
    "german.csv": (GERMAN, ""),
    "declared.csv": ("sep=;\n" + GERMAN, ""),
    "export.xls": (TABS, ""),
    "tabs.txt": (TABS, ""),
    "pipes.csv": (TABS.replace("\t", "|"), ""),
    "spaced.csv": (CLEAN.replace(",", " ,  ").replace("Lee ,   A", "Lee, A"), ""),
    "gaps.csv": ("\n" + CLEAN.replace("\n", ",\n\n   \n,,,,\n"), ""),
    "fenced.csv": (f"```csv\n{CLEAN}```\n", ""),
    "title.csv": ("Sales, by day\n\n" + CLEAN, "above the header: 'Sales by day'"),
    "padded.csv": ("Sales,,,\nMade,2024-05-06,,\n" + CLEAN, "above the header"),
    "comments.csv": ("# made, by hand\n" + CLEAN.replace("\n012", "\n# late\n012"), "'# late'"),
    "total.csv": (CLEAN + "Total,,,1227.25\n\n", "as a total: 'Total 1227.25'"),
    "list.json": (f"[{','.join(JSON_ROWS)}]", ""),
    "lenient.json": (f'// all\n{{"data": {{"items": [{",".join(JSON_ROWS)},]}}}}', ""),
    "lines.jsonl": ("\n\n".join(JSON_ROWS), ""),
    "commas.jsonl": ("// all\n" + ",\n".join(JSON_ROWS).replace("}", ",}"), ""),
    "lines.log": ("\n".join(JSON_ROWS), ""),
    "list.yaml": ("".join("- " + p.replace("\n", "\n  ").rstrip() + "\n" for p in PAIRS), ""),
    "documents.yml": ("---\n".join(PAIRS), ""),
    "blocks.txt": ("\n".join(PAIRS), ""),
    "old.txt": ("\n".join(PAIRS).replace("\n", "\r"), ""),
    "unbroken.txt": ("".join(PAIRS), ""),
    "list.toml": (
        '[[s]]\nid="007"\nname="Zoë"\nday=2024-03-15\namount=1234.5\n'
        '[[s]]\nid="012"\nname="Lee, A"\nday=2024-01-02\namount=-7.25\n',
        "",
    ),
}


@pytest.mark.parametrize("name", SAVED)
def test_table_and_sql_read_it_however_it_was_saved(folder, name):
    content, note = SAVED[name]
    result = read(folder, content, name)
    assert (result.rows, result.complete) == (ROWS, True)
    assert note in " ".join(result.note_texts) if note else not result.note_texts
    query = f"SELECT sum(amount) s, max(month(day)) m, count(*) n FROM '{name}'"
    assert folder.run("sql", query=query).rows == [{"s": 1227.25, "m": 3, "n": 2}]


@pytest.mark.parametrize(
    ("written", "values", "note"),
    [
        ("1|-2|", [1, -2, None], ""),
        ("1,234.5|(7.25)|−3|4-", [1234.5, -7.25, -3, -4], ""),
        ("1 234,5|12,5", [1234.5, 12.5], ""),
        ("1'234.50|1,23,456", [1234.5, 123456], ""),
        ("1.5e3|2E-2", [1500, 0.02], ""),
        ("$1,200.50|-$3|4", [1200.5, -3, 4], "is in $"),
        ("1.200,50 €|3 €", [1200.5, 3], "is in €"),
        ("12%|7.5 %", [12, 7.5], "is in %"),
        ("1,234|2,500", [1234, 2500], "thousands separators: 1,234 is 1234"),
        ("1,234|2,5", [1.234, 2.5], ""),
        ("1.5|n/a|#DIV/0!", [1.5, None, None], "null for 2"),
        ("TRUE|false", [True, False], ""),
        ("1/2/2024|1/13/2024", ["2024-01-02", "2024-01-13"], ""),
        ("1/2/2024|13/1/2024", ["2024-02-01", "2024-01-13"], ""),
        ("1/2/2024|3/4/2024", ["2024-01-02", "2024-03-04"], "month first, as a guess"),
        ("01.02.24|03.04.24", ["2024-02-01", "2024-04-03"], "day first, as a guess"),
        ("2024/1/31|2024/02/01", ["2024-01-31", "2024-02-01"], ""),
        ("31 Jan 2024|March 5, 2024", ["2024-01-31", "2024-03-05"], ""),
        ("1/31/2024 1:05 PM|2/1/2024", ["2024-01-31T13:05:00", "2024-02-01T00:00:00"], ""),
        ("2024-01-31T23:00:00-02:00", ["2024-02-01T01:00:00"], "is in UTC"),
        ("2024-01-31 10:00 +0100|2024-01-31T09:00Z", ["2024-01-31T09:00:00"] * 2, "is in UTC"),
        ("007|12|13", None, ""),
        ("+4912345678|+3312345678", None, ""),
        ("12345678901234567890123|1", None, ""),
        ("1.2.3|1.2.10", None, ""),
        ("NA|NO|none", None, ""),
        ("1|2|about 3", None, "such as 'about 3', cannot be read as numbers"),
        ("$5|$6|€7", None, "stays text"),
        ("2024-01-31|2024-02-30", None, "'2024-02-30', cannot be read as dates"),
        ("13/1/2024|1/13/2024", None, "cannot be read as dates"),
    ],
)
def test_spellings(folder, written, values, note):
    cells = written.split("|")
    result = read(folder, "k\tx\n" + "".join(f"x\t{cell}\n" for cell in cells))
    assert result.column("x") == (values or cells)
    assert note in " ".join(result.note_texts) if note else not result.note_texts


def test_other_columns_and_names_settle_what_a_number_is(folder):
    result = read(folder, "qty;price;version\n1.200;3,5;3.10\n2.500;4,25;3.9\n")
    assert result.rows[0] == {"qty": 1200, "price": 3.5, "version": "3.10"}
    assert "could also be read with a decimal point" in result.note_texts[0]


def test_a_late_value_decides_for_the_whole_column(folder):
    folder.write({"a.csv": "zip,day\n" + "12345,1/2/2024\n" * 30_000 + "01234,13/2/2024\n"})
    result = folder.run("sql", query="SELECT zip, day, count(*) n FROM 'a.csv' GROUP BY ALL")
    assert {"zip": "12345", "day": "2024-02-01", "n": 30_000} in result.rows


@pytest.mark.parametrize(
    ("content", "rows", "note"),
    [
        ("a,A, ,b\n1,2,3,4\n", [{"a": 1, "A_2": 2, "column3": 3, "b": 4}], "A_2, column3"),
        (",b\n0,x\n", [{"column1": 0, "b": "x"}], "column1"),
        ("x,1\ny,2\n", [{"column1": "x", "column2": 1}, {"column1": "y", "column2": 2}], "no h"),
        ("town,2023,2024\nx,1,2\n", [{"town": "x", "2023": 1, "2024": 2}], ""),
        ("a,b,c\nx,y\nx,y\n", [{"a": "x", "b": "y", "c": None}] * 2, "line 2"),
        ("price\n1,5\n2\n", [{"price": 1.5}, {"price": 2}], ""),
        ('a,b\n"x\ny",1\n', [{"a": "x\ny", "b": 1}], ""),
        ('a,b\n"x \\"y\\"",1\n', [{"a": 'x "y"', "b": 1}], ""),
        ('a,b\n"x,1\ny,2\n', [{"a": '"x', "b": 1}, {"a": "y", "b": 2}], "do not pair up"),
        ("name\nAnn\nLee, B\n", [{"name": "Ann"}, {"name": "Lee, B"}], ""),
        ("a,b\n", [], ""),
        ("", [], "empty"),
    ],
)
def test_layouts(folder, content, rows, note):
    result = read(folder, content)
    assert result.rows == rows
    assert note in " ".join(result.note_texts) if note else not result.note_texts


def test_cells_beyond_the_header_are_kept(folder):
    result = read(folder, "a,b\nx,1\ny,2,more,still\nz,3\n")
    assert result.column("extra") == [None, "more,still", None]
    assert "line 3" in result.note_texts[0]
    assert not result.complete


@settings(max_examples=25, derandomize=True, deadline=None)
@given(
    st.lists(st.lists(st.text('ab,;"\n\t é|', max_size=6), min_size=2, max_size=2), max_size=5),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_a_csv_writer_wrote_comes_back(new_folder, rows, separator, quoting):
    rows = [[number, *row] for number, row in enumerate(rows)]
    writer = csv.writer(file := io.StringIO(), delimiter=separator, quoting=quoting)
    writer.writerows([["n", "x", "y"], *rows])
    expected = [{"n": n, "x": x.strip() or None, "y": y.strip() or None} for n, x, y in rows]
    assert read(new_folder(), file.getvalue()).rows == expected


def test_trees_become_flat(folder):
    result = read(folder, '[{"a": {"b": 1}, "t": [1, "é"], "s": 12}, {"S": ""}]', "a.json")
    assert result.rows == [
        {"a.b": 1, "t": '[1, "é"]', "s": 12},
        {"a.b": None, "t": None, "s": None},
    ]
    assert read(folder, '[["a", "b"], ["x", 1]]', "a.json").rows == [{"a": "x", "b": 1}]
    keyed = read(folder, "se: {code: SE, n: 010}\nno: {code: NO, n: 011}\n", "a.yaml")
    assert keyed.rows[1] == {"key": "no", "code": "NO", "n": "011"}


def test_a_sheet_chooses_a_list(folder):
    result = read(folder, '{"a": [{"x": 1}], "b": [{"y": 1}, {"y": 2}]}', "a.json")
    assert result.column("y") == [1, 2]
    assert "choose a sheet: 'a'" in result.note_texts[0]
    assert folder.run("table", path="a.json", sheet="a").rows == [{"x": 1}]


def test_a_broken_line_costs_only_itself(folder):
    result = read(folder, '{"a": 1}\n{"a": \n{"a": 3}\n', "a.jsonl")
    assert (result.column("a"), result.complete) == ([1, 3], False)
    assert "line 2" in result.note_texts[0]


def test_blocks_keep_their_headings_and_other_lines(folder):
    text = "# All\n\n## Ann (ID: 7, team: a)\n\n- **age**: 30 | job: x\nloose\n\nBo\n---\nage: 4\n"
    assert read(folder, text + "job: y\n  and z\n", "a.md").rows == [
        {"heading": "Ann", "ID": 7, "team": "a", "age": 30, "job": "x", "text": "loose"},
        {"heading": "Bo", "ID": None, "team": None, "age": 4, "job": "y\nand z", "text": None},
    ]


def test_workbooks(folder):
    sales = [["Sales"], [], list(ROWS[0]), ["007", "Zoë", datetime.date(2024, 3, 15), 1234.5], []]
    sales += [["012", "Lee, A ", datetime.date(2024, 1, 2), "-7.25"], ["Total", None, None, 1]]
    result = read(
        folder, workbook(Empty=[], Cover=[["Read me"]], Sales=sales, Q2=[["n"], [3.0]]), "a.xlsx"
    )
    assert result.rows == ROWS
    assert "only the sheet 'Sales'" in result.note_texts[-1]
    assert folder.run("table", path="a.xlsx", sheet="q2").rows == [{"n": 3}]
    for source in ("'a.xlsx:Q2'", "read_xlsx('a.xlsx', sheet='Q2')"):
        assert folder.run("sql", query=f"FROM {source}").rows == [{"n": 3}]
    with pytest.raises(ToolError, match="did you mean 'Sales'"):
        folder.run("table", path="a.xlsx", sheet="Sale")


def test_numbers_saved_as_text_in_a_sheet(folder):
    result = read(folder, workbook(S=[["qty", "price"], ["1.200", "3,5"], [3, 1]]), "a.xlsx")
    assert result.column("qty") == [1200, 3]
    assert "as a guess" in folder.write({"b.xlsx": workbook(S=[["n"], ["1.200"]])}).notes(
        "table", path="b.xlsx"
    )


def test_parquet(folder):
    query = "SELECT '007' id, DATE '2024-03-15' d, 1.50 n, [1] l"
    duckdb.connect().sql(query).write_parquet(str(folder.root / "a.parquet"))
    assert folder.run("table", path="a.parquet").rows == [
        {"id": "007", "d": "2024-03-15", "n": 1.5, "l": "[1]"}
    ]


def test_several_files_are_one_table(folder):
    folder.write({"d/a.csv": "n,x\n1.5,7\n", "d/b.csv": "N;x\n2,5;y\n", "d/c.json": "[{"})
    result = folder.write({"d/e.csv": ""}).run("table", path="d")
    assert result.rows == [
        {"path": "d/a.csv", "n": 1.5, "x": "7"},
        {"path": "d/b.csv", "n": 2.5, "x": "y"},
    ]
    assert "'d/c.json' cannot be read" in result.note_texts[0]
    assert not result.complete


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", '{"a": 1,\n"b"}', "not valid JSON.*line 2"),
        ("a.yaml", "a: [1", "not valid YAML"),
        ("a.yaml", "a: &a {b: *a}", "contains itself"),
        ("a.toml", "a =", "not valid TOML"),
        ("a.xlsx", b"PK\x03\x04 cut", "damaged"),
        ("a.parquet", b"PAR1 cut", "damaged"),
        ("a.txt", "Just some words.\nAnd more, of them.\n", "holds no table"),
    ],
)
def test_what_is_no_data_is_refused_with_the_cause(folder, name, content, message):
    with pytest.raises(ToolError, match=message):
        read(folder, content, name)


def test_limits(folder, data, monkeypatch):
    assert folder.run("table", path=data([], "path")).rows == []
    folder.limits = Limits(max_rows=1)
    result = read(folder, CLEAN)
    assert (result.rows, result.complete) == (ROWS[:1], False)
    folder.limits = Limits(max_unpacked_mb=1)
    with pytest.raises(ToolError, match="over its limit of 1 MB"):
        read(folder, "\n".join(JSON_ROWS * 10_000), "a.jsonl")
    with pytest.raises(ToolError, match=r"Beyond 1 MB .* DAGREP_MAX_UNPACKED_MB"):
        read(folder, CLEAN * 20_000)
