"""sql, and table, which is the query for all of a file."""

import re
from dataclasses import asdict
from typing import Annotated, Any

from pydantic import Field

from dagrep.tools.call.call import Call
from dagrep.tools.call.collector import Collector
from dagrep.tools.call.tool import Tool, Traits
from dagrep.tools.core.arguments import STRING, Arguments, Role, taken_by, words_for
from dagrep.tools.core.errors import NotFoundError, ToolError
from dagrep.tools.core.note import Note, info
from dagrep.tools.core.references import Data, Spliced
from dagrep.tools.core.result import Result, value_text
from dagrep.tools.fs import globs
from dagrep.tools.scope.scope import Scope
from dagrep.tools.scope.targets import Paths, Target
from dagrep.tools.tables.query import MARK, MARK_START, Binding, Prepared, Reference, mark
from dagrep.tools.tables.request import SqlRequest, ask

_VOLATILE = re.compile(
    r"\b(?:(?:now|today|age|ago|random|setseed|uuid(?:v\d)?|gen_random_uuid|\w*_timestamp(?=\s*\(\s*\))"
    r"|(?:get_)?current_\w+|txid_current|reservoir_quantile)\"?\s*\("
    r"|(?:current_(?:date|time|timestamp)|localtime(?:stamp)?|tablesample|using\s+sample)\b)",
    re.IGNORECASE,
)
_NOTHING = r"[^\s\S]"
_FENCED = re.compile(r"\s*```(?:sql)?(.*)```\s*", re.DOTALL | re.IGNORECASE)


class TableArguments(Arguments):
    synonyms = Arguments.synonyms | words_for(
        sheet="sheet_name worksheet tab key table", range="cells"
    )

    path: Paths = Field(description="Data file, folder, glob, list or reference")
    sheet: str | None = Field(
        None, coerce_numbers_to_str=True, description="A sheet, table or list; * for all"
    )
    range: str | None = Field(None, description="Just these cells, as B4:F40")
    header: Annotated[int, Field(ge=0)] | bool | None = Field(None, description="Header rows")


def table(arguments: TableArguments, call: Call) -> Result:
    asked = {"sheet": arguments.sheet or None, "cells": arguments.range or None}
    with SqlRequest(call) as request:
        request.add_files(arguments.path, header_rows=arguments.header, **asked)
        return request.run(Prepared("FROM _file_0 AS t"), {})


TABLE = Tool(
    "table",
    "Records of CSV, JSON, YAML, TOML, XML, xlsx, SQLite, Parquet, key: value blocks "
    "or documents -> their columns",
    TableArguments,
    table,
    lambda *_: None,
    Traits(reads_data=True),
)


def _query(value: Any) -> Spliced:
    if isinstance(value, str):
        value = Spliced((value,))
    if not isinstance(value, Spliced):
        raise ValueError("must be a SELECT; an earlier result is data, and is never run")
    if any(isinstance(part, str) and MARK_START in part for part in value.parts):
        raise ValueError("cannot hold the character U+E000; write chr(57344)")
    return value


class SqlArguments(Arguments):
    synonyms = words_for(query="sql statement select")

    query: Annotated[Spliced, taken_by(_query, STRING), Role.DATA] = Field(
        description="One DuckDB SELECT over data files and earlier results"
    )


def is_volatile(query: str | Spliced) -> bool:
    """Whether the query may read the clock or be random. In doubt, it does."""
    parts = _query(query).parts
    text = " ".join(part for part in parts if isinstance(part, str))
    uncommented = re.sub(r"/\*.*?\*/|--[^\n]*", " ", text, flags=re.DOTALL)
    return bool(_VOLATILE.search(text) or _VOLATILE.search(uncommented))


def sql(arguments: SqlArguments, call: Call) -> Result:
    text, data = _marked(arguments.query)
    references = _references(data)
    written = text.encode(errors="replace")
    answers = list(ask(call, "prepare", written, references=[*map(asdict, references)]))
    if not answers:
        return Collector(call).result()
    prepared = Prepared(**answers[0])
    prepared.notes = [Note(**note) for note in answers[0]["notes"]]
    parameters = {
        f"p{index}": _bound(binding, _parts(template, data))
        for index, (binding, template) in enumerate(prepared.parameters)
    }
    with SqlRequest(call) as request:
        for path, options in prepared.files:
            _add_files(request, _parts(path, data), options)
        for number in prepared.tables:
            label = data[number].label.partition(".")[0]
            request.add_rows(number, label, data[number].result, prepared.sql)
        return request.run(prepared, parameters, keep=not is_volatile(arguments.query))


def _marked(query: Spliced) -> tuple[str, list[Data]]:
    text, data = "", list[Data]()
    for part in query.parts:
        if isinstance(part, Data):
            text += mark(len(data))
            data.append(part)
        else:
            text += part
    return (fenced[1] if (fenced := _FENCED.fullmatch(text)) else text), data


def _references(data: list[Data]) -> list[Reference]:
    """A result's table has the number of the first reference to it."""
    tables: dict[int, int] = {}
    return [
        Reference(d.label, tables.setdefault(id(d.result), index), d.column, [*d.result.columns])
        for index, d in enumerate(data)
    ]


def _parts(template: str, data: list[Data]) -> list[str | Data]:
    pieces = enumerate(MARK.split(template))
    return [data[int(piece)] if index % 2 else piece for index, piece in pieces if piece]


def _bound(binding: Binding, parts: list[str | Data]) -> Any:
    if isinstance(first := parts[0], Data) and binding in ("value", "list"):
        return first.values() if binding == "list" else _one(first)
    pieces = []
    for part in parts:
        if isinstance(part, str):
            pieces.append(part.replace("\\", "\\\\") if binding == "like" else part)
        elif binding == "regex":
            texts = [re.sub(r"[!-/:-@\[-^`{-~]", r"\\\g<0>", value_text(v)) for v in part.values()]
            pieces.append(f"(?:{'|'.join(filter(None, texts)) or _NOTHING})")
        elif (value := _one(part)) is None:
            return None
        else:
            text = value_text(value)
            pieces.append(re.sub(r"[%_\\]", r"\\\g<0>", text) if binding == "like" else text)
    return "".join(pieces)


def _one(data: Data) -> Any:
    """As with a subquery, no row is null."""
    columns = data.result.columns
    if data.column is None and len(columns) > 1:
        raise ToolError(
            f"{data.label} has several columns; name one, as in {data.label}.{columns[0]}"
        )
    if len(values := data.values() if data.result.rows else [None]) > 1:
        raise ToolError(
            f"{data.label} has {len(values):,} values where one is needed; use IN ({data.label})"
        )
    return values[0]


def _add_files(request: SqlRequest, parts: list[str | Data], options: dict[str, Any]) -> None:
    if isinstance(last := parts[-1] if parts else "", str) and ("://" in last or not parts):
        raise ToolError(f"{last!r} is no file of this folder; nothing else is read")
    written = parts[0] if len(parts) == 1 else Spliced(tuple(parts))
    try:
        found = request.add_files(TableArguments.parse({"path": written}).path, **options)
    except NotFoundError:
        if not isinstance(written, str) or "." in written:
            raise
        return _add_by_stem(request, written, options)
    if not found and isinstance(written, str) and not request.out.done():
        raise ToolError(
            " ".join([f"{written!r} has no data files.", *request.out.result().note_texts])
        )
    return None


def _add_by_stem(request: SqlRequest, name: str, options: dict[str, Any]) -> None:
    """`FROM sales` means the only file so named, whatever its extension."""
    with Scope(Collector(request.out.call), (Target("."),)) as scope:
        listings = scope.entries(None, (f"{globs.escape(name)}.*",))
        paths = sorted(each.prefix + file for each in listings for file in each.files)
    if len(paths) != 1:
        choice = (
            f"choose from {', '.join(paths[:5])}" if paths else "write FROM 'a.csv' or FROM #node1"
        )
        raise ToolError(f"unknown table {name!r}; {choice}")
    request.out.note(info("path_guessed", f"{name!r} was taken to mean {paths[0]!r}."))
    request.add_files((Target(paths[0]),), **options)


SQL = Tool(
    "sql",
    "One DuckDB SELECT, FROM #node1 or what table reads ('a.csv:2', 'b.xlsx:Sheet', 'b.xlsx:*'); "
    "number('$5M') -> columns",
    SqlArguments,
    sql,
    lambda *_: None,
    Traits(reads_data=True, repeatable=lambda given: not (given and is_volatile(given.query))),
)
