"""An e-book: the web pages in it, in the order of reading."""

import posixpath
import re
from collections.abc import Iterator
from functools import partial
from urllib.parse import unquote

from dagrep.tools.formats import html
from dagrep.tools.formats.document_tables import grids_in
from dagrep.tools.formats.encodings import decoded
from dagrep.tools.formats.office import Package
from dagrep.tools.formats.parts import Lines, Part, UnreadableError

# Books raise and lower text by a class of their style sheet.
_SHIFTING = re.compile(r"\.([\w-]+)\s*\{[^}]*(?:vertical-align|text-position):\s*(sup|sub)")
_SPAN = re.compile(r'<span class="([\w-]+)">([^<]*)</span>')


def read(data: bytes, max_bytes: int) -> Iterator[Part]:
    package = Package(data, max_bytes)
    start = package.xml("META-INF/container.xml").find(".//rootfile")
    index = "" if start is None else start.get("full-path", "")
    book = package.xml(index)
    files = {
        each.get("id"): unquote(each.get("href", "")) for each in book.iterfind("manifest/item")
    }
    locked = "META-INF/encryption.xml"
    keys = package.xml(locked).iter("CipherReference") if locked in package.names() else ()
    encrypted = {unquote(each.get("URI", "")) for each in keys}
    sheets = (decoded(package.read(name))[0] for name in package.names() if name.endswith(".css"))
    shifts = dict(_SHIFTING.findall("\n".join(sheets)))

    def shifted(span: re.Match[str]) -> str:
        return f"<{tag}>{span[2]}</{tag}>" if (tag := shifts.get(span[1])) else span[0]

    for number, entry in enumerate(book.iterfind("spine/itemref"), 1):
        name = posixpath.join(posixpath.dirname(index), files.get(entry.get("idref"), ""))
        if (name := posixpath.normpath(name)) in encrypted:
            raise UnreadableError("encrypted")
        try:
            page = decoded(package.read(name))[0]
        except UnreadableError as error:
            yield Part(f"part {number}", "", str(error))
            continue
        html.show(_SPAN.sub(shifted, page[max(page.find("<body"), 0) :]), lines := Lines())
        lines.label = lines.label or f"part {number}"
        yield lines.part(remark="pictures" if "<img" in page else None)


grids = partial(grids_in, read)
