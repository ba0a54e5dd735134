"""The sheets of a workbook: a line for each row that is not empty, with tabs between cells."""

import io
from collections.abc import Iterator

from python_calamine import CalamineError, CalamineWorkbook, PasswordError

from dagrep.tools.formats.office import Package
from dagrep.tools.formats.parts import Part, UnreadableError


def read(data: bytes, max_bytes: int) -> Iterator[Part]:
    if data.startswith(b"PK"):
        Package(data, max_bytes)  # checks the size
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    except CalamineError as error:
        locked = isinstance(error, PasswordError)
        raise UnreadableError("encrypted" if locked else "damaged") from error
    for name in book.sheet_names:
        label = f"sheet {name}"
        try:
            rows = book.get_sheet_by_name(name).to_python()
        except CalamineError:
            yield Part(label, "", "damaged")
            continue
        lines = ("\t".join(map(_cell, row)).rstrip("\t") for row in rows)
        yield Part(label, "\n".join(filter(None, lines)))


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.15g}"  # as many digits as a sheet shows
    if isinstance(value, bool):
        return str(value).upper()
    return " ".join(str(value).split())
