"""Tables as agencies and colleagues send them: among titles, notes, totals and other tables."""

import csv
import datetime
import io
import random
import sqlite3
import zipfile
from contextlib import closing

import openpyxl
import pytest
import xlwt

from dagrep.tools.core.errors import ToolError
from dagrep.tools.core.origin import origin_of
from dagrep.tools.formats import delimited
from dagrep.tools.formats.records import DataFile, tables_of
from dagrep.tools.tables.describe import describe
from support.documents import docx

REPORT = """Reports by amount,,
,,
Number of reports,"2,600",
Reports with a loss,987,38% of all
Total loss,"$12,537 ",
,,
Up to $900,,
Amount,# of Reports,
$1 - $300,624,
$301 - $600,97,
$601 - $900,42,
,,
Up to $300,,
Amount ,# of Reports,
$1 - $100,243,
$101 - $300,381,
,,
"Amounts are as consumers gave them.",,
"Source: A book, 2024",,
"""


UNNAMED = ["column1", "column2"]


def book(change=lambda sheet: None, **sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    change(workbook.worksheets[0])
    workbook.save(file := io.BytesIO())
    return file.getvalue()


def as_csv(rows, separator=","):
    csv.writer(file := io.StringIO(), delimiter=separator).writerows(rows)
    return file.getvalue().encode()


def found_in(data, reader=".delimited:table"):
    """Each table's names and rows."""
    file = DataFile("a", reader, "delimited" in reader, 0, 1 << 30, lists_all=True)
    tables = tables_of(file, data)
    texts = lambda row, width: [str(c or "") for c in [*row, *[""] * width][:width]]  # noqa: E731
    return [(t.names, [texts(row, len(t.names)) for row in t.rows()]) for t in tables]


def values(result):
    return [tuple(row.values()) for row in result.rows]


def codes(result, level=None):
    return [note.code for note in result.notes if level in (None, note.level)]


def test_a_summary_and_two_tables(folder):
    folder.write({"a.csv": REPORT})
    listed = folder.run("outline", path="a.csv").rows
    assert [(r["name"], r["kind"], r["line"], r["end_line"], r["rows"]) for r in listed] == [
        ("1", "table", 3, 5, 3),
        ("2", "table", 8, 11, 3),
        ("3", "table", 14, 16, 2),
    ]
    assert (listed[2]["parent"], listed[2]["columns"]) == ("Up to $300", "Amount, # of Reports")
    largest = folder.run("table", path="a.csv")
    assert (largest.column("# of Reports"), codes(largest, "doubt")) == (
        [624, 97, 42],
        ["other_tables"],
    )
    for text in ("Reports by amount", "38% of all", "as consumers gave", "Source: A book"):
        assert text in " ".join(largest.note_texts)
    for asked in ({"path": "a.csv:3"}, {"path": "a.csv", "sheet": 3}, {"path": "a.csv:A14:B16"}):
        chosen = folder.run("table", **asked)
        assert (chosen.column("# of Reports"), codes(chosen, "doubt")) == ([243, 381], [])
    every = folder.run("sql", query="SELECT sheet, count(*) FROM 'a.csv:*' GROUP BY 1 ORDER BY 1")
    assert values(every) == [("Up to $300", 2), ("Up to $900", 3)]
    with pytest.raises(ToolError, match="unknown table '4'"):
        folder.run("table", path="a.csv:4")


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        ("T,\n,\nYear,n\n2023,1\n2024,2\n,\nSource: x,", "Year|n", 2),
        ("Year,n\n2023,1\n2024,2\nSource: x, y", "Year|n", 2),
        ("k,n\na,1\nb,2\n* Figures are provisional", "k|n", 2),
        ("Year,n\n2023,1\n2024,M\nMean,1\nMax,1 2023\nMin,1 2023", "Year|n", 2),
        ("k,n\na,10\nb,30\nAverage,20", "k|n", 2),
        ("k,n\nTotal,30\na,10\nb,20", "k|n", 2),
        ("k,n\na,10\nb,20\nc,5\n,35", "k|n", 3),
        ("k,n\na,1\nb,2\nk,n\nc,3\n\nk,n\nd,4", "k|n", 4),
        ("# by a, b\n#\nk,n\na,1\n# late, sorry\nb,2", "k|n", 2),
        ("# made today\n#k,n\na,1\nb,2", "#k|n", 2),
        (
            "Site,,,,\n,North,,South,\nDay,Tag,n,Tag,n\nx,<,1,,2",
            "Day|North Tag|North n|South Tag|South n",
            1,
        ),
        ("Who,,What,\nid,name,day,n\n1,a,b,2", "Who id|Who name|What day|What n", 1),
        ("k,Sales,\n,2023,2024\na,1,2\nb,3,4", "k|Sales 2023|Sales 2024", 2),
        (",A,,,\n,x,,y,\nk,m,f,m,f\na,1,2,3,4", "k|A x m|A x f|A y m|A y f", 1),
        ("k,weight,height\n,kg,cm\na,1,2\nb,3,4", "k|weight (kg)|height (cm)", 2),
        ("k,weight,height\nunit,[kg],[cm]\na,1,2", "k|weight (kg)|height (cm)", 1),
        (",kg,cm\nk,weight,height\na,1,2\nb,3,4", "k|weight (kg)|height (cm)", 2),
        ("unit,kg,cm\nk,weight,height\na,1,2\nb,3,4", "k|weight (kg)|height (cm)", 2),
        ("Account:,12\nPeriod:,May\n\nday,what,n\n1,a,2\n2,b,3", "day|what|n", 2),
        ("T,,,\nk,a,b,c\nx,1,2,3\ny,1,2,3\nz,1,2,3\nSome,,,\n,more,words,", "k|a|b|c", 3),
        ("k,a,b\n(1),(2),(3)\nx,10,20\ny,30,40", "k|a|b", 2),
        ("k,a,b\n1,2,3\nx,10,20\ny,30,40", "k|a|b", 2),
        ("id,name\n--,----\n1,a\n2,b", "id|name", 2),
        ("k,31.12.2022,31.12.2023\nx,10,20\ny,30,40\n______", "k|31.12.2022|31.12.2023", 2),
        (
            "ID,B1_E,B1_M\nArea,Estimate of all,Margin of error\nx,1,2\ny,3,4",
            "ID Area|B1_E Estimate of all|B1_M Margin of error",
            2,
        ),
        ("k,1800,1850,1900\na,5,6,9\nb,7,1,2", "k|1800|1850|1900", 2),
        ("k,2019.0,2020.0,2021.0\na,2001,6,9\nb,7,1,2", "k|2019.0|2020.0|2021.0", 2),
        ("age,0,5,10,15\na,5,6,9,1\nb,7,1,2,8", "age|0|5|10|15", 2),
        ("k,2021,2022,2023\n,Dollars,,\na,1,2,3\nb,4,5,7", "k|2021|2022|2023", 2),
        ("k,Pay,\n,number,conf %\na,1,2\nb,3,4", "k|Pay (number)|Pay (conf %)", 2),
        ("k,a,b\nx,1,2\ny,3,4\nColumn Total,-,-", "k|a|b", 2),
        ("k,n\n2024-01,10\n2024-02,14\n2024 total,24", "k|n", 2),
        (
            "Title,Prices\nCDID,D7\nPreUnit,\nUnit,%\nRelease date,17-01-2024\nImportant notes,\n"
            "2022,9.1\n2023,7.3",
            "period|Prices (%)",
            2,
        ),
        (
            ",Jobs,Rate\nUnit,000,Percent\nSeries Start,Feb-1978,Feb-1978\nNo. Obs,2,2\n"
            "Series ID,A1L,A2K\nFeb-1978,6008.1,6.6\nMar-1978,6015.3,6.5",
            "period|Jobs (000)|Rate (Percent)",
            2,
        ),
        (
            "F1 RATES\nTitle,Cash,Bills\nFrequency,Daily,Daily\n\n\nSource,Bank,Bank\n"
            "Series ID,C1,B1\n04-Jan-2011,4.75,4.9\n05-Jan-2011,4.75,4.8",
            "period|Cash|Bills",
            2,
        ),
        ("As of May, and of June\n,a,b,c\nx,,2,3\ny,4,,7", "column1|a|b|c", 2),
        (
            "Export,today\nBank,B\nOwner,Al\nFrom,1.2.2025\nBalance,66,EUR\nOrder,down\n\n"
            "day,who,what,why,kind,n\n2025-02-01,a,b,c,d,1\n2025-02-02,e,f,g,h,2",
            "day|who|what|why|kind|n",
            2,
        ),
        ("k,a,b\n,-,-\nx,1,2\ny,3,4", "k|a|b", 2),
        (
            "People, by area\n\nk;a;b;c\nx;1,000;1,100;7\ny;2,000;2,100;8\n\nFootnotes:\n"
            + "1;Final, as of May.\n" * 6,
            "k|a|b|c",
            2,
        ),
        # These only look like it.
        ("Title,Rain\nUnit,mm\n\nDate,Value\n2024-01-01,1\n2024-01-02,2", "Date|Value", 2),
        ("year,n\n2021,10\n2022,14\n2023,19\n2024 total,22", "year|n", 4),
        ("year,n\nBefore,10\n2022,14\n2023,19", "year|n", 3),
        ("page,n\nIndex,1\nNotes,\nab,2", "page|n", 3),
        ("k,a,b\n1,2,3\n4,5,6", "k|a|b", 2),
        ("k,Q1,Q2\nbob,absent,sick\nal,30,1\njo,31,2", "k|Q1|Q2", 3),
        ("code,n\n101,50\n102,30\nAll other,15", "code|n", 3),
        ("k,n\nAnn,10\nMax,30", "k|n", 2),
        ("k,n\nbob,pending\nal,30\njo,31", "k|n", 3),
        ("k,a,b\nx,1,2\n\ny,,\n\nz,3,\nw,,", "k|a|b", 4),
        ("colour,name\n#fff,white\n#000,\n#f00,red", "colour|name", 3),
        ("sex,year,n\nM,2020,1\nF,2020,2\nTotal,2020,3\nM,2021,4", "sex|year|n", 4),
        ("k,a,,b,c\nx,1,,2,3\ny,4,,5,6", "k|a|column3|b|c", 2),
    ],
)
def test_what_is_header_and_what_is_a_row(text, names, rows):
    [(found, body)] = [each for each in found_in(text.encode()) if each[0][:2] != UNNAMED]
    assert ("|".join(found), len(body)) == (names, rows)


@pytest.mark.parametrize(
    ("rows", "doubts"),
    [
        ("Canada,600\na,100\nb,200\nc,300", ["subtotals"]),
        ("a,100\nb,200\nc,300\nEnsemble,600", ["subtotals"]),
        ("Total (1),6\na,2\nb,4", ["subtotals"]),
        ("a,1\nb,2\nTotal costs,3\nc,7\nd,9", ["subtotals"]),
        ("a,35.5\nb,-99.9\nc,-3", ["placeholder"]),
        ("Chad,17\nWorld,7950\nZambia,20", ["subtotals"]),
        ("Goods,500\nof which: food,120\nServices,310", ["subtotals"]),
        ("a,17\nAll Causes,900\nb,20\nc,31", ["subtotals"]),
        ("a,11\nb,23\nc,31\nLand,152\nd,42\ne,45", ["subtotals"]),
        ("Land,153\na,11\nb,23\nc,31\nd,42\ne,45", ["subtotals"]),
        ("North,61234\na,20111\nb,30100\nc,11023\nd,4120", ["subtotals"]),
        ("2022,9\n2023,7\n2023 Q1,2\n2023 Q2,3", ["subtotals"]),
        ("Opening balance,900\nrent,-500\npay,70", ["subtotals"]),
        (
            "Union,9000\nLand,281\n" + "\n".join(f"k{n},{10 * n + 1}" for n in range(7)) + "\nz,64",
            ["subtotals"],
        ),
        ("Fruit,\na,1\nb,2\nNuts,\nc,5", ["lone_cells"]),
        ("a,1\nNUTS,\nb,2\nc,5", ["lone_cells"]),
        ("a,1\nb,\nc,2\nd,\ne,5", []),
        ("2022 total,10\n2023 total,20\n2024 total,30", []),
        ("a,17\nAll Saints,19\nWorld Cup,20\nc,31", []),
        ("a,1\nb,2\nc,3\nd,6", []),
        ("Total Oil,70\na,100\nb,200\nc,300", []),
        ("a,-80\nb,-99\nc,3", []),
    ],
)
def test_a_row_that_would_spoil_a_sum_is_kept_and_doubted(folder, rows, doubts):
    folder.write({"a.csv": f"k,n\n{rows}\n"})
    result = folder.run("sql", query="SELECT count(*), sum(n) FROM 'a.csv'")
    assert (values(result)[0][0], codes(result, "doubt")) == (rows.count("\n") + 1, doubts)
    picked = folder.run("sql", query="SELECT sum(n) FROM 'a.csv' WHERE k = 'a' AND n > 0")
    assert not codes(picked, "doubt")


@pytest.mark.parametrize("size", [300, 2_500])
@pytest.mark.parametrize("place", ["first", "last", "named", "none"])
def test_a_total_in_a_long_table(size, place):
    chance = random.Random(size)
    rows = [[n, f"town {n}", chance.randint(100, 90_000)] for n in range(size)]
    whole = [0, "World" if place == "named" else "Canada", sum(row[2] for row in rows)]
    if place != "none":
        rows.insert({"first": 0, "last": size, "named": size - 250}[place], whole)
    file = DataFile("a", ".delimited:table", True, 0, 1 << 30)
    [table] = tables_of(file, as_csv([["id", "area", "n"], *rows]))
    assert (table.count, table.label_columns) == (len(rows), ["area"] * (place != "none"))


def test_ordinary_figures_seldom_pass_for_totals():
    chance, doubted = random.Random(0), 0
    file = DataFile("a", ".delimited:table", True, 0, 1 << 30)
    for _ in range(200):
        most, size = 10 ** chance.randint(1, 6), chance.randint(4, 60)
        rows = [[f"k{n}", chance.randint(1, most), chance.randint(1, most)] for n in range(size)]
        doubted += bool(tables_of(file, as_csv([["k", "a", "b"], *rows]))[0].notes)
    assert doubted <= 2


@pytest.mark.parametrize("row", ["Canada,600", "World,9", "North total,9"])
def test_a_total_in_one_of_many_files(folder, row):
    files = {f"{n:03}.csv": "k,n\na,100\nb,200\nc,300\n" for n in range(102)}
    folder.write(files | {"077.csv": f"k,n\n{row}\na,100\nb,200\nc,300\n"})
    result = folder.run("sql", query="SELECT sum(n) FROM '*.csv'")
    assert (codes(result, "doubt"), result.note_texts[0][:7]) == (["subtotals"], "077.csv")


def test_totals_of_two_columns_need_a_filter_on_each(folder):
    folder.write({"a.csv": "sex,age,n\nm,young,1\nm,All ages,1\nf,old,2\nBoth sexes,old,2\n"})
    for where, doubts in (("sex = 'm'", ["subtotals"]), ("sex = 'm' AND age = 'young'", [])):
        result = folder.run("sql", query=f"SELECT sum(n) FROM 'a.csv' WHERE {where}")
        assert codes(result, "doubt") == doubts


@pytest.mark.parametrize(
    ("name", "notes"),
    [
        ("a.txt", '"---"\n"Dataset: Deaths"\n' + '"Rates, if small, are"\n"flagged"\n' * 120),
        ("a.tsv", "\nSymbol legend:\n..\tnot known\n\nFootnotes:\n" + "1\tAs of July.\n" * 9),
    ],
    ids=["under a rule", "numbered"],
)
def test_notes_that_are_longer_than_their_table(folder, name, notes):
    text = '"Notes"\t"Year"\tRate\n\t"2018"\t4.5\n\t"2019"\tUnreliable\n' + notes
    result = folder.write({name: text}).run("table", path=name)
    assert values(result) == [(None, 2018, 4.5), (None, 2019, None)]
    assert codes(result) == ["footer", "missing_values"]


@pytest.mark.parametrize(
    ("name", "cells", "read"),
    [
        ("rate", "5.6 p|7.1|: c|-2.0 bp|3.5(P)", [5.6, 7.1, None, -2, 3.5]),
        ("2021", "56 e|71 e", [56, 71]),
        ("house", "12|12 b|14", ["12", "12 b", "14"]),
        ("wait", "1.5 d|3 d", ["1.5 d", "3 d"]),
    ],
)
def test_flags_leave_a_column_numbers(folder, name, cells, read):
    text = f"k,{name}\n" + "".join(f"a,{cell}\n" for cell in cells.split("|"))
    result = folder.write({"a.csv": text}).run("table", path="a.csv")
    assert (result.column(name), "footnote_marks" in codes(result)) == (read, read[0] in (5.6, 56))


def test_grouping_by_labels_that_are_written_once_is_a_doubt(folder):
    folder.write({"a.csv": "region,shop,n\nNorth,a,1\n,b,2\nSouth,c,4\n,d,9\n"})
    grouped = folder.run("sql", query="SELECT region, sum(n) FROM 'a.csv' GROUP BY region")
    assert codes(grouped, "doubt") == ["omitted_labels"]
    assert not codes(folder.run("sql", query="SELECT sum(n) FROM 'a.csv'"), "doubt")


def test_a_word_table_with_groups_a_footnote_and_a_total(folder):
    rows = [["k", "2024", ""], ["", "fee", "size"], ["a", "$1,200", "7"], ["b", "$340¹", "10³"]]
    folder.write({"a.docx": docx(["Fees", [*rows, ["Total", "$1,540", ""]]])})
    result = folder.run("sql", query="""SELECT "2024 fee", size FROM 'a.docx'""")
    assert values(result) == [(1200, "7"), (340, "10³")]


def test_a_flag_is_no_scale(folder):
    query = "SELECT number('6.2 b'), number('5.6 ep'), number('$2 b'), number('3B'), number('4 bn')"
    assert values(folder.run("sql", query=query)) == [(6.2, 5.6, 2e9, 3e9, 4e9)]


def test_numbers_beyond_a_float(folder):
    folder.write({"a.csv": "k,n\na,12345678901234567.89\nb,0.01\n"})
    assert codes(folder.run("sql", query="SELECT sum(n) FROM 'a.csv'"), "doubt") == ["rounded"]
    exact = folder.run("sql", query="SELECT sum(n)::VARCHAR FROM 'a.csv'")
    assert (values(exact), exact.note_texts) == ([("12345678901234567.90",)], [])
    folder.write({"b.csv": f"k,n\na,{2**127 + 1}\n"})
    for item, code in (("n::UHUGEINT", "rounded"), ("number(n)", "cast_loss")):
        assert codes(folder.run("sql", query=f"SELECT {item} FROM 'b.csv'"), "doubt") == [code]
    assert folder.run("table", path="b.csv").column("n") == [str(2**127 + 1)]
    endless = folder.run("sql", query="SELECT 1e400::DOUBLE a, -1e400 < 0 b")
    assert values(endless) == [(None, True)]


WORDS = ["ash", "birch", "cedar", "elm", "fir", "gum", "hazel", "ivy", "larch", "maple", "oak"]
NAMES = ["area", "count", "depth", "fees", "grants", "height", "items", "loans", "miles", "price"]


def generated(chance):
    names = [chance.choice(["kind", "tree", "site"]), *chance.sample(NAMES, chance.randint(1, 4))]
    forms = [chance.choice(["{}", "{:,}", "{}.5", "${}", "{}%"]) for _ in names[1:]]
    labels = chance.sample(WORDS, chance.randint(2, 8))
    rows = [[word, *(form.format(chance.randint(1, 1800)) for form in forms)] for word in labels]
    return names, rows


@pytest.mark.parametrize("seed", range(4))
def test_tables_come_back_from_among_titles_notes_and_neighbours(seed):
    chance = random.Random(seed)
    for turn in range(100):
        tables = [
            *{
                str(t[0]): t for t in (generated(chance) for _ in range(chance.randint(1, 3)))
            }.values()
        ]
        rows = chance.choice(
            [[], [["Annual report"], []], [["# made by a tool"]], [["Report"], ["Draft"]]]
        )
        if len(tables) == 2 and chance.random() < 0.5:
            left, right = ([names, *body] for names, body in tables)
            width, gap = len(left[0]), [""] * chance.randint(1, 2)
            for at in range(max(len(left), len(right))):
                rows.append([*(left[at:] or [[""] * width])[0], *gap, *(right[at:] or [[]])[0]])
        else:
            for number, (names, body) in enumerate(tables):
                rows += [[]] * chance.randint(bool(number), 2)
                rows += chance.choice([[], [[f"Table {number}"]], [[f"Part {number}"], []]])
                rows += [names, *body]
                rows += chance.choice([[], [["Total", *body[0][1:]]], [["* Some are estimates."]]])
        rows += chance.choice(
            [[], [[], ["Source: a survey, 2024"]], [["Note: rounded"], ["† See the annex."]]]
        )
        if turn % 25 == 0:
            found = found_in(book(S=rows), ".workbook:table")
        else:
            width = max(map(len, rows)) * chance.randint(0, 1)
            found = found_in(
                as_csv([[*r, *[""] * (width - len(r))] for r in rows], chance.choice(",;\t"))
            )
        assert sorted(found) == sorted(tables), as_csv(rows).decode()


@pytest.mark.parametrize("seed", range(2))
def test_a_clean_file_keeps_every_row_however_sparse(seed):
    chance = random.Random(seed)
    for _ in range(100):
        names, body = generated(chance)
        body[1:] = [[r[0], *(c if chance.random() < 0.6 else "" for c in r[1:])] for r in body[1:]]
        rows = [line for row in body for line in [[]] * chance.choice([0, 0, 1, 2]) + [row]]
        assert found_in(as_csv([names, *rows])) == [(names, body)], as_csv([names, *rows]).decode()


def test_a_long_file_is_searched_for_its_odd_rows(folder, monkeypatch):
    rows = "".join(f'"a\n{n}",1\n' if n == 700 else f"a{n},1\n" for n in range(2_500))
    text = f"k,n\n{rows}# late\n{rows}k,n\n{rows}\nOthers\nname,age,town\n" + "bo,3,x\n" * 300
    query = "SELECT count(*), max(_line) FROM 'a.csv'"
    assert values(folder.write({"a.csv": text}).run("sql", query=query)) == [(7_500, 7_506)]
    searched = found_in(text.encode())
    monkeypatch.setattr(delimited, "_FEW_ROWS", 100_000)
    assert searched == found_in(text.encode())


def test_a_guess_can_be_overruled(folder):
    folder.write({"a.csv": "Title,,\nk,a,b\nkey,one,two\nx,1,2\ny,3,4\nTotal,4,6\n"})
    assert folder.run("table", path="a.csv", header=2).columns == ("k key", "a one", "b two")
    assert folder.run("table", path="a.csv", header=0).column("column1")[0] == "k"
    assert values(folder.run("table", path="a.csv", range="B3:C")) == [(1, 2), (3, 4), (4, 6)]
    query = "SELECT sum(column2) FROM read_csv('a.csv', range='4:5', header=0)"
    assert values(folder.run("sql", query=query)) == [(4,)]
    with pytest.raises(ToolError, match="is no range"):
        folder.run("table", path="a.csv", range="all")


def test_a_name_may_be_called_without_its_group_or_unit(folder):
    folder.write({"a.csv": "k,weight,height\n,kg,cm\na,1,2\nb,3,4"})
    query = """SELECT sum(weight), sum("height (cm)") FROM 'a.csv'"""
    assert values(folder.run("sql", query=query)) == [(4, 6)]


def test_marks_and_markers_leave_a_column_numbers(folder):
    text = 'k,a,b,c\nw,"*8,097,880",M,"64,897"\nx,"9,000",2.5,"1,000"\ny,7[1],(X),1\nz,..,M,M\n'
    result = folder.write({"a.csv": text}).run(
        "sql", query="SELECT max(a), max(b), max(c) FROM a.csv"
    )
    assert values(result) == [(8_097_880, 2.5, 64_897)]
    assert (codes(result), codes(result, "doubt")) == (["missing_values", "footnote_marks"], [])
    assert "Likewise 'b', 'c'" in result.note_texts[0]


def test_one_date_settles_the_order_for_the_file(folder):
    folder.write({"a.csv": "a,b\n1/2/2024,13/2/2024\n", "b.csv": "a,n\n1/2/2024,1\n"})
    settled = folder.run("table", path="a.csv")
    assert (settled.column("a"), settled.notes) == (["2024-02-01"], [])
    assert codes(folder.run("table", path="b.csv"), "doubt") == ["notation_guessed"]
    assert folder.run("sql", query="SELECT n FROM 'b.csv'").notes == []


def test_doubts_come_first_among_too_many_notes(folder):
    names = [f"c{n}" for n in range(14)]
    text = "\n".join(",".join([cell] * 14) for cell in ("1", "2", "about 3"))
    result = folder.write({"a.csv": f"{','.join(names)}\n{text}"}).run(
        "sql", query="SELECT * FROM 'a.csv' ORDER BY c13"
    )
    assert (len(result.notes), codes(result, "doubt")) == (13, ["stays_text"])
    assert "'c13'" in result.note_texts[0]


def test_two_tables_and_two_header_rows_in_sheets(folder):
    two = [
        ["region", "sales"],
        ["n", 100],
        ["s", 200],
        ["w", 50],
        [],
        [],
        ["who", "age"],
        ["kim", 41],
        ["lee", 29],
    ]
    years = [
        ["shop", "2023", None, "2024"],
        [None, "units", "revenue", "units", "revenue"],
        ["a", 1, 10, 2, 20],
    ]
    merged = book(lambda s: [s.merge_cells(c) for c in ("A1:A2", "B1:C1", "D1:E1")], S=years)
    folder.write({"a.xlsx": book(Q1=two), "b.xlsx": merged})
    result = folder.run("sql", query="SELECT count(*), sum(sales) FROM 'a.xlsx'")
    assert (values(result), codes(result, "doubt")) == ([(3, 350)], ["other_tables"])
    names = [
        row["name"] for row in folder.run("outline", path="a.xlsx").rows if row["kind"] == "table"
    ]
    assert names == ["Q1", "Q1!A7:B9"]
    assert folder.run("table", path="a.xlsx:Q1!A7:B9").column("age") == [41, 29]
    assert values(folder.run("sql", query="""SELECT shop, "2024 revenue" FROM 'b.xlsx'""")) == [
        ("a", 20)
    ]


def test_all_visible_sheets(folder):
    sheets = {name: [["k", "n"], ["a", n]] for name, n in (("Old", 9), ("Jan", 1), ("Feb", 2))}
    folder.write({"a.xlsx": book(lambda s: setattr(s, "sheet_state", "hidden"), **sheets)})
    first = folder.run("table", path="a.xlsx")
    assert (first.column("n"), codes(first, "doubt")) == ([1], ["other_tables"])
    every = folder.run("sql", query="FROM 'a.xlsx:*'")
    assert values(every) == [("Jan", "a", 1), ("Feb", "a", 2)]
    assert "'Old' (hidden)" in every.note_texts[0]
    assert codes(folder.run("table", path="a.xlsx:1")) == ["hidden"]
    assert values(folder.run("table", path="a.xlsx", range="B2:B2", header=0)) == [(1,)]
    lines = {row["line"]: row for row in folder.run("cat", path="a.xlsx").rows}
    assert lines[1]["section"] == "sheet Old (hidden)"
    assert [lines[origin_of(row).first_line]["text"] for row in every.rows] == ["a\t1", "a\t2"]


FEES = [("a", 100, '"$"#,##0.00', 0.125), ("b", 20000, "[$¥-411]#,##0", 0.04)]


def fees_xlsx():
    def dress(sheet):
        for row, (_, _, code, _) in enumerate(FEES, 2):
            sheet.cell(row, 2).number_format, sheet.cell(row, 3).number_format = code, "0.0%"
        sheet.row_dimensions[3].hidden = sheet.column_dimensions["C"].hidden = True

    return book(dress, S=[["k", "fee", "rate"], *([k, fee, rate] for k, fee, _, rate in FEES)])


def fees_xls():
    sheet = (workbook := xlwt.Workbook()).add_sheet("S")
    for x, name in enumerate(["k", "fee", "rate"]):
        sheet.write(0, x, name)
    for y, (k, fee, code, rate) in enumerate(FEES, 1):
        for x, (value, form) in enumerate([(k, "General"), (fee, code), (rate, "0.0%")]):
            sheet.write(y, x, value, xlwt.easyxf(num_format_str=form))
    sheet.row(2).hidden = sheet.col(2).hidden = True
    workbook.save(file := io.BytesIO())
    return file.getvalue()


def fees_ods():
    def row(cells, more=""):
        cell = '<table:table-cell office:value-type="{}" {}><text:p>{}</text:p></table:table-cell>'
        written = (cell.format(k, f'office:value="{v}"' * bool(v), t) for k, v, t in cells)
        return f"<table:table-row {more}>{''.join(written)}</table:table-row>"

    hidden = 'table:visibility="collapse"'
    spaces = (
        f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"'
        for n in ("office", "table", "text")
    )
    content = (
        f"<office:document-content {' '.join(spaces)}><office:body><office:spreadsheet>"
        '<table:table table:name="S"><table:table-column table:number-columns-repeated="2"/>'
        f"<table:table-column {hidden}/>"
        + row([("string", 0, name) for name in ("k", "fee", "rate")])
        + row([("string", 0, "a"), ("currency", 100, "$100.00"), ("percentage", 0.125, "12.5%")])
        + row(
            [("string", 0, "b"), ("currency", 20000, "¥20,000"), ("percentage", 0.04, "4.0%")],
            hidden,
        )
        + "</table:table></office:spreadsheet></office:body></office:document-content>"
    )
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", content)
    return file.getvalue()


@pytest.mark.parametrize("saved", [fees_xlsx, fees_xls, fees_ods])
def test_a_sheet_as_it_is_shown(folder, saved):
    name = saved.__name__.replace("_", ".")
    assert folder.write({name: saved()}).texts("cat", path=name) == [
        "k\tfee\trate [hidden column]",
        "a\t$100.00\t12.5%",
        "b\t¥20,000\t4.0%\t[hidden row]",
    ]
    assert len(folder.run("grep", pattern=r"12\.5").rows) == 1
    total = folder.run("sql", query=f"SELECT sum(fee) FROM '{name}'")
    assert (values(total), codes(total)) == ([(20_100,)], ["hidden", "mixed_units"])
    assert codes(total, "doubt") == ["mixed_units"]
    query = f"""SELECT "fee unit", fee, rate FROM '{name}'"""
    apart = folder.run("sql", query=query)
    assert (values(apart), codes(apart, "doubt")) == ([("$", 100, 0.125), ("¥", 20_000, 0.04)], [])
    assert "shown as percent" in apart.note_texts[-1]


def test_durations_and_rounded_figures(folder):
    def dress(sheet):
        sheet["B2"].number_format, sheet["B3"].number_format = "0%", '0.0,"k"'

    hours = [datetime.timedelta(hours=26, minutes=30), datetime.timedelta(hours=9)]
    folder.write({"a.xlsx": book(dress, S=[["t", "n"], [hours[0], 0.125], [hours[1], 1_500]])})
    assert folder.texts("cat", path="a.xlsx")[1:] == [
        "26:30:00\t13% (0.125)",
        "9:00:00\t1.5k (1500)",
    ]
    assert values(folder.run("sql", query="SELECT sum(t), max(t) FROM 'a.xlsx'")) == [
        ("35:30:00", "26:30:00")
    ]


@pytest.mark.parametrize("mode", ["wal", "delete"])
def test_a_database_that_is_in_use(folder, mode):
    with closing(sqlite3.connect(folder.root / "crm.db")) as other:
        other.executescript(
            f"PRAGMA journal_mode = {mode}; PRAGMA cache_size = 1;"
            "CREATE TABLE matters(client, fee); CREATE TABLE notes(text);"
            "CREATE VIEW dear AS SELECT client FROM matters WHERE fee > 1;"
            "INSERT INTO matters VALUES ('Acme', 2), ('Bolt', 1)"
        )
        other.executemany("INSERT INTO matters VALUES (?, 0)", [("never committed" * 99,)] * 99)
        before = {file.name: file.stat().st_mtime_ns for file in folder.root.iterdir()}
        assert values(folder.run("sql", query="FROM 'crm.db:matters'")) == [
            ("Acme", 2),
            ("Bolt", 1),
        ]
        assert values(folder.run("table", path="crm.db", sheet="dear")) == [("Acme",)]
        whole = folder.run("table", path=".")
        assert (len(whole.rows), codes(whole)) == (2, ["other_tables"])
        assert folder.run("outline", path="crm.db").column("name") == ["dear", "matters", "notes"]
        assert before == {file.name: file.stat().st_mtime_ns for file in folder.root.iterdir()}


@pytest.mark.parametrize(
    ("name", "text", "line"),
    [
        ("a.xml", '<x xmlns="u">\n<r name="a"><v>1.10</v></r>\n<r name="b">\n<v>2</v></r></x>', 3),
        ("uv.lock", 'version = 1\n\n[[package]]\nname = "a"\n\n[[package]]\nname = "b"\n', 6),
        ("composer.lock", '{\n"packages": [{"name": "a"},\n{"name": "b", "x": "}"}]}', 3),
        ("a.yaml", "- name: a\n  v: 1\n- name: b\n", 3),
        ("a.txt", "name: a\nv: 1\n\nname: b\nv: 2\n", 4),
        ("a.jsonl", '{"name": "a"}\n\n{"name": "b"}\n', 3),
        ("a.html", "<h1>T</h1><table><tr><th>name<th>v\n<tr><td>a<td>1\n<tr><td>b<td>2</table>", 3),
    ],
)
def test_other_sources_and_their_lines(folder, name, text, line):
    result = folder.write({name: text}).run("sql", query=f"SELECT name, _line FROM '{name}'")
    assert (result.column("name"), result.rows[1]["_line"]) == (["a", "b"], line)


def test_a_title_among_the_header_rows_of_a_page(folder):
    page = "<table><tr><th colspan=2>Fees<tr><th>k<th>n<tr><td>a<td>1<tr><td>b<td>2</table>"
    result = folder.write({"a.html": page}).run("table", path="a.html")
    assert result.rows == [{"k": "a", "n": 1}, {"k": "b", "n": 2}]


def test_a_lock_file_that_maps_names_to_packages(folder):
    text = '{"packages": {"": {"name": "x"}, "a": {"version": "1.10", "needs": {"b": "*"}}}}'
    result = folder.write({"package-lock.json": text}).run("table", path="package-lock.json")
    assert result.rows[1] == {"key": "a", "name": None, "version": "1.10", "needs": '{"b": "*"}'}


def test_a_description(folder):
    main, summary, _ = describe(folder.write({"a.csv": REPORT}).call(), "a.csv")
    assert (main.name, main.count, main.types) == ("2", 3, ["text", "integer"])
    assert (main.rows[0], main.lines, summary.name) == (["$1 - $300", 624], [9, 10, 11], "1")
    assert len(main.values["Amount"]) == 3
