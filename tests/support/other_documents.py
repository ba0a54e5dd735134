"""Small archives, mail, e-books, OpenDocument files, and files in Office's old container."""

import io
import struct
import tarfile
import zipfile
from email.message import EmailMessage

_END, _NONE = 0xFFFFFFFE, 0xFFFFFFFF
_ODF = " ".join(
    f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{kind}:1.0"'
    for name, kind in {n: n for n in ("office", "text", "style", "table")}.items()
    | {("draw", "drawing")}
)


def _bytes(content):
    return content if isinstance(content, bytes) else content.encode()


def zipped(files):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


def tarred(files, packer=""):
    """None stands for a link to /etc/hostname."""
    with tarfile.open(fileobj=(data := io.BytesIO()), mode=f"w:{packer}") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            if content is None:
                member.type, member.linkname = tarfile.SYMTYPE, "/etc/hostname"
            member.size = len(_bytes(content or ""))
            archive.addfile(member, io.BytesIO(_bytes(content or "")))
    return data.getvalue()


def mail(body, *, subject="Order", html=None, attachments=(), **encoding):
    message = EmailMessage()
    message["From"], message["To"] = "Jürgen Müller <j@example.com>", "desk@example.com"
    message["Date"], message["Subject"] = "Mon, 03 Mar 2025 10:00:00 +0000", subject
    message.set_content(body, **encoding)
    if html:
        message.add_alternative(html, subtype="html")
    for name, content in dict(attachments).items():
        if isinstance(content, EmailMessage):
            message.add_attachment(content)
        else:
            message.add_attachment(content, "application", "octet-stream", filename=name)
    return message


def odt(body, styles="", kind="text"):
    content = (
        f"<office:document-content {_ODF}><office:automatic-styles>{styles}"
        f"</office:automatic-styles><office:body><office:{kind}>{body}</office:{kind}>"
        "</office:body></office:document-content>"
    )
    return zipped(
        {"mimetype": f"application/vnd.oasis.opendocument.{kind}", "content.xml": content}
    )


def odp(slides):
    boxes = (f"<draw:text-box><text:p>{text}</text:p></draw:text-box>" for text in slides)
    pages = "".join(f"<draw:page><draw:frame>{box}</draw:frame></draw:page>" for box in boxes)
    return odt(pages, kind="presentation")


def epub(chapters):
    items = "".join(f'<item id="c{n}" href="{n}.xhtml"/>' for n in range(len(chapters)))
    spine = "".join(f'<itemref idref="c{n}"/>' for n in range(len(chapters)))
    files = {f"b/{n}.xhtml": f"<html><body>{text}</body></html>" for n, text in enumerate(chapters)}
    files["b/a.opf"] = f"<package><manifest>{items}</manifest><spine>{spine}</spine></package>"
    files["b/a.css"] = ".up { vertical-align: super }"
    files["META-INF/container.xml"] = '<container><rootfile full-path="b/a.opf"/></container>'
    return zipped(files)


def doc(text, more=b"", header_text="", comments="", boxes=""):
    """Word 97: a header, the text in one piece, and `more` bytes."""
    stories = {0x4C: text + "\n", 0x54: header_text, 0x5C: comments, 0x64: boxes}
    text = "".join(stories.values()).replace("\n", "\r")
    piece = struct.pack("<2IHIH", 0, len(text), 0, 2048, 0)
    pieces = struct.pack("<BI", 2, len(piece)) + piece
    header = bytearray(2048)
    for offset, code, value in [
        *[(0, "H", 0xA5EC), (2, "H", 0xC1), (0x0A, "H", 0x1200), (0x20, "H", 14), (0x3E, "H", 22)],
        *[(offset, "I", len(story)) for offset, story in stories.items()],
        *[(0x98, "H", 93), (0x1A6, "I", len(pieces))],
    ]:
        struct.pack_into(f"<{code}", header, offset, value)
    return compound({"WordDocument": header + text.encode("utf-16-le") + more, "1Table": pieces})


def ppt(text, last_letter=None):
    """`last_letter` is its font's number (1 is Symbol) and its height above the line."""

    def record(kind, content, version=0):
        return struct.pack("<HHI", version, kind, len(content)) + content

    words = record(3999, struct.pack("<I", 1)) + record(4000, text.encode("utf-16-le"))
    if last_letter:
        paragraphs = struct.pack("<IHI4H", len(text) + 1, 0, 0x100800, 1, 1, 576, 0)
        runs = struct.pack(
            "<IIHIIHHh", len(text) - 1, 1, 1, 2, 0xB0000, last_letter[0], 18, last_letter[1]
        )
        words += record(4001, paragraphs + runs)
    font = record(4023, "Symbol".encode("utf-16-le").ljust(68, b"\0"), 0x10)
    slides = font + record(4080, record(1011, bytes(20)) + words, 15)
    return compound({"PowerPoint Document": record(1000, slides, 15), "Current User": bytes(32)})


def msg(subject, body, attachments=()):
    def storage(header, values):
        streams, listing = {}, bytes(header)
        for id, value in values.items():
            kind = 0x0102 if isinstance(value, bytes) else 0x001F
            data = value if isinstance(value, bytes) else value.encode("utf-16-le")
            streams[f"__substg1.0_{id:04X}{kind:04X}"] = data
            listing += struct.pack("<HHIII", kind, id, 6, len(data), 0)
        return streams | {"__properties_version1.0": listing}

    top = storage(32, {0x0037: subject, 0x1000: body, 0x0C1A: "Jürgen", 0x0C1F: "j@example.com"})
    top["__recip_version1.0_#00000000"] = storage(8, {0x3001: "Desk", 0x39FE: "desk@example.com"})
    for number, (name, content) in enumerate(dict(attachments).items()):
        top[f"__attach_version1.0_#{number:08X}"] = storage(8, {0x3707: name, 0x3701: content})
    return compound(top)


def compound(tree):
    """A compound file of up to 60 kB. A dict in it is a storage, and bytes are a stream."""
    sectors, small, table, small_table = bytearray(512), bytearray(), [0xFFFFFFFD], []

    def stored(data, space, links, size):
        start, count = len(links), -(-len(data) // size)
        space += bytes(data).ljust(count * size, b"\0")
        links += [*range(start + 1, start + count), _END][:count]
        return start if count else _END

    entries = [["Root Entry", 5, _NONE, _NONE, 0, 0]]

    def add(parent, children):
        """Each is the right sibling of the one before."""
        last, place = parent, 3
        for name in sorted(children, key=lambda name: (len(name), name.upper())):
            last[place] = len(entries)
            entries.append(last := [name, 1, _NONE, _NONE, 0, 0])
            place, data = 2, children[name]
            if isinstance(data, dict):
                add(last, data)
            else:
                where = (small, small_table, 64) if len(data) < 4096 else (sectors, table, 512)
                last[1], last[4], last[5] = 2, stored(data, *where), len(data)

    def packed(links):
        return struct.pack(f"<{len(links)}I", *links) + b"\xff" * (-4 * len(links) % 512)

    add(entries[0], tree)
    entries[0][4:] = stored(small, sectors, table, 512), len(small)
    small_at = stored(packed(small_table), sectors, table, 512)
    listing = b"".join(
        struct.pack(
            "<64sHBB3I36xIQ", name.encode("utf-16-le"), 2 * len(name) + 2, kind, 1, _NONE, *rest
        )
        for name, kind, *rest in entries
    )
    listing_at = stored(listing, sectors, table, 512)
    sectors[:512] = packed(table)
    places = (1, listing_at, 0, 4096, small_at, -(-len(small_table) // 128), _END, 0, 0)
    header = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + struct.pack(
        "<16x5H10x9I", 62, 3, 0xFFFE, 9, 6, *places
    )
    return header.ljust(512, b"\xff") + bytes(sectors)
