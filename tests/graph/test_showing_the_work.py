"""Sources, the spellings of citations, figures and amounts."""

import re

import pytest
from openpyxl import Workbook
from rich.console import Console

from dagrep import FilesystemAgent
from dagrep.agent.answer.citations import Checker
from dagrep.cli.display.markdown import Answer, links_to
from dagrep.tools.core.origin import Origin
from dagrep.tools.fs.sandbox import Sandbox
from support.documents import xlsx
from support.mock_openai import in_chunks
from support.plans import answer_text, node

TODOS = node("node1", "grep", pattern="TODO")
CHECKER = Checker(
    [
        *(Origin(f"{year}/notes.txt", 1, 1 + year % 2) for year in (2023, 2024)),
        Origin("2023/report.txt", 1, 3),
        Origin("2024/Annual report.txt", 1, 3),
        Origin("Contract, signed.pdf", 192, 192),
        Origin("Note 9.15\u202fAM.txt", 1, 1),
        Origin("a.md", 1, 460),
        Origin("src/_my_file.py", 1, 9),
        Origin("b.xlsx", 5, 5, table="Q1"),
        Origin("c.csv", 15, 90, holds_text=False, table="2", rows=3),
    ]
)


def sources(record):
    return [(s.path, s.first_line, s.last_line, s.rows) for s in record.sources]


@pytest.mark.parametrize(
    ("written", "cited"),
    [
        ("Annual report.txt:2", ["2024/Annual report.txt:2"]),
        ("the report.txt:2", ["2023/report.txt:2"]),
        ("`Interim report.txt:2`", ["Interim report.txt:2?"]),
        ("notes.txt:2", ["notes.txt:2?"]),
        ("2023/notes.txt:2", ["2023/notes.txt:2"]),
        ("Contract, signed.pdf:192", ["Contract, signed.pdf:192"]),
        ("Note 9.15 AM.txt:1", ["Note 9.15\u202fAM.txt:1"]),
        ("a.md:L4", ["a.md:4"]),
        ("a.md#L4-L9", ["a.md:4"]),
        ("**a.md**:4", ["a.md:4"]),
        ("a.md:456, 458 and 3 more", ["a.md:456", "a.md:458"]),
        ("a.md:456,458-459, 999", ["a.md:456", "a.md:458", "a.md:999?"]),
        ("a.md, lines 4 and 999", ["a.md:4", "a.md:999?"]),
        ("a.md:4 and 12 others", ["a.md:4"]),
        ("a.md (L999) or a.md:line 4", ["a.md:999?", "a.md:4"]),
        ("a.md:4, 900 times", ["a.md:4"]),
        ("a.md:4, 12,000 units", ["a.md:4"]),
        ("[x](a.md#L4)", ["a.md:4"]),
        ("[x](2024/Annual%20report.txt#L2)", ["2024/Annual report.txt:2"]),
        ("[x](https://a.example/a.md#L4)", []),
        ("a.md, line 4", ["a.md:4"]),
        ("`a.md` (lines 4-999)", ["a.md:4?"]),
        ("line 4 of a.md", ["a.md:4"]),
        ("on line 4 of the file", []),
        (r"src\_my_file.py:3", ["src/_my_file.py:3"]),
        (r"\_my\_file.py:3", ["src/_my_file.py:3"]),
        ("b.xlsx:Q1:5", ["b.xlsx:5"]),
        ("c.csv:2:15 and c.csv:16", ["c.csv:15", "c.csv:16?"]),
    ],
)
def test_a_citation_is_found_in_every_usual_spelling(written, cited):
    line = f"See {written}."
    found = [each for group in CHECKER.find(line, 0, prose=True) for each in group]
    spellings = [each.spelling for each in found]
    assert [f"{s.path}:{s.line}{'' if s.verified else '?'}" for s in spellings] == cited
    assert all(line.startswith(each.spelling.text, each.start) for each in found)


def test_the_terminal_links_what_the_record_spells(ask, project):
    reply = "`server.py:2, 3`, [it](src/main.py#L2), [no](app.ini#L9) and src/main.py:2-3."
    record = ask(TODOS, in_chunks(reply, 2))
    assert "[no](app.ini#L9) (unverified) and src/main.py:2-3 (unverified)." in record.answer
    shown = Answer(record.answer, links_to(record, Sandbox(project).roots))
    pieces = [piece for piece in Console(width=200).render(shown) if piece.style]
    linked = [(p.text, p.style.link.rpartition("/")[2]) for p in pieces if p.style.link]
    assert linked == [
        ("server.py:2", "server.py"),
        ("3", "server.py"),
        ("src/main.py#L2", "main.py"),
    ]


@pytest.mark.parametrize("written", ["Old server.py:2", "docs/Old server.py:2", "main.py:2"])
def test_a_file_that_was_not_read_is_not_taken_for_one_that_was(ask, project, written):
    (project / "docs").mkdir()
    for name in ("docs/Old server.py", "main.py"):
        (project / name).write_text("a\nb\n")
    assert ask(TODOS, f"See {written}.").answer == f"See {written} (unverified)."


def test_a_link_to_another_line_than_its_label_is_marked(ask):
    record = ask(TODOS, in_chunks("[src/main.py:2](src/main.py#L3), [app.ini:1](app.ini#L1)"))
    assert record.answer == (
        "[src/main.py:2](src/main.py#L3) (unverified), [app.ini:1 (unverified)](app.ini#L1)"
    )


def test_a_range_rests_only_on_those_of_its_lines_that_were_read(ask):
    record = ask(node("a", "grep", pattern="^def serve|pass"), "See src/server.py:1-4.")
    assert sources(record) == [("src/server.py", 1, 4, 2)]


def test_a_name_with_a_narrow_space_is_found_as_it_is_typed(ask, project):
    (project / "Note 9.15\u202fAM.txt").write_text("Call Ann\n")
    record = ask(node("a", "cat", path="Note 9.15 AM.txt"), "See Note 9.15 AM.txt:1.")
    assert sources(record) == [("Note 9.15\u202fAM.txt", 1, 1, 1)]
    assert [each.verified for each in record.citations] == [True]


@pytest.mark.parametrize(
    ("plan", "line", "rested_on"),
    [
        (
            TODOS + node("a", "count", input="#node1") + "ANSWER: #a.count",
            "src/main.py:2; src/server.py:2-3",
            [("src/main.py", 2, 2, 1), ("src/server.py", 2, 3, 2)],
        ),
        (
            TODOS
            + node("a", "count", input="#node1", by="path")
            + node("b", "sort", input="#a", by="count", descending=True, limit=1)
            + "ANSWER: #b.path",
            "src/server.py:2-3",
            [("src/server.py", 2, 3, 2)],
        ),
        (
            node("a", "find", name_pattern="*.py")
            + node("b", "grep", pattern="^def serve|pass", path="#a")
            + "ANSWER: #b.rows",
            "src/server.py:1, 4",
            [("src/server.py", 1, 4, 2)],
        ),
        (
            node("a", "grep", pattern="TODO", mode="files") + "ANSWER: #a.rows",
            "src/main.py; src/server.py",
            [("src/main.py", None, None, 1), ("src/server.py", None, None, 1)],
        ),
    ],
)
def test_an_answer_ends_with_the_rows_that_it_rests_on(ask, project, plan, line, rested_on):
    record = ask(plan)
    assert (record.answer.partition("\n\n")[2], sources(record)) == (f"Sources: {line}", rested_on)
    assert all(each.verified for each in record.citations)
    saved = FilesystemAgent(project).run_plan(plan)
    assert (saved.answer, sources(saved)) == (record.answer.partition("\n")[0], rested_on)


def test_the_line_of_sources_stays_short(ask, project):
    for number in range(30):
        (project / f"{number:02}.txt").write_text("x\n")
    record = ask(node("a", "cat", path="*.txt") + "ANSWER: #a.rows")
    assert record.answer.endswith("02.txt:1; 03.txt:1; and 26 others")
    assert len(record.sources) == 30


def test_the_models_answer_rests_on_what_it_cites_or_else_on_what_it_read(ask):
    assert sources(ask(TODOS, "In src/server.py:3.")) == [("src/server.py", 3, 3, 1)]
    assert len(ask(TODOS, "In two files.", cache=False).sources) == 2
    assert ask("Paris.", cache=False).sources == []


def test_the_model_may_refer_to_values(ask, project):
    (project / "a.csv").write_text("Total Loss\n1200.25\n3000\n")
    total = node("node2", "sql", query="""SELECT sum("Total Loss") "All loss" FROM 'a.csv'""")
    record = ask(total, in_chunks("It is $#node2.All loss, in #node2.rows row; #include.", 1))
    assert record.answer == answer_text(ask.events) == "It is $4,200.25, in 1 row; #include."


def test_figures_say_whether_anything_holds_them(ask):
    query = "SELECT 1234.5678 AS mean, 0.125 AS rate, 2750000 AS loss"
    reply = (
        "1. In 2031 it was 1,234.57, or 12.5%, of $2.75 million (src/main.py:2, 9).\n"
        "2. That leaves 77, as of 2024-01-05 in v1.2.3."
    )
    record = ask(TODOS + node("a", "sql", query=query), reply, question="What of 2031?")
    assert {figure.text: figure.found for figure in record.figures} == {
        "2031": True,
        "1,234.57": True,
        "12.5%": True,
        "2.75 million": True,
        "77": False,
    }


def test_amounts_get_separators_but_no_year_or_id_and_no_saved_plan(ask, project):
    (project / "a.csv").write_text("Year,customer,order_id,zip,tons\n2024,10452,99001,90210,5000\n")
    query = "SELECT Year, customer, order_id, zip, round(sum(tons), 1) t, 12345.678901 x"
    plan = node("a", "sql", query=f"{query} FROM 'a.csv' GROUP BY ALL")
    plan += "ANSWER: #a.Year #a.customer #a.order_id #a.zip #a.t #a.x\n#a"
    values = ["2024", "10452", "99001", "90210", "5,000", "12,345.678901"]
    assert re.findall(r"\d[\d,.]*", ask(plan).answer.partition("Sources")[0]) == values * 2
    assert "," not in FilesystemAgent(project).run_plan(plan).answer


def test_a_label_is_no_amount_whatever_other_word_its_name_has(ask, project):
    names = "Invoice #,Year Paid,Cost Center,# of reports"
    (project / "a.csv").write_text(f"{names}\n10452,2019,4100,12000\n")
    record = ask(node("a", "table", path="a.csv") + "ANSWER: #a")
    assert "| 10452 | 2019 | 4100 | 12,000 |" in record.answer


def test_information_leaves_an_answer_but_not_a_saved_plan(ask, project):
    (project / "a.csv").write_text("item,n\ntea,1\ncake,2\nTotal,3\n")
    plan = node("a", "sql", query="SELECT sum(n) n FROM 'a.csv'") + "ANSWER: #a.n"
    record = ask(plan)
    assert (record.usage.model_calls, "Note" in record.answer) == (1, False)
    [note] = record.nodes[0].notes
    assert FilesystemAgent(project).run_plan(plan).answer == f"3\n\nNote: {note}"


@pytest.mark.parametrize("answer", ["#a.rows", "#b.count"])
def test_in_a_saved_plan_a_count_of_zero_is_an_answer(project, answer):
    plan = node("a", "grep", pattern="absent") + node("b", "count", input="#a")
    record = FilesystemAgent(project).run_plan(f"{plan}ANSWER: {answer} found")
    assert (record.answer, record.filled, record.warnings) == ("0 found", True, [])


def test_a_direct_answer_is_checked_against_the_first_look(ask, project):
    reply = "ANSWER: It has 2 TODOs of 31 (src/server.py:2-3, app.ini:3)."
    record = ask(in_chunks(reply), question="What does serve() do?")
    assert (record.route, sources(record)) == ("direct", [("src/server.py", 2, 3, 2)])
    assert record.answer == "It has 2 TODOs of 31 (src/server.py:2-3, app.ini:3 (unverified))."
    assert [figure.found for figure in record.figures][-1] is False


def test_a_join_rests_on_the_rows_that_met(ask, project):
    (project / "a.csv").write_text("id,city\n1,Paris\n2,Rome\n3,Oslo\n")
    (project / "b c.csv").write_text("id,who\n3,Cy\n1,Ann\n2,Bo\n")
    query = "SELECT who FROM 'a.csv' JOIN 'b c.csv' USING (id) WHERE city = 'Rome'"
    record = ask(node("a", "sql", query=query) + "ANSWER: #a.who")
    assert record.answer == "Bo\n\nSources: a.csv:3; b c.csv:4"


# Lines 1 and 2 are the cover. Lines 3 to 7 are rows 3, 5, 6, 8 and 9.
FEES = {
    "Cover": [["Fees"], ["by client"]],
    "Q1": [[], [], ["Fees"], [], ["who", "fee"], ["Ann", 10], [], ["Bo", 25], ["Cy", 47]],
}


@pytest.mark.parametrize(
    ("tool", "arguments", "place"),
    [
        ("sql", {"query": "SELECT who FROM 'fees.xlsx' WHERE fee = 25"}, "6 (sheet Q1, row 8)"),
        ("sql", {"query": "SELECT sum(fee) FROM 'fees.xlsx'"}, "5-7 (sheet Q1, rows 6, 8-9)"),
        ("table", {"path": "fees.xlsx:Q1!A5:B6"}, "5 (sheet Q1, row 6)"),
        ("cat", {"path": "fees.xlsx", "start": 7}, "7 (sheet Q1, row 9)"),
        (
            "grep",
            {"pattern": "client|Bo$|Cy", "path": "fees.xlsx"},
            "2, 7 (sheet Cover, row 2; sheet Q1, row 9)",
        ),
        ("outline", {"path": "fees.xlsx", "name": "sheet Q1"}, "3-7 (sheet Q1, rows 3, 5-6, 8-9)"),
        ("search", {"path": "fees.xlsx", "query": "client"}, "1-2 (sheet Cover, rows 1-2)"),
    ],
)
def test_sources_in_a_workbook_have_its_sheets_and_rows(ask, project, tool, arguments, place):
    (project / "fees.xlsx").write_bytes(xlsx(FEES))
    record = ask(node("a", tool, **arguments) + "ANSWER:\n#a", first_look_tokens=0)
    assert record.answer.endswith(f"Sources: fees.xlsx:{place}")
    assert place.endswith(f"({record.sources[0].sheet_rows})")


def test_a_citation_of_a_workbook_is_given_its_sheet_and_row(ask, project):
    (project / "fees.xlsx").write_bytes(xlsx(FEES))
    plan = node("a", "sql", query="SELECT sum(fee) FROM 'fees.xlsx'")
    reply = "See fees.xlsx:6, `fees.xlsx:5, 7` or fees.xlsx:1."
    record = ask(plan, in_chunks(reply, 2), first_look_tokens=0)
    assert record.answer == (
        "See fees.xlsx:6 (sheet Q1, row 8), `fees.xlsx:5, 7` (sheet Q1, rows 6, 9) "
        "or fees.xlsx:1 (unverified)."
    )


@pytest.mark.parametrize("size", [1, 7, 500])
def test_the_row_that_a_model_gives_is_replaced_by_the_true_one(ask, project, size):
    (project / "fees.xlsx").write_bytes(xlsx(FEES))
    said = "Bo, fees.xlsx:6 (sheet Q1 (2), row 6) and fees.xlsx:7 (sheet of fees) too."
    plan = node("a", "cat", path="fees.xlsx")
    record = ask(plan, in_chunks(said, size), first_look_tokens=0)
    assert record.answer == (
        "Bo, fees.xlsx:6 (sheet Q1, row 8) and fees.xlsx:7 (sheet Q1, row 9) (sheet of fees) too."
    )


def test_a_count_by_file_names_no_row_that_a_sheet_lacks(ask, project):
    (project / "fees.xlsx").write_bytes(xlsx(FEES))
    plan = node("a", "grep", pattern="client|Bo", path="fees.xlsx")
    plan += node("b", "count", input="#a", by="path") + "ANSWER:\n#b"
    record = ask(plan, first_look_tokens=0)
    assert record.answer.endswith("Sources: fees.xlsx:2-6 (sheet Cover, row 2; sheet Q1, row 8)")


@pytest.mark.parametrize(("value", "code"), [("\u200b", "General"), (5, '0"\nkg"')])
def test_an_odd_cell_moves_no_row_of_the_next_sheet(ask, project, value, code):
    book = Workbook()
    book.active["A1"], book.active["A2"] = "Fees", value
    book.active["A2"].number_format = code
    sheet = book.create_sheet("Q1")
    sheet["A3"], sheet["A4"], sheet["A5"] = "Ann", "Bo", "Cy"
    book.save(project / "fees.xlsx")
    record = ask(node("a", "grep", pattern="^Bo$") + "ANSWER:\n#a", first_look_tokens=0)
    assert record.sources[0].sheet_rows == "sheet Q1, row 4"


def test_the_first_look_knows_the_rows_of_a_workbook(ask, project):
    (project / "fees.xlsx").write_bytes(xlsx(FEES))
    record = ask("Bo pays 25, by fees.xlsx:6.", question="What is Bo's fee in fees.xlsx?")
    assert record.answer == "Bo pays 25, by fees.xlsx:6 (sheet Q1, row 8)."


def test_a_row_of_a_workbook_that_a_query_read_is_verified(ask, project):
    book = Workbook()
    for row in [["who", "fee"], *([f"client {n}", n] for n in range(5))]:
        book.active.append(row)
    book.save(project / "fees.xlsx")
    plan = node("a", "sql", query="SELECT who FROM 'fees.xlsx' WHERE fee = 3")
    record = ask(plan, "See fees.xlsx:5, not fees.xlsx:4.", first_look_tokens=0)
    assert [(each.line, each.verified) for each in record.citations] == [(5, True), (4, False)]


@pytest.mark.parametrize(
    ("query", "printed"),
    [
        ("SELECT n v, name FROM 'a.csv' ORDER BY n DESC LIMIT 1", "5"),
        ("SELECT sum(try_cast(size AS int)) v FROM 'a.csv'", "7"),
        ("SELECT max(day) v FROM 'a.csv'", "2024-03-04\n\nNote: a.csv: Column 'day'"),
    ],
)
def test_a_doubt_goes_to_the_model_but_is_a_note_in_a_saved_plan(
    ask, project, mock, query, printed
):
    rows = "01/02/2024,5,7,a\n03/04/2024,5,big,b\n01/01/2024,1,small,c\n"
    (project / "a.csv").write_text(f"day,n,size,name\n{rows}")
    plan = node("a", "sql", query=query) + "ANSWER: #a.v"
    assert ask(plan, "I looked.").answer == "I looked."
    assert "\ndoubt: " in mock.told()
    saved = FilesystemAgent(project).run_plan(plan)
    assert (saved.answer.partition(" was read")[0], len(saved.nodes[0].notes)) == (printed, 1)
