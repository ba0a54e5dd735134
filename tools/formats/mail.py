"""Mail, decoded: its text, its attachments, and a table of its messages."""

import binascii
import codecs
import email.policy
import mimetypes
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from email.errors import MessageError
from email.headerregistry import HeaderRegistry
from email.message import Message
from email.utils import parsedate_to_datetime
from itertools import accumulate

from dagrep.tools.formats import html
from dagrep.tools.formats.encodings import decoded
from dagrep.tools.formats.letter import Letter
from dagrep.tools.formats.members import Packed
from dagrep.tools.formats.paragraphs import by_markup
from dagrep.tools.formats.parts import Lines, Part, tidied
from dagrep.tools.formats.records import DataFile, Records, from_dicts

# The headers that a mail program shows, and their columns. SQL reserves `from` and `to`.
_SHOWN = {"From": "sender", "To": "recipients", "Cc": "cc", "Bcc": "bcc"}
_SHOWN |= {"Date": "date", "Subject": "subject"}
_PLUMBING = ("content-", "mime-version", "dkim-", "arc-")
_NEXT_MESSAGE = re.compile(rb"^From \S+ .*\d\d:\d\d.*\n(?=[!-9;-~]+:)", re.MULTILINE)
_MAY_ATTACH = re.compile(
    rb"(?im)^content-type:(?!\s*(?:text/plain|text/html|multipart/(?!digest)))|name[\d*]*\s*=|attachment"
)
_HEADER_CHARSET = re.compile(r"(?<==\?)[\w-]+(?=\?[BbQq]\?)")
# Mail programs name the first and write the second.
_SUPERSETS = {"iso8859-1": "cp1252", "gb2312": "gb18030", "gbk": "gb18030", "big5": "cp950"}
_SUPERSETS |= {"euc_kr": "cp949", "shift_jis": "cp932", "iso2022_jp": "iso2022_jp_ext"}
_WORD = re.compile(r"\w+")
# Addresses are decoded as any other text, which is quicker and keeps those that are malformed.
_POLICY = email.policy.default.clone(header_factory=HeaderRegistry(use_default_map=False))


def read(data: bytes, max_bytes: int) -> Iterator[Part]:
    for number, letter in _letters(data):
        lines = Lines(f"message {number or 1}")
        for name in _SHOWN:
            if value := letter.header(name):
                lines.add(f"{name}: {value}")
        if names := [each.name for each in letter.attached()]:
            lines.add(f"Attachments: {', '.join(f'{number}/{n}' if number else n for n in names)}")
        _add_body(letter, lines)
        yield lines.part(letter.problem)
        others = (
            f"{name}: {value}"
            for name, value in letter.headers
            if name.title() not in _SHOWN and not name.lower().startswith(_PLUMBING)
        )
        yield Part(f"{lines.label} headers", "\n".join(others))


def members(data: bytes) -> Iterator[Packed]:
    """Those of a mailbox stand in a folder with the number of their message."""
    for number, letter in _letters(data, wanted=_MAY_ATTACH.search):
        for each in letter.attached():
            yield each._replace(name=f"{number}/{each.name}") if number else each


def table(data: bytes, file: DataFile) -> Records:
    file.require_no_sheet()
    rows = []
    for _, letter in _letters(data):
        row = {column: letter.header(name) or None for name, column in _SHOWN.items()}
        with suppress(ValueError):
            row["date"] = parsedate_to_datetime(letter.header("Date")).isoformat()
        _add_body(letter, body := Lines())
        names = ", ".join(each.name for each in letter.attached())
        rows.append(row | {"attachments": names or None, "body": body.part().text or None})
    records = from_dicts(rows)
    lengths = (part.text.count("\n") for part in tidied(read, data, file.max_bytes))
    starts = list(accumulate(lengths, initial=1))  # of each message, and of its other headers
    records.lines, records.last_lines = starts[:-1:2], [start - 1 for start in starts[1::2]]
    return records


def _add_body(letter: Letter, lines: Lines) -> None:
    for plain, page in letter.bodies:
        written = plain.splitlines()
        wraps = {number for each in by_markup(written) for number, _ in each[:-1]}
        for number, line in enumerate(written, 1):
            lines.add(line, wraps=number in wraps)
        # The two mostly say the same, but the plain one may only point to the other.
        html.show(page, shown := Lines())
        known = set(_WORD.findall(plain.lower()))
        for line in shown.lines:
            if not known.issuperset(_WORD.findall(line.lower())):
                lines.add(line)


def _letters(
    data: bytes, wanted: Callable[[bytes], object] = bool
) -> Iterator[tuple[int | None, Letter]]:
    """Each with its number, if they are in a mailbox."""
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        from dagrep.tools.formats.outlook import letter_in

        letter = letter_in(data)
        letter.headers = [(name, _header(value)) for name, value in letter.headers]
        yield None, letter
        return
    data = data.removeprefix(b"\xef\xbb\xbf").lstrip()
    before, *messages = _NEXT_MESSAGE.split(data) if data.startswith(b"From ") else [data]
    if before and wanted(before):
        yield None, _parsed(before)
    for number, message in enumerate(messages, 1):
        if wanted(message):
            yield number, _parsed(re.sub(rb"(?m)^>(>*From )", rb"\1", message))


def _parsed(data: bytes) -> Letter:
    message = email.message_from_bytes(data)
    letter = Letter([(name, _header(value)) for name, value in message.raw_items()])
    _gather(message, letter)
    return letter


def _header(written: str) -> str:
    text = " ".join(_text(written.encode("utf-8", "surrogateescape"), None).split())
    with suppress(MessageError, ValueError, LookupError):
        if "=?" in text:
            meant = _HEADER_CHARSET.sub(lambda found: _meant(found[0]), text)
            return str(_POLICY.header_factory("", meant))
    return text


def _gather(part: Message, letter: Letter) -> None:
    kind, name = part.get_content_type(), _name(part)
    inner = (
        [each for each in part.get_payload() if isinstance(each, Message)]
        if part.is_multipart()
        else []
    )
    if kind in ("multipart/encrypted", "application/pkcs7-mime", "application/x-pkcs7-mime"):
        letter.problem = "encrypted, or signed in a form that is not read"
    elif kind.startswith("multipart/") and inner:
        start = len(letter.bodies)
        for each in inner:
            _gather(each, letter)
        if kind == "multipart/alternative":
            plain, page = ("\n".join(body[n] for body in letter.bodies[start:]) for n in (0, 1))
            letter.bodies[start:] = [(plain, page)]
    elif inner:  # a message that was forwarded whole, or a report of delivery
        content = b"".join(
            each.as_bytes(policy=each.policy.clone(max_line_length=0)) for each in inner
        )
        if str(part.get("Content-Transfer-Encoding")).strip().lower() == "base64":
            content = _unwrapped(content)
        end = ".eml" if kind == "message/rfc822" else ".txt"
        _attach(letter, (name or "message").removesuffix(end) + end, content)
    else:
        content = payload if isinstance(payload := part.get_payload(decode=True), bytes) else b""
        is_text = kind in ("text/plain", "text/html") or kind.startswith("multipart/")
        if name or not is_text or part.get_content_disposition() == "attachment":
            _attach(letter, name or f"attachment{mimetypes.guess_extension(kind) or ''}", content)
        else:
            text = _text(content, part.get_content_charset())
            if str(part.get_param("delsp")).lower() == "yes":  # a line may end inside a word
                text = _unflowed(text)
            letter.bodies.append(("", text) if kind == "text/html" else (text, ""))
    if any("Boundary" in each or "Length" in each for each in map(repr, part.defects)):
        letter.problem = "damaged or cut short"


def _unflowed(text: str) -> str:
    """A space at a line's end was added only to say that the line goes on."""
    return re.sub(r"(?<!\n--) \r?\n(?=[^\r\n])>* ?", "", text)


def _unwrapped(content: bytes) -> bytes:
    """The standard forbids encoding a forwarded message, so `email` does not decode one."""
    with suppress(binascii.Error):
        return binascii.a2b_base64(b"".join(content.split()), strict_mode=True)
    return content


def _name(part: Message) -> str:
    """Through the modern parser, which knows all the ways to encode one."""
    headers = email.message.EmailMessage()
    for name, value in part.raw_items():
        if name.lower() in ("content-type", "content-disposition") and "name" in value.lower():
            headers.set_raw(name, value)
    return headers.get_filename() or ""


def _attach(letter: Letter, name: str, content: bytes) -> None:
    letter.attachments.append(Packed(name, len(content), lambda: content))


def _meant(charset: str) -> str:
    with suppress(LookupError, ValueError):
        return _SUPERSETS.get(codecs.lookup(charset).name, charset)
    return charset


def _text(content: bytes, charset: str | None) -> str:
    with suppress(LookupError, ValueError):
        return content.decode(_meant(charset or "utf-8"))
    return decoded(content)[0]
