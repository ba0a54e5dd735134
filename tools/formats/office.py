"""What Word, PowerPoint and Excel files share: a ZIP archive of linked XML parts."""

import io
import posixpath
import re
import zipfile
import zlib
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote
from xml.etree.ElementTree import Element, ParseError, fromstring

from dagrep.tools.formats.parts import TooLargeError, UnreadableError

_MEDIA = re.compile(r"/media/|\.(?:png|jpe?g|gif|mp[34])$", re.IGNORECASE)
# Properties, text that was moved or deleted, and the second copy kept for older programs.
UNSEEN = {"pPr", "rPr", "del", "moveFrom", "Fallback"}


class Link(NamedTuple):
    kind: str
    part: str


class Package:
    def __init__(self, data: bytes, max_bytes: int) -> None:
        try:
            self._archive = zipfile.ZipFile(io.BytesIO(data))
        except zipfile.BadZipFile as error:
            # Office wraps an encrypted file in its old container.
            is_old = data.startswith(b"\xd0\xcf\x11\xe0")
            cause = "encrypted, or in an old Office format" if is_old else "damaged"
            raise UnreadableError(cause) from error
        members = self._archive.infolist()
        # Pictures and films are never unpacked.
        if sum(m.file_size for m in members if not _MEDIA.search(m.filename)) > max_bytes:
            raise TooLargeError
        self._members = {member.filename.lower(): member for member in members}

    def names(self) -> list[str]:
        return [member.filename for member in self._members.values()]

    def main_part(self) -> str:
        for link in self.links("").values():
            if link.kind == "officeDocument":
                return link.part
        raise UnreadableError("damaged")

    def read(self, part: str) -> bytes:
        try:
            return self._archive.read(self._members[part.lower()])
        except (KeyError, zipfile.BadZipFile, zlib.error) as error:
            raise UnreadableError("damaged") from error

    def xml(self, part: str) -> Element:
        """With namespaces dropped from the tags, since each format has two sets of them."""
        try:
            root = fromstring(self.read(part))
        except ParseError as error:
            raise UnreadableError("damaged") from error
        for element in root.iter():
            element.tag = element.tag.rpartition("}")[2]
        return root

    def links(self, part: str) -> dict[str, Link]:
        folder, name = posixpath.split(part)
        listing = posixpath.join(folder, "_rels", f"{name}.rels")
        links = {}
        for link in self.xml(listing) if listing.lower() in self._members else ():
            target = posixpath.normpath(posixpath.join(folder, unquote(link.get("Target", ""))))
            kind = link.get("Type", "").rpartition("/")[2]
            links[link.get("Id", "")] = Link(kind, target.lstrip("/"))
        return links


def attribute(element: Element | None, name: str) -> str:
    """One that has a namespace, whichever that is."""
    items = () if element is None else element.items()
    return next((value for key, value in items if key.endswith(f"}}{name}")), "")


def value(element: Element | None, path: str) -> str | None:
    """The `val` of the element at `path`, or None if there is no such element."""
    found = None if element is None else element.find(path)
    return None if found is None else attribute(found, "val") or found.get("val", "")


def integer(written: str | None, default: int = 0) -> int:
    return int(written) if written and written.removeprefix("-").isdecimal() else default


def children(element: Element, tag: str) -> Iterator[Element]:
    """Also those inside wrappers, such as content controls."""
    for child in element:
        if child.tag not in UNSEEN:
            yield from [child] if child.tag == tag else children(child, tag)


def has_pictures(element: Element) -> bool:
    return element.find(".//blip") is not None or element.find(".//imagedata") is not None
