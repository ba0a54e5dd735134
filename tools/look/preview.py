"""A data file's columns and first row, for the folder map."""

import json
import re
from dataclasses import asdict, dataclass
from typing import Any

from dagrep.tools.call.call import Call
from dagrep.tools.call.collector import Collector
from dagrep.tools.core.errors import ToolError
from dagrep.tools.formats.registry import TEXT, Format, function, named_format, names_tables
from dagrep.tools.formats.text import TextFile
from dagrep.tools.scope.scope import Scope
from dagrep.tools.tables.request import ask, content, data_file, head_of, table_format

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
    return names_tables(path) or named_format(path) is TEXT


def preview(call: Call, path: str) -> Preview | None:
    """None for a file that has no records, is withheld, or would take long to read."""
    format = part = None
    with Scope(Collector(call), ()) as scope:
        for file in scope.each_open([path], ahead=False):
            part = _part(file, format) if (format := table_format(file)) else None
    if not (format and part):
        return None
    data, is_start = part
    asked = data_file(call, path, format, len(data), is_start=is_start)
    try:
        answers = list(ask(call, "preview", data, [path], file=asdict(asked)))
    except ToolError:  # `table` will say why
        return None
    found = Preview(**answers[0]) if answers and answers[0]["columns"] else None
    return None if found and format.lists and len(found.rows) < 2 else found


def _part(file: TextFile, format: Format) -> tuple[bytes, bool] | None:
    """What to read, and whether only its first records are wanted."""
    head = head_of(file) if format.is_plain else b""
    if format.lists and not function(format.lists)(head.decode(errors="replace")):
        return None
    most = format.preview_bytes or 0
    data = bytearray()
    for chunk in content(file, format) if file.size <= most else ():
        data += chunk
        if len(data) > most:  # it was compressed
            break
    if 0 < len(data) <= most:
        return bytes(data), not format.is_plain
    return (head, True) if head else None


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
