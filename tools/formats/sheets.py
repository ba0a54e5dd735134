"""The sheets of a workbook: a line for each row that is not empty, with tabs between cells."""

from collections.abc import Iterator

from python_calamine import CalamineError, PasswordError

from dagrep.tools.formats.cells import RECALCULATE, Book, Uncalculated
from dagrep.tools.formats.parts import Part, UnreadableError


def read(data: bytes, max_bytes: int) -> Iterator[Part]:
    try:
        book = Book(data, max_bytes)
    except CalamineError as error:
        locked = isinstance(error, PasswordError)
        raise UnreadableError("encrypted" if locked else "damaged") from error
    for name in book.names:
        label = f"sheet {name}"
        try:
            rows, _ = book.sheet(name)
        except (CalamineError, UnreadableError):
            yield Part(label, "", "damaged")
            continue
        lines = ("\t".join(map(_cell, row)).rstrip("\t") for row in rows)
        text = "\n".join(filter(None, lines))
        has_gaps = "=" in text and any(Uncalculated in map(type, row) for row in rows)
        yield Part(
            label, text, f"formulas have no saved value; {RECALCULATE}" if has_gaps else None
        )


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.15g}"  # as many digits as a sheet shows
    if isinstance(value, bool):
        return str(value).upper()
    return " ".join(str(value).split())
