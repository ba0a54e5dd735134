"""A data file's columns and first row, for the folder map."""

import json
import re
from dataclasses import asdict, dataclass
from typing import Any

from dagrep.tools.call.call import Call
from dagrep.tools.call.collector import Collector
from dagrep.tools.core.errors import ToolError
from dagrep.tools.formats.text import TextFile
from dagrep.tools.scope.scope import Scope
from dagrep.tools.tables import blocks, reader
from dagrep.tools.tables.reader import Format, Source
from dagrep.tools.tables.request import ask, content, format_of, head_of

# Formats that cannot be read in part, and the size up to which reading them whole is quick.
_WHOLE_BYTES = {"workbook": 2 << 20, "parquet": 64 << 20, "json": 1 << 20}
_WHOLE_BYTES |= {"yaml": 1 << 18, "toml": 1 << 18}
# Most such files are settings. Only one that seems to hold a list is worth starting DuckDB for.
_LISTS = {
    "json": re.compile(rb"\[\s*\{"),
    "yaml": re.compile(rb"(?m)^ {0,2}- +[\w ]+: "),
    "toml": re.compile(rb"(?m)^\[\[\w+\]\]"),
}
_MAY_BE_DATA = (".txt", ".md", ".dat", ".rec")
# The map goes to the model with every question, whether or not that is about this file.
_PRIVATE_NAME = re.compile(
    r"(?i)passw|secret|token|api.?key|iban|routing|passport|social.?sec|sort.?code|konto|"
    r"(?:card|account|acct|cc|tax|licen[cs]e|insurance)[\W_]*(?:n[or]\b|num|#)|"
    r"(?:credit|debit).?card|bank.?acc|(?:tax|national).?id|"
    r"(?<![a-z])(?:pwd|pin|pan|ssn|cv[cv]2?)(?![a-z])"
)
_PRIVATE_SHAPE = re.compile(
    r"(?<![\d.])(?:\d{12}|\d{4}[ -]\d{4,6}[ -]\d{4})"  # a card or an account
    r"|\b[A-Z]{2}\d\d(?: ?[A-Z\d]{4}){3}"  # an IBAN
    r"|\b\d{3}-\d\d-\d{4}\b"  # a social security number
)
# Under such a name, only a long run of digits is private: `card-0001` is a key to join on.
_MAY_BE_PRIVATE = re.compile(r"(?i)card|account|acct")
_LONG_NUMBER = re.compile(r"\d{6}")
_VALUE_CHARS = 24
_NAME_CHARS = 60
_SHEETS_SHOWN = 12


@dataclass(frozen=True)
class Preview:
    columns: list[str]
    rows: list[list[Any]]  # at most two
    sheets: list[str]  # the one that was read comes first

    def text(self, max_chars: int) -> str:
        """With as many sample values as fit, after the names."""
        sheets = ", ".join(map(_name, self.sheets[:_SHEETS_SHOWN]))
        more = ", …" * (len(self.sheets) > _SHEETS_SHOWN)
        start = f"sheets {sheets}{more}; " if len(self.sheets) > 1 else ""
        fields = [_name(column) for column in self.columns]
        room = max_chars - len(start) - len(", ".join(fields))
        for index, value in enumerate(self.rows[0] if self.rows else ()):
            sample = "" if _is_private(self.columns[index], value) else f"={_value(value)}"
            if len(sample) <= room:
                fields[index] += sample
                room -= len(sample)
        text = start + ", ".join(fields)
        return text if len(text) <= max_chars else f"{text[: max_chars - 3].rpartition(', ')[0]}, …"


def may_be_data(path: str) -> bool:
    return bool(reader.named_format(path)) or path.lower().endswith(_MAY_BE_DATA)


def preview(call: Call, path: str) -> Preview | None:
    """None for a file that has no records, is withheld, or would take long to read."""
    with Scope(Collector(call), ()) as scope:
        if (file := scope.open(path)) is None:
            return None
        with file:
            format = format_of(file)
            part = _part(file, format) if format else None
    if not (format and part):
        return None
    data, is_start = part
    source = Source(path, format, len(data), is_start=is_start)
    try:
        answers = list(ask(call, "preview", data, [path], source=asdict(source)))
    except ToolError:  # `table` will say why
        return None
    found = Preview(**answers[0]) if answers and answers[0]["columns"] else None
    return None if found and format in _LISTS and len(found.rows) < 2 else found


def _part(file: TextFile, format: Format) -> tuple[bytes, bool] | None:
    """What to read, and whether more may follow it."""
    head = b"" if format in ("workbook", "parquet") else head_of(file)
    if format in _LISTS and not _LISTS[format].search(head):
        return None
    if format == "blocks" and not blocks.holds_records(head.decode(errors="replace"), at_least=2):
        return None
    if format not in _WHOLE_BYTES:
        return head, True
    data = bytearray()
    for chunk in content(file, format) if file.size <= _WHOLE_BYTES[format] else ():
        data += chunk
        if len(data) > _WHOLE_BYTES[format]:  # it was compressed
            break
    if 0 < len(data) <= _WHOLE_BYTES[format]:
        return bytes(data), format == "parquet"
    return (head, True) if format == "json" and head.lstrip().startswith(b"[") else None


def _is_private(column: str, value: Any) -> bool:
    text = str(value)
    is_number = _MAY_BE_PRIVATE.search(column) and _LONG_NUMBER.search(text)
    return bool(is_number or _PRIVATE_NAME.search(column) or _PRIVATE_SHAPE.search(text))


def _name(name: str) -> str:
    return name if name.isidentifier() and len(name) <= _NAME_CHARS else _value(name, _NAME_CHARS)


def _value(value: Any, max_chars: int = _VALUE_CHARS) -> str:
    if isinstance(value, str) and len(value) > max_chars:
        value = f"{value[: max_chars - 1]}…"
    text = json.dumps(value, ensure_ascii=False)
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
