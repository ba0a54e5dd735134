"""Small PDF, Word, PowerPoint, Excel and notebook files, built from plain text."""

import io
import json
import zipfile
import zlib
from xml.sax.saxutils import escape, quoteattr

_OPEN_XML = "http://schemas.openxmlformats.org"
_LINKS = f"{_OPEN_XML}/officeDocument/2006/relationships"
_NAMESPACES = (
    f'xmlns:r="{_LINKS}" xmlns:w="{_OPEN_XML}/wordprocessingml/2006/main" '
    f'xmlns:m="{_OPEN_XML}/officeDocument/2006/math" '
    f'xmlns:a="{_OPEN_XML}/drawingml/2006/main" xmlns:p="{_OPEN_XML}/presentationml/2006/main"'
)
_SHEET_NAMESPACES = f'xmlns="{_OPEN_XML}/spreadsheetml/2006/main" xmlns:r="{_LINKS}"'
_PICTURE = b"q 612 0 0 792 0 0 cm BI /W 1 /H 1 /CS /G /BPC 8 ID x EI Q"


def pdf(pages, *, encrypted=False, annotations=(), form=False):
    """A page is text that Windows-1252 can spell, or None for a scanned one.

    Or it is a list of (x, y, text) and perhaps a size, in the order of drawing, with y downward.
    """
    kids = " ".join(f"{4 + 2 * n} 0 R" for n in range(len(pages)))
    marks = " ".join(f"{4 + 2 * len(pages) + n} 0 R" for n in range(len(annotations)))
    objects = [
        f"<</Type/Catalog/Pages 2 0 R{f'/AcroForm<</Fields[{marks}]>>' * form}>>".encode(),
        f"<</Type/Pages/Count {len(pages)}/Kids[{kids}]>>".encode(),
        b"<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>",
    ]
    for page in pages:
        content = zlib.compress(_PICTURE if page is None else _typeset(page))
        objects += [
            b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Resources<</Font<</F 3 0 R>>>>"
            b"/Annots[%s]/Contents %d 0 R>>" % (marks.encode(), len(objects) + 2),
            b"<</Filter/FlateDecode/Length %d>>stream\n%s\nendstream" % (len(content), content),
        ]
    objects += [f"<</Type/Annot/Rect[0 0 9 9]/Subtype{a}>>".encode() for a in annotations]
    data, table = b"%PDF-1.4\n", b"0000000000 65535 f \n"
    for number, body in enumerate(objects, 1):
        table += b"%010d 00000 n \n" % len(data)
        data += b"%d 0 obj\n%s\nendobj\n" % (number, body)
    # No password fits these made-up hashes.
    lock = f"/ID[<00><00>]/Encrypt<</Filter/Standard/V 1/R 2/P -4/O<{'1' * 64}>/U<{'2' * 64}>>>"
    size = len(objects) + 1
    trailer = f"trailer\n<</Size {size}/Root 1 0 R{lock * encrypted}>>\nstartxref\n{len(data)}\n"
    return data + b"xref\n0 %d\n" % size + table + trailer.encode() + b"%%EOF\n"


def _typeset(text):
    if isinstance(text, list):
        return " ".join(
            f"BT /F {[*size, 10][0]} Tf {x} {792 - y} Td <{words.encode('cp1252').hex()}> Tj ET"
            for x, y, words, *size in text
        ).encode()
    lines = (f"<{line.encode('cp1252').hex()}> Tj T*" for line in text.splitlines())
    return f"BT /F 11 Tf 14 TL 50 740 Td {' '.join(lines)} ET".encode()


def docx(blocks, *, footnote=None, styles="", numbering=None):
    """A block is a paragraph, a `# heading`, a table as a list of rows, or XML as bytes."""
    parts = {
        "word/document.xml": _xml("w:document", f"<w:body>{''.join(map(_block, blocks))}</w:body>"),
        "word/styles.xml": _xml(
            "w:styles", f'<w:style w:styleId="Titre1"><w:name w:val="heading 1"/></w:style>{styles}'
        ),
    }
    links = [("styles", "styles.xml")]
    if numbering:
        parts["word/numbering.xml"] = _xml("w:numbering", numbering)
        links.append(("numbering", "numbering.xml"))
    if footnote:
        note = f'<w:footnote w:id="1">{_block(footnote)}</w:footnote>'
        parts["word/footnotes.xml"] = _xml("w:footnotes", note)
        links.append(("footnotes", "footnotes.xml"))
    parts["word/_rels/document.xml.rels"] = _links(links)
    return _package("word/document.xml", "wordprocessingml.document", parts)


def _block(block):
    if isinstance(block, bytes):
        return block.decode()
    if isinstance(block, list):
        rows = ("".join(f"<w:tc>{_block(str(cell))}</w:tc>" for cell in row) for row in block)
        return f"<w:tbl>{''.join(f'<w:tr>{row}</w:tr>' for row in rows)}</w:tbl>"
    style = '<w:pPr><w:pStyle w:val="Titre1"/></w:pPr>' if block.startswith("# ") else ""
    text = block.removeprefix("# ")
    # Word splits a paragraph into runs anywhere, even inside a word.
    runs = (f'<w:r><w:t xml:space="preserve">{escape(t)}</w:t></w:r>' for t in (text[:3], text[3:]))
    return f"<w:p>{style}{''.join(runs)}</w:p>"


def pptx(slides, *, notes=None, chart=None):
    """A slide is text, or XML as bytes. `notes` are by its number; `chart` is on each."""
    parts, links, entries = {}, [], ""
    for number, text in enumerate(slides, 1):
        name = f"slide{len(slides) + 1 - number}.xml"  # as after the slides were reordered
        parts[f"ppt/slides/{name}"] = _xml("p:sld", _shapes(text))
        if note := (notes or {}).get(number):
            parts[f"ppt/notesSlides/{name}"] = _xml("p:notes", _shapes(note))
            link = ("notesSlide", f"../notesSlides/{name}")
            parts[f"ppt/slides/_rels/{name}.rels"] = _links([link])
        if chart:
            parts[f"ppt/charts/{name}"] = _xml("chartSpace", chart)
            parts[f"ppt/slides/_rels/{name}.rels"] = _links([("chart", f"../charts/{name}")])
        links.append(("slide", f"slides/{name}"))
        entries += f'<p:sldId id="{255 + number}" r:id="rId{number}"/>'
    parts["ppt/presentation.xml"] = _xml("p:presentation", f"<p:sldIdLst>{entries}</p:sldIdLst>")
    parts["ppt/_rels/presentation.xml.rels"] = _links(links)
    return _package("ppt/presentation.xml", "presentationml.presentation", parts)


def _shapes(text):
    if isinstance(text, bytes):
        return f"<p:cSld><p:spTree>{text.decode()}</p:spTree></p:cSld>"
    lines = "".join(f"<a:p><a:r><a:t>{escape(t)}</a:t></a:r></a:p>" for t in text.splitlines())
    return f"<p:cSld><p:spTree><p:sp><p:txBody>{lines}</p:txBody></p:sp></p:spTree></p:cSld>"


def xlsx(sheets, *, stale=False):
    """`sheets` maps a name to rows of at most 26 cells: text, numbers, None, and XML as bytes."""
    parts, entries = {}, ""
    for number, (name, rows) in enumerate(sheets.items(), 1):
        body = "".join(_row(n, row) for n, row in enumerate(rows, 1))
        sheet = _xml("worksheet", f"<sheetData>{body}</sheetData>", _SHEET_NAMESPACES)
        parts[f"xl/worksheets/sheet{number}.xml"] = sheet
        entries += f'<sheet name={quoteattr(name)} sheetId="{number}" r:id="rId{number}"/>'
    links = [("worksheet", part.removeprefix("xl/")) for part in parts]
    book = f"<sheets>{entries}</sheets>" + '<calcPr fullCalcOnLoad="1"/>' * stale
    parts["xl/workbook.xml"] = _xml("workbook", book, _SHEET_NAMESPACES)
    parts["xl/_rels/workbook.xml.rels"] = _links(links)
    return _package("xl/workbook.xml", "spreadsheetml.sheet", parts)


def _row(number, values):
    cells = ""
    for column, value in enumerate(values):
        place = f"{chr(ord('A') + column)}{number}"
        if isinstance(value, str):
            cells += f'<c r="{place}" t="inlineStr"><is><t>{escape(value)}</t></is></c>'
        elif isinstance(value, bytes):
            cells += f'<c r="{place}">{value.decode()}</c>'
        elif value is not None:
            cells += f'<c r="{place}"><v>{value}</v></c>'
    return f'<row r="{number}">{cells}</row>'


def notebook(cells):
    """A cell is its source, or its source and what it printed."""
    built = []
    for cell in cells:
        source, *printed = [cell] if isinstance(cell, str) else cell
        outputs = [{"output_type": "stream", "name": "stdout", "text": [t]} for t in printed]
        built.append({"cell_type": "code", "source": source.splitlines(True), "outputs": outputs})
    return json.dumps({"cells": built, "metadata": {}, "nbformat": 4}, indent=1).encode()


def _xml(tag, content, namespaces=_NAMESPACES):
    return f'<?xml version="1.0" encoding="UTF-8"?><{tag} {namespaces}>{content}</{tag}>'


def _links(links):
    content = "".join(
        f'<Relationship Id="rId{number}" Type="{_LINKS}/{kind}" Target="{target}"/>'
        for number, (kind, target) in enumerate(links, 1)
    )
    return _xml("Relationships", content, f'xmlns="{_OPEN_XML}/package/2006/relationships"')


def _package(main, kind, parts):
    types = _xml(
        "Types",
        '<Default Extension="xml" ContentType="application/xml"/><Default Extension="rels" '
        'ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
        f'<Override PartName="/{main}" '
        f'ContentType="application/vnd.openxmlformats-officedocument.{kind}.main+xml"/>',
        f'xmlns="{_OPEN_XML}/package/2006/content-types"',
    )
    parts = {
        "[Content_Types].xml": types,
        "_rels/.rels": _links([("officeDocument", main)]),
    } | parts
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name, content in parts.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return data.getvalue()
