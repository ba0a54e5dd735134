"""A PDF's lines in reading order, its phrases, and its tables."""

import random
import re
import unicodedata

import pytest

from dagrep.tools.formats.layout import Layout
from dagrep.tools.formats.parts import Lines
from support.documents import pdf

STATEMENT = [
    ["Date", "Details", "Paid out", "Paid in"],
    ["3 May", "Transfer A", "120.00", ""],
    ["9 May", "Transfer B", "", "450.00"],
    ["12 May", "Transfer C", "30.00", ""],
]
LEFT = ["The supplier may end this upon a change", "of control, and must then give notice of it"]
LEFT += ["to the buyer within a week, who may then", "ask for all of the goods that are on their"]
RIGHT = ["way to be sent back at no cost, unless the", "parties have agreed on something else in"]
RIGHT += ["writing before the day on which the notice", "was given to the buyer or to an agent."]


def placed(rows, top=100, lefts=(50, 150, 300, 400), pitch=14):
    """A line end in a cell starts its next line."""
    cells, y = [], top
    for row in rows:
        for x, cell in zip(lefts, row, strict=False):
            cells += [(x, y + 11 * n, text) for n, text in enumerate(cell.splitlines())]
        y += pitch + 11 * max(cell.count("\n") for cell in row)
    return cells


def read(folder, *pages):
    return folder.write({"a.pdf": pdf(pages)}).texts("cat", path="a.pdf")


@pytest.mark.parametrize(
    "drawn",
    [list, sorted, lambda cells: random.Random(1).sample(cells, len(cells))],
    ids=["by row", "by column", "at random"],
)
def test_rows_stay_together_with_their_blank_cells(folder, drawn):
    assert read(folder, drawn(placed(STATEMENT))) == ["\t".join(r).rstrip() for r in STATEMENT]
    result = folder.run("table", path="a.pdf")
    assert (result.column("Paid in"), result.note_texts) == ([None, 450, None], [])
    assert folder.run("grep", pattern="Transfer B 450").column("line") == [3]


@pytest.mark.parametrize("drawn", [list, sorted], ids=["by row", "by column"])
def test_columns_of_prose_stay_apart(folder, drawn):
    page = drawn(placed(list(zip(LEFT, RIGHT, strict=True)), lefts=(50, 320), pitch=12))
    assert read(folder, page) == LEFT + RIGHT
    assert folder.run("grep", pattern="change of control|their way").column("line") == [1, 4]
    assert folder.run("grep", pattern="change way").rows == []


def test_a_phrase_passes_over_the_head_and_foot_of_a_page(folder):
    def page(number, lines):
        body = placed([[line] for line in lines], pitch=12)
        return [(50, 40, "Supply Agreement"), *body, (300, 750, f"Page {number}")]

    read(folder, page(1, LEFT), page(2, RIGHT))
    hits = folder.run("grep", pattern="on their way to")
    assert (hits.column("text"), hits.column("section")) == ([LEFT[-1]], ["page 1"])


def test_a_phrase_stops_at_the_end_of_a_paragraph(folder):
    read(folder, [(50, 100, "A heading"), (50, 140, "Its text goes"), (50, 152, "On here")])
    assert folder.run("grep", pattern="heading Its|goes On").column("line") == [2]


def test_a_phrase_passes_over_the_line_numbers_of_a_pleading(folder):
    lines = (LEFT + RIGHT) * 3
    read(folder, placed([[str(n), line] for n, line in enumerate(lines, 1)], pitch=24))
    assert folder.run("grep", pattern="change of control").column("line") == [1, 9, 17]


def test_a_small_table_inside_prose(folder):
    page = placed([[line] for line in LEFT], pitch=12) + placed(STATEMENT, top=160)
    page += placed([[line] for line in RIGHT], top=230, pitch=12)
    assert read(folder, page)[3:6] == [
        LEFT[-1],
        "\t".join(STATEMENT[0]),
        "3 May\tTransfer A\t120.00",
    ]
    assert len(folder.run("table", path="a.pdf").rows) == 3


@pytest.mark.parametrize("header", [[], STATEMENT[:1]], ids=["bare", "repeated header"])
def test_a_table_goes_on_over_pages(folder, header):
    more = [["1 June", "Refund", "", "7.00"], ["2 June", "Refund", "", "8.00"]]
    pages = [placed(STATEMENT), placed(header + more), placed(header + more[:1])]
    read(folder, *([*page, (300, 750, str(n))] for n, page in enumerate(pages, 1)))
    result = folder.run("sql", query="""SELECT count(*) n, sum("Paid in") s FROM 'a.pdf'""")
    assert (result.rows, result.note_texts) == ([{"n": 6, "s": 472}], [])


def test_the_lines_of_a_cell_are_one_row(folder):
    rows = [
        ["Clause", "Event", "Days"],
        ["Exit", "a change of\ncontrol", "60"],
        ["Fee", "delay", "7"],
    ]
    assert read(folder, placed(rows))[1] == "Exit\ta change of control\t60"
    assert folder.run("table", path="a.pdf").column("Days") == [60, 7]


def test_a_row_that_a_page_cuts_or_that_starts_above_its_numbers(folder):
    header, rest = STATEMENT[:1], [["", "and its fee"]]
    second = placed(header + rest + STATEMENT[1:], pitch=20)
    second += [(150, 209, "Paid into"), *placed([["2 June", "Savings", "", "7.00"]], top=220)]
    read(folder, placed(STATEMENT, pitch=20), second)
    result = folder.run("table", path="a.pdf")
    details = result.column("Details")
    assert (len(details), details[2], details[-1]) == (
        7,
        "Transfer C and its fee",
        "Paid into Savings",
    )
    assert result.note_texts == []


def test_rows_that_may_have_merged_are_a_doubt(folder):
    read(folder, placed([*STATEMENT[:3], ["", "Card Fee"], STATEMENT[3]], pitch=12))
    notes = folder.run("table", path="a.pdf").notes
    assert [(note.code, note.level) for note in notes] == [("merged_rows", "doubt")]


def test_a_table_with_a_scanned_page_is_not_complete(folder):
    result = folder.write({"a.pdf": pdf([placed(STATEMENT), None])}).run("table", path="a.pdf")
    assert (len(result.rows), result.complete) == (3, False)


def test_a_raised_digit_is_not_part_of_the_number(folder):
    assert read(folder, [(50, 100, "up to 10"), (86.2, 96, "5", 7)]) == ["up to 10⁵"]


@pytest.mark.parametrize("seed", range(4))
def test_no_word_is_lost_or_repeated_however_the_page_is_laid_out(seed):
    chance, layout = random.Random(seed), Layout()
    for _ in range(150):
        words = []
        for _ in range(chance.randint(0, 5)):
            left, top, size = chance.uniform(0, 400), chance.uniform(0, 700), chance.choice([7, 10])
            width, pitch = chance.choice([25, 45, 90]), chance.choice([6, 12, 30])
            block = [
                (x, x + 22, top + row * pitch, size)
                for row in range(chance.randint(1, 12))
                for column in range(chance.randint(1, 7))
                if chance.random() < 0.9 and (x := left + column * width)
            ]
            words += sorted(block) if chance.random() < 0.3 else block
        named = [(chance.choice(["word", "Word", ""]) + str(n), *w) for n, w in enumerate(words)]
        layout.add(lines := Lines(), named, 0, 792)
        digits = re.findall(r"\d", unicodedata.normalize("NFKC", " ".join(lines.lines)))
        assert sorted(digits) == sorted("".join(map(str, range(len(words)))))
