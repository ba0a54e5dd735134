"""A file of questions and expected answers: JSON Lines, a JSON list or CSV, however saved."""

import json
import re
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any
from unicodedata import normalize

from dagrep.agent.errors import SetupError
from dagrep.tools.core.note import GUESSED
from dagrep.tools.formats import delimited
from dagrep.tools.formats.encodings import decoded

_COLUMNS = {
    "question": ("question", "questions", "input", "query", "prompt"),
    "expected": ("expected", "expected answer", "expected output", "answer", "reference"),
    "kind": ("kind", "category"),
    "id": ("id",),
}
_JSON_START = re.compile(r"\s*(?:\[\s*)?\{|\s*\[\s*\]")
_FENCED = re.compile(rb"(?s)\A```\w*\n(.*)```\s*\Z")  # as copied from a chat
_COMMENT = re.compile(r"(?m)^(?:#|//).*")
_BETWEEN_OBJECTS = re.compile(r"[\s,\[\]\x1a\ufeff]*")
_DECIMAL_COMMA = re.compile(r"-?(?:\d+|\d{1,3}(?:\.\d{3})+),(\d+)")

# Where in the file a row is, and its fields.
Placed = tuple[str, dict[str, Any]]


@dataclass(frozen=True)
class Question:
    id: str
    text: str
    expected: list[str]
    kind: str | None = None


def read_questions(file: Path, warn: Callable[[str], None] = warnings.warn) -> list[Question]:
    """Raises SetupError, which names the place, rather than leave a question out."""
    questions: dict[str, Question] = {}
    try:
        data = _FENCED.sub(rb"\n\1", _as_utf8(file, warn))
        text = _COMMENT.sub("", data.decode(errors="replace"))
        rows = _json_rows(text) if _JSON_START.match(text) else _csv_rows(data)
        for place, row in rows:
            question = _question(place, row, len(questions) + 1)
            if questions.setdefault(question.id, question) is not question:
                raise ValueError(f"{place} repeats the id {question.id!r}. Give each its own")
        if not questions:
            raise ValueError("it has none. Write a `question` and an `expected` for each")
    except (OSError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else str(error)
        raise SetupError(f"Cannot read the questions in {str(file)!r}: {reason}.") from error
    return list(questions.values())


def _as_utf8(file: Path, warn: Callable[[str], None]) -> bytes:
    data = file.read_bytes()
    if data.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0", b"\x1f\x8b", b"%PDF")):
        raise ValueError("it is not text. Save it as CSV or JSON Lines")
    text, guess = decoded(data)
    if guess:
        warn(f"{GUESSED.text}: {file.name} ({guess})")
    return text.encode()


def _json_rows(text: str) -> Iterator[Placed]:
    # A number stays as it was written, since its decimals say how exact an answer must be.
    decoder = json.JSONDecoder(parse_float=_written_number, strict=False)
    start = end = 0
    line = 1
    while (gap := _BETWEEN_OBJECTS.match(text, end)) and gap.end() < len(text):
        line += text.count("\n", start, gap.end())
        start = gap.end()
        try:
            row, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise ValueError(f"what starts on line {line} is not JSON ({error.msg})") from error
        if not isinstance(row, dict):
            raise ValueError(f"line {line} is not a JSON object")
        yield f"line {line}", row


def _written_number(digits: str) -> str:
    return f"{Decimal(digits):f}" if len(digits.lower().partition("e")[2]) < 4 else digits


def _csv_rows(data: bytes) -> Iterator[Placed]:
    records = delimited.every_row(data)
    rows = [row for row in records.rows() if any(row)]
    if gaps := [note.text for note in records.notes if note.is_gap]:
        raise ValueError(f"{gaps[-1]} Put such a cell in quotes, and double those in it")
    for number, row in enumerate(rows, 1):
        cells = [*row, *[""] * len(records.names)]
        yield f"question {number}", dict(zip(records.names, cells, strict=False))


def _question(place: str, row: dict[str, Any], number: int) -> Question:
    named = {" ".join(re.findall(r"[^\W_]+", name.casefold())): cell for name, cell in row.items()}
    found = {
        column: next((named[name] for name in names if name in named), None)
        for column, names in _COLUMNS.items()
    }
    for column in ("question", "expected"):
        if found[column] is None and not named.keys() & _COLUMNS[column]:
            raise ValueError(f"{place} has no `{column}`, only {', '.join(map(repr, row))[:200]}")
    written = found["expected"]
    items = written if isinstance(written, list) else re.split(r"[;\n]", _text(place, written))
    expected = [_either_mark(text) for item in items if (text := _text(place, item))]
    text, id, kind = (_text(place, found[column]) for column in ("question", "id", "kind"))
    if not text or not expected:
        raise ValueError(f"the `{'expected' if text else 'question'}` of {place} is empty")
    return Question(id or str(number), text, expected, kind.lower() or None)


def _text(place: str, value: Any) -> str:
    if isinstance(value, dict | list):
        raise ValueError(f"{place} has {json.dumps(value)[:60]} where text or a number belongs")
    text = "" if value is None else str(value).encode(errors="replace").decode()
    return normalize("NFC", text).replace("\xa0", " ").strip()


def _either_mark(item: str) -> str:
    """12,5 is how much of the world writes 12.5. 1,250 is taken for a whole number."""
    match = _DECIMAL_COMMA.fullmatch(item)
    if not match or (len(match[1]) == 3 and "." not in item and not item.startswith("0")):
        return item
    return f"{item} | {item.replace('.', '').replace(',', '.')}"
