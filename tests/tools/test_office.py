"""Word and PowerPoint give what the page shows."""

import pytest

from support.documents import docx, pptx


def tag(name, content="", **attributes):
    prefix = "w:" if name.startswith("w:") else ""
    listed = "".join(f' {prefix}{key}="{value}"' for key, value in attributes.items())
    return f"<{name}{listed}>{content}</{name}>"


def settings(**values):
    return "".join(tag(f"w:{name}", val=value) for name, value in values.items())


def run(text, **look):
    return tag("w:r", tag("w:rPr", settings(**look)) + tag("w:t", text))


def paragraph(*runs, properties=""):
    return tag("w:p", tag("w:pPr", properties) + "".join(runs)).encode()


def item(text, depth=0, list=1):
    return paragraph(run(text), properties=tag("w:numPr", settings(ilvl=depth, numId=list)))


def scheme(*levels):
    """Each level is its format, its text and further settings. Lists 1 and 2 use it."""
    written = "".join(
        tag("w:lvl", settings(start=1, numFmt=format, lvlText=text, **dict(more)), ilvl=depth)
        for depth, (format, text, *more) in enumerate(levels)
    )
    lists = "".join(tag("w:num", settings(abstractNumId=7), numId=id) for id in (1, 2))
    return tag("w:abstractNum", written, abstractNumId=7) + lists


def read(folder, data, name="a.docx"):
    return folder.write({name: data}).texts("cat", path=name)


def test_a_clause_is_found_by_its_automatic_number(folder):
    numbering = scheme(("decimal", "%1"), ("decimal", "%1.%2"), ("lowerRoman", "(%3)"))
    depths = [0, 1, 0, 1, 1, 2, 2, 1, 2]
    folder.write({"a.docx": docx([item("x", depth) for depth in depths], numbering=numbering)})
    numbers = ["1", "1.1", "2", "2.1", "2.2", "(i)", "(ii)", "2.3", "(i)"]
    assert folder.texts("cat", path=".") == [f"{number} x" for number in numbers]
    assert folder.run("grep", pattern=r"2\.2").column("line") == [5]


def test_numbers_that_come_from_styles(folder):
    numbering = scheme(
        ("upperRoman", "Article %1"),
        ("decimalZero", "Section %1.%2", ("isLgl", 1), ("pStyle", "Section")),
    )
    listed = tag("w:pPr", tag("w:numPr", settings(numId=1)))
    styles = tag("w:style", settings(name="heading 2") + listed, styleId="Article")
    styles += tag("w:style", settings(name="Section", basedOn="Article"), styleId="Section")
    styles += tag("w:style", settings(name="Own", basedOn="Section"), styleId="Own")
    blocks = [
        paragraph(run(name), properties=settings(pStyle=name))
        for name in ("Article", "Article", "Section", "Own")
    ]
    off = settings(pStyle="Own") + tag("w:numPr", settings(numId=0))
    blocks.append(paragraph(run("plain"), properties=off))
    folder.write({"a.docx": docx(blocks, styles=styles, numbering=numbering)})
    result = folder.run("cat", path="a.docx")
    assert result.column("text")[1:] == [
        "Article II Article",
        "Section 2.01 Section",
        "Section 2.02 Own",
        "plain",
    ]
    assert result.rows[-1]["section"] == "Article II Article"


def test_lists_go_on_restart_and_skip_what_was_deleted(folder):
    restart = tag("w:lvlOverride", settings(startOverride=1), ilvl=0)
    numbering = scheme(("lowerLetter", "%1)"), ("bullet", "o"))
    numbering += tag("w:num", settings(abstractNumId=7) + restart, numId=3)
    gone = tag("w:numPr", settings(numId=1)) + tag("w:rPr", tag("w:del"))
    blocks = [item("x"), item("y", 1), paragraph(properties=gone), item("x", list=2)]
    blocks += [item("x", list=3), item(""), item("x", list=3)]
    found = read(folder, docx(blocks, numbering=numbering))
    assert found == ["a) x", "y", "b) x", "a) x", "c) x"]


UP, DOWN = {"vertAlign": "superscript"}, {"vertAlign": "subscript"}
FRACTION = "<m:f><m:num><m:t>a+1</m:t></m:num><m:den><m:t>2</m:t></m:den></m:f>"
POWER = "<m:sSup><m:e><m:t>x</m:t></m:e><m:sup><m:t>2</m:t></m:sup></m:sSup>"
EQUATION = f"<m:oMath><m:t>y=3</m:t>{FRACTION}<m:rad><m:e>{POWER}</m:e></m:rad></m:oMath>"


def symbol(code, font="Symbol"):
    return tag("w:r", tag("w:sym", font=font, char=code))


@pytest.mark.parametrize(
    ("runs", "shown"),
    [
        ([run("10"), run("5", **UP)], "10⁵"),
        ([run("10"), run("-", **UP), run("1.5", **UP)], "10^(-1.5)"),
        ([run("340"), run("1", position=8)], "340¹"),
        ([run("340", position=8)], "340"),
        ([run("10"), run("3", rStyle="Up")], "10³"),
        ([run("H"), run("2", **DOWN), run("O, V"), run("max", **DOWN)], "H₂O, V_max"),
        ([run("the 1"), run("st", **UP)], "the 1st"),
        ([run("50 "), symbol("F06D"), run("g, "), symbol("F02D"), run("20")], "50 µg, −20"),
        (['<w:r><w:rPr><w:rFonts w:ascii="Symbol"/></w:rPr><w:t>W³</w:t></w:r>'], "Ω≥"),
        ([symbol("F0FE", "Wingdings"), run(" yes")], "☑ yes"),
        ([run("pay "), run("100", strike=1), run(" 200", strike=0)], "pay ~~100~~ 200"),
        ([EQUATION], "y=3 (a+1)/2 √(x²)"),
    ],
)
def test_what_position_and_font_say(folder, runs, shown):
    styles = tag("w:style", tag("w:rPr", settings(**UP)), styleId="Up")
    result = folder.write({"a.docx": docx([paragraph(*runs)], styles=styles)}).run("cat", path=".")
    assert (result.column("text"), result.note_texts) == ([shown], [])


def test_a_footnotes_mark_and_hidden_text_stay_out_of_a_number(folder):
    mark = tag("w:r", tag("w:rPr", settings(**UP)) + tag("w:footnoteReference", id=1))
    note = paragraph(tag("w:r", tag("w:footnoteRef")), run(" Net"))
    data = docx([paragraph(run("10"), run("0", vanish=1), mark)], footnote=note)
    result = folder.write({"a.docx": data}).run("cat", path=".")
    assert result.column("text") == ["10[1]", "[1] Net", "0"]
    assert result.column("section") == [None, "footnotes", "hidden text"]


@pytest.mark.parametrize(
    ("block", "shown"),
    [
        (paragraph(run("5"), symbol("F021", "Odd Font"), run("g")), "5\ufffdg"),
        (item("x"), "\ufffd. x"),
        (
            paragraph(run("E="), "<w:r><w:object><OLEObject/></w:object></w:r>"),
            "E=[embedded object]",
        ),
    ],
)
def test_what_cannot_be_read_is_marked_and_noted(folder, block, shown):
    folder.write({"a.docx": docx([block], numbering=scheme(("thaiCounting", "%1.")))})
    result = folder.run("cat", path=".")
    assert (result.column("text"), result.complete) == ([shown], False)
    assert "stands for" in result.note_texts[0]


def test_pictures_beside_text_get_a_note(folder):
    folder.write({"a.docx": docx(["See", b"<w:p><a:blip/></w:p>"])})
    result = folder.run("grep", pattern="See")
    assert ([note.code for note in result.notes], result.complete) == (["pictures"], True)


def cell(text, properties=""):
    return tag("w:tc", tag("w:tcPr", properties) + paragraph(run(text)).decode())


MERGED = tag(
    "w:tbl",
    tag("w:tr", cell("Region") + cell("Item") + cell("Fee"))
    + tag("w:tr", cell("North", settings(vMerge="restart")) + cell("a") + cell("1"))
    + tag("w:tr", cell("", tag("w:vMerge")) + cell("b") + cell("2"))
    + tag("w:tr", cell("Elsewhere", settings(gridSpan=2)) + cell("4"))
    + tag("w:tr", tag("w:trPr", settings(gridBefore=1)) + cell("c") + cell("8")),
).encode()


def test_merged_cells_leave_the_rest_under_their_headings(folder):
    assert read(folder, docx([MERGED]))[1:] == ["North\ta\t1", "\tb\t2", "Elsewhere\t\t4", "\tc\t8"]


def test_a_slides_numbers_powers_and_symbols(folder):
    numbered = '<a:pPr><a:buAutoNum type="alphaLcParenR" startAt="2"/></a:pPr>'
    power = '<a:r><a:t>10</a:t></a:r><a:r><a:rPr baseline="30000"/><a:t>5</a:t></a:r>'
    micro = '<a:r><a:rPr><a:sym typeface="Symbol"/></a:rPr><a:t>5 \uf06dg</a:t></a:r>'
    body = "".join(tag("a:p", numbered + runs) for runs in (power, micro, tag("m", EQUATION)))
    found = read(folder, pptx([tag("p:txBody", body).encode()]), "a.pptx")
    assert found == ["b) 10⁵", "c) 5 µg", "d) y=3 (a+1)/2 √(x²)"]


def points(name, values, code="General"):
    saved = (tag("pt", tag("v", v), idx=n) for n, v in enumerate(values) if v is not None)
    return tag(name, tag("formatCode", code) + "".join(saved))


@pytest.mark.parametrize(
    ("labels", "shown"),
    [
        (points("cat", ["Plums", "Pears"]), ["Plums", "Pears"]),
        (points("cat", [45292, 45323], "m/d/yyyy"), ["2024-01-01", "2024-02-01"]),
    ],
)
def test_a_charts_data(folder, labels, shown):
    chart = tag("ser", points("tx", ["Tonnes"]) + labels + points("val", [None, 97]))
    chart += tag("ser", points("tx", ["Share"]) + labels + points("val", [0.125, 0.07], "0.0%"))
    assert read(folder, pptx(["Yield"], chart=chart), "a.pptx")[1:] == [
        "category\tTonnes\tShare",
        f"{shown[0]}\t\t12.5%",
        f"{shown[1]}\t97\t7%",
    ]


def test_a_word_table_in_sql(folder):
    folder.write({"a.docx": docx(["Fees", MERGED, "Staff", [["name", "age"], ["Ada", 36]]])})
    query = "SELECT Region, sum(Fee) fee FROM 'a.docx:1' WHERE Fee < 8 GROUP BY 1 ORDER BY 2"
    assert [tuple(row.values()) for row in folder.run("sql", query=query).rows] == [
        ("North", 3),
        ("Elsewhere", 4),
    ]
    assert folder.run("table", path="a.docx", sheet="2").rows == [{"name": "Ada", "age": 36}]
