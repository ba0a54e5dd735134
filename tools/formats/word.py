"""A Word document, cut at its headings. It has no pages until a program lays it out."""

import re
from collections.abc import Iterator

from dagrep.tools.formats.office import Package, attribute, blocks, has_pictures, text_of
from dagrep.tools.formats.parts import Part, UnreadableError

_HEADING = re.compile(r"heading ?\d|title", re.IGNORECASE)
_ASIDES = {
    **{kind: kind for kind in ("header", "footer", "footnotes", "endnotes", "comments")},
    "diagramData": "diagram",
    "chart": "chart",
}


def read(data: bytes, max_bytes: int) -> Iterator[Part]:
    package = Package(data, max_bytes)
    main = package.main_part()
    body, links = package.xml(main), package.links(main).values()
    if has_pictures(body) and not text_of(body):
        raise UnreadableError("only pictures, with no text to read")
    # A style's id is in the author's language, but its name is always in English.
    names = {
        attribute(style, "styleId"): attribute(style.find("name"), "val")
        for link in links
        if link.kind == "styles"
        for style in package.xml(link.part)
    }
    heading: str | None = None
    lines: list[str] = []
    for block, text in blocks(body):
        if not text.strip():
            continue
        style = attribute(block.find("pPr/pStyle"), "val")
        if _HEADING.fullmatch(names.get(style, style)):
            yield Part(heading, "\n".join(lines))
            heading, lines = text, []
        lines.append(text)
    yield Part(heading, "\n".join(lines))
    for kind, label in _ASIDES.items():
        texts = (text_of(package.xml(link.part)) for link in links if link.kind == kind)
        yield Part(label, "\n".join(filter(None, dict.fromkeys(texts))))
    if body.find(".//altChunk") is not None:
        raise UnreadableError("it embeds another document; save it again in Word")
