"""The slides of a PowerPoint presentation, each with its speaker's notes."""

from collections.abc import Iterator

from dagrep.tools.formats.office import Package, attribute, has_pictures, text_of
from dagrep.tools.formats.parts import Part, UnreadableError

_ATTACHED = ("diagramData", "chart", "notesSlide")


def read(data: bytes, max_bytes: int) -> Iterator[Part]:
    package = Package(data, max_bytes)
    main = package.main_part()
    links = package.links(main)
    # The names of the parts keep the order in which the slides were made, not shown.
    for number, entry in enumerate(package.xml(main).findall("sldIdLst/sldId"), 1):
        label = f"slide {number}"
        try:
            yield _slide(package, links[attribute(entry, "id")].part, label)
        except (KeyError, UnreadableError):
            yield Part(label, "", "damaged")


def _slide(package: Package, part: str, label: str) -> Part:
    slide, links = package.xml(part), package.links(part).values()
    attached = [package.xml(link.part) for kind in _ATTACHED for link in links if link.kind == kind]
    text = "\n".join(filter(None, map(text_of, [slide, *attached])))
    is_picture = not text and has_pictures(slide)
    return Part(label, text, "only pictures, with no text to read" if is_picture else None)
