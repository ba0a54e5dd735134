"""The one place that decides which format a file has, and so what its records are."""

import re
from dataclasses import dataclass
from typing import Literal

from dagrep.tools.core.errors import ToolError
from dagrep.tools.core.note import info
from dagrep.tools.tables import blocks, delimited, nested
from dagrep.tools.tables.records import Records

MAX_BYTES = 512 << 20

Format = Literal["csv", "json", "jsonl", "yaml", "toml", "blocks", "workbook", "parquet"]

_BY_SUFFIX: dict[str, Format] = {
    **dict.fromkeys(["csv", "tsv", "tab", "psv"], "csv"),
    **dict.fromkeys(["json", "jsonc", "geojson"], "json"),
    **dict.fromkeys(["jsonl", "ndjson"], "jsonl"),
    **dict.fromkeys(["yaml", "yml"], "yaml"),
    "toml": "toml",
    **dict.fromkeys(["xlsx", "xlsm", "xlsb", "xls", "ods"], "workbook"),
    **dict.fromkeys(["parquet", "pq"], "parquet"),
}
_BY_MARK: dict[bytes, Format] = {
    b"PAR1": "parquet",
    b"PK\x03\x04": "workbook",
    b"\xd0\xcf\x11\xe0": "workbook",
}
_FENCED = re.compile(rb"\s*```\w*\n(.*\n)```\s*", re.DOTALL)


@dataclass(frozen=True)
class Source:
    """A file on its way to the child process, and what the caller asked of it."""

    path: str
    format: Format
    size: int
    sheet: str | None = None
    separator: str | None = None
    has_header: bool | None = None
    as_text: bool = False
    is_start: bool = False  # only the first part of the file, for a preview


def named_format(path: str) -> Format | None:
    return _BY_SUFFIX.get(path.lower().removesuffix(".gz").rpartition(".")[2])


def binary_format(path: str, start: bytes) -> Format | None:
    """By content, since exports named .xls are often text. A ZIP needs a data file's name too."""
    found = _BY_MARK.get(start[:4])
    return found if named_format(path) or found == "parquet" else None


def text_format(path: str, head: bytes) -> Format | None:
    named = named_format(path)
    if named not in (None, "workbook", "parquet"):
        return named
    text = head.decode(errors="replace").replace("\r\n", "\n").replace("\r", "\n")
    if re.match(r'\s*\{\s*".*\}\n', text):
        return "jsonl"
    if re.match(r'\s*(?:\[\s*)?\{\s*"', text):
        return "json"
    if blocks.holds_records(text):
        return "blocks"
    is_grid = text.strip().count("\n") > 0 and delimited.find_separator(text.encode())[1] >= 0.75
    return "csv" if is_grid else None


def read(source: Source, data: bytes) -> Records:
    """Any format but Parquet, which has its own types. Text is UTF-8."""
    if source.format == "workbook":
        from dagrep.tools.tables import workbook

        return workbook.read(data, source.sheet, source.has_header, MAX_BYTES)
    if b"\0" in data:
        records = read(source, data.replace(b"\0", b""))
        records.notes.append(info("nul_bytes", "NUL bytes in it were left out."))
        return records
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if fenced := _FENCED.fullmatch(data):
        data = fenced[1]
    if source.sheet is not None and source.format in ("csv", "jsonl", "blocks"):
        raise ToolError("it has no sheets; leave the sheet out")
    if source.format == "csv":
        return delimited.read(data, source.separator, source.has_header)
    text = data.decode(errors="replace")
    try:
        match source.format:
            case "json" if source.is_start:
                return nested.read_json_start(text)
            case "json":
                return nested.read_json(text, source.sheet)
            case "jsonl":
                return nested.read_json_lines(text)
            case "yaml":
                return nested.read_yaml(text, source.sheet)
            case "toml":
                return nested.read_toml(text, source.sheet)
    except RecursionError as error:
        raise ToolError("it is nested too deeply, or contains itself") from error
    return blocks.read(text)
