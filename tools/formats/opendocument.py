"""OpenDocument texts and presentations.

anydoc reads them, but would give 10⁵ as 105, lose a chart, and run the slides together. So it gets
a copy in which the first two are spelled out, and a presentation one slide at a time.
"""

import io
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from xml.etree.ElementTree import Element, ParseError, SubElement, fromstring, tostring

from dagrep.tools.formats.anydoc_blocks import parts_in
from dagrep.tools.formats.document_tables import grids_in
from dagrep.tools.formats.drawings import EMBEDDED
from dagrep.tools.formats.office import Package, attribute
from dagrep.tools.formats.parts import Part, UnreadableError
from dagrep.tools.formats.typography import drawn, lowered, raised

_TEXT = "{urn:oasis:names:tc:opendocument:xmlns:text:1.0}"
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}table"


def read(data: bytes, max_bytes: int) -> Iterator[Part]:
    package = Package(data, max_bytes)
    if "META-INF/manifest.xml" in package.names() and b"encryption-data" in package.read(
        "META-INF/manifest.xml"
    ):
        raise UnreadableError("encrypted")
    content = _xml(package, "content.xml")
    styles = _xml(package, "styles.xml") if "styles.xml" in package.names() else Element("none")
    _spell_out(content, [*styles.iterfind(".//{*}style"), *content.iterfind(".//{*}style")])
    _show_objects(package, content)
    slides = content.find("{*}body/{*}presentation")
    if slides is None:
        yield from parts_in(_saved(content, styles, "text"), "odt")
        margins = (each for each in styles.iterfind(".//{*}master-page//{*}p"))
        texts = dict.fromkeys("".join(each.itertext()).strip() for each in margins)
        yield Part("header and footer", "\n".join(filter(None, texts)))
        return
    for number, page in enumerate(slides.findall("{*}page"), 1):
        slides[:] = [page]
        for part in parts_in(_saved(content, Element("none"), "presentation"), "odp"):
            yield part._replace(label=f"slide {number}")


grids = partial(grids_in, read)


def _xml(package: Package, name: str) -> Element:
    try:
        return fromstring(package.read(name))
    except ParseError as error:
        raise UnreadableError("damaged") from error


def _spell_out(content: Element, styles: list[Element]) -> None:
    looks: dict[str, list[Callable[[str], str]]] = {}
    for style in styles:
        properties = style.find("{*}text-properties")
        look = looks[attribute(style, "name")] = [
            *looks.get(attribute(style, "parent-style-name"), ())
        ]
        if font := attribute(properties, "font-name").rstrip("1"):
            look.append(partial(drawn, font=font))
        position = attribute(properties, "text-position")
        if position and not position.startswith("0"):
            look.append(lowered if position.startswith(("sub", "-")) else raised)
    for span in content.iter(f"{_TEXT}span"):
        for change in looks.get(attribute(span, "style-name"), ()):
            span.text = span.text and change(span.text)


def _show_objects(package: Package, content: Element) -> None:
    """A chart keeps its data as a table."""
    for frame in content.findall(".//{*}frame"):
        for inner in [*frame.findall("{*}object"), *frame.findall("{*}object-ole")]:
            name = f"{attribute(inner, 'href').removeprefix('./').rstrip('/')}/content.xml"
            own = _xml(package, name) if name in package.names() else inner
            if own.tag.endswith("math") or own.find("{*}math") is not None:
                continue
            box = Element(frame.tag.replace("}frame", "}text-box"))
            chart = own.find(".//{*}chart/{*}chart")
            for title in () if chart is None else chart.iterfind(".//{*}title/{*}p"):
                box.append(title)
            if chart is None or (table := chart.find(_TABLE)) is None:
                SubElement(box, f"{_TEXT}p").text = EMBEDDED
            else:
                box.append(table)
            frame[:] = [box]


def _saved(content: Element, styles: Element, kind: str) -> bytes:
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", f"application/vnd.oasis.opendocument.{kind}")
        archive.writestr("content.xml", tostring(content))
        archive.writestr("styles.xml", tostring(styles))
    return data.getvalue()
