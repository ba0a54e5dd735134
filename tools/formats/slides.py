"""The slides of a PowerPoint presentation, each with its speaker's notes."""

from collections.abc import Iterator
from functools import partial

from dagrep.tools.formats.document_tables import grids_in
from dagrep.tools.formats.drawings import draw, unread
from dagrep.tools.formats.office import Package, attribute, has_pictures
from dagrep.tools.formats.parts import ONLY_PICTURES, Lines, Part, UnreadableError

_ATTACHED = ("diagramData", "chart", "chartEx", "notesSlide", "comments")


def read(data: bytes, max_bytes: int) -> Iterator[Part]:
    package = Package(data, max_bytes)
    main = package.main_part()
    links = package.links(main)
    # The names of the parts keep the order in which the slides were made, not shown.
    for number, entry in enumerate(package.xml(main).findall("sldIdLst/sldId"), 1):
        label = f"slide {number}"
        try:
            yield _slide(package, links[attribute(entry, "id")].part, Lines(label))
        except (KeyError, UnreadableError):
            yield Part(label, "", "damaged")


grids = partial(grids_in, read)


def _slide(package: Package, part: str, lines: Lines) -> Part:
    slide, links = package.xml(part), package.links(part).values()
    attached = [package.xml(link.part) for kind in _ATTACHED for link in links if link.kind == kind]
    for drawing in [slide, *attached]:
        draw(drawing, lines)
        for comment in drawing.iterfind("cm/text"):
            lines.add(comment.text or "")
    if not has_pictures(slide):
        return lines.part(unread(lines))
    return lines.part(unread(lines), "pictures") if lines.lines else lines.part(ONLY_PICTURES)
