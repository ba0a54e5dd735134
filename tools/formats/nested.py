"""JSON, JSON Lines, YAML and TOML: finding the records in a tree, and making them flat."""

import json
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from dagrep.tools.core.errors import ToolError
from dagrep.tools.core.note import gap, info
from dagrep.tools.formats.records import EMPTY, DataFile, Records, chosen_sheet, from_dicts, unique

WHOLE = "."  # as a sheet: the document itself, rather than a list in it
_DECODER = json.JSONDecoder(strict=False, parse_constant=lambda _: None)
_SPACE = re.compile(r"\s*")
_COMMENT = re.compile(r'("(?:[^"\\]|\\.)*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
_LAST_COMMA = re.compile(r'("(?:[^"\\]|\\.)*")|,(?=\s*[\]}])', re.DOTALL)


is_json_lines = re.compile(r'\s*\{\s*".*\}\n').match
is_json = re.compile(r'\s*(?:\[\s*)?\{\s*"').match
json_lists = re.compile(r"\[\s*\{").search
yaml_lists = re.compile(r"(?m)^ {0,2}- +[\w ]+: ").search
toml_lists = re.compile(r"(?m)^\[\[\w+\]\]").search


def read_json(data: bytes, file: DataFile) -> Records:
    if file.is_start and data.lstrip().startswith(b"["):
        return _json_start(data.decode(errors="replace"))
    return _json(_whole(data, file), file.sheet)


def _whole(data: bytes, file: DataFile) -> str:
    if file.is_start:
        raise ToolError("its start does not tell which list is the longest")
    return data.decode(errors="replace")


def _json(text: str, sheet: str | None) -> Records:
    try:
        documents = _lenient(text)
    except json.JSONDecodeError as error:
        raise ToolError(f"it is not valid JSON: {error}") from error
    return _records(documents[0] if len(documents) == 1 else documents, sheet)


def _json_start(text: str) -> Records:
    """The records that are whole in the first part of a large list."""
    items: list[Any] = []
    position = text.find("[") + 1
    with suppress(json.JSONDecodeError):
        while (position := text.find("{", position)) >= 0:
            item, position = _DECODER.raw_decode(text, position)
            items.append(item)
    return _records(items, None)


def read_json_lines(data: bytes, file: DataFile) -> Records:
    file.require_no_sheet()
    text = data.decode(errors="replace")
    items, broken = [], []
    for number, line in enumerate(text.split("\n"), 1):
        try:
            items += _lenient(line.rstrip(", \t"))
        except json.JSONDecodeError:
            broken.append(number)
    if len(broken) > len(items):  # records that span lines, if it is JSON at all
        return _json(text, None)
    records = _records(items, None)
    if broken:
        more = f" and {len(broken) - 1:,} more" if len(broken) > 1 else ""
        said = f"Left out as not valid JSON: line {broken[0]:,}{more}."
        records.notes.append(gap("broken_lines", said))
    return records


def read_toml(data: bytes, file: DataFile) -> Records:
    try:
        return _records(tomllib.loads(_whole(data, file)), file.sheet)
    except tomllib.TOMLDecodeError as error:
        raise ToolError(f"it is not valid TOML: {error}") from error


def read_yaml(data: bytes, file: DataFile) -> Records:
    import yaml

    # YAML's own types would make 010 an eight, NO false and 3.10 a 3.1, so scalars stay as written.
    loader: Any = type("Loader", (getattr(yaml, "CSafeLoader", yaml.SafeLoader),), {})
    for tag in ("int", "float", "bool", "timestamp", "binary", "value"):
        loader.add_constructor(f"tag:yaml.org,2002:{tag}", lambda _, node: node.value)

    def untagged(self: Any, node: yaml.Node) -> Any:
        if isinstance(node, yaml.MappingNode):
            return self.construct_mapping(node, deep=True)
        is_list = isinstance(node, yaml.SequenceNode)
        return self.construct_sequence(node, deep=True) if is_list else node.value

    loader.add_constructor(None, untagged)
    try:
        documents = [item for item in yaml.load_all(_whole(data, file), loader) if item is not None]
    except yaml.YAMLError as error:
        raise ToolError(f"it is not valid YAML: {' '.join(str(error).split())}") from error
    return _records(documents[0] if len(documents) == 1 else documents, file.sheet)


def _lenient(text: str) -> list[Any]:
    try:
        return _documents(text)
    except json.JSONDecodeError:
        # Files that people edit have comments, and a comma after the last item.
        return _documents(_LAST_COMMA.sub(r"\1", _COMMENT.sub(_uncommented, text)))


def _documents(text: str) -> list[Any]:
    documents, position = [], 0
    while (space := _SPACE.match(text, position)) and space.end() < len(text):
        document, position = _DECODER.raw_decode(text, space.end())
        documents.append(document)
    return documents


def _uncommented(match: re.Match[str]) -> str:
    return match[1] or "\n" * match[0].count("\n")


def _records(document: Any, sheet: str | None) -> Records:
    lists = {} if _is_keyed(document) else dict(_lists(document, ""))
    notes = []
    if sheet is None and lists:
        sheet = max(lists, key=lambda name: len(lists[name]))
        if len(lists) > 1 or len(_flat(document)) > 1:
            others = ", ".join(repr(name) for name in [*lists, WHOLE][:12] if name != sheet)
            text = f"Read the list {sheet!r}. For the rest, choose a sheet: {others}."
            notes.append(info("one_table", text))
    if sheet not in (None, WHOLE):
        parts = dict(_parts(document, ""))
        document = parts[chosen_sheet(str(sheet), list(parts))]
    if _is_keyed(document) and sheet != WHOLE:
        items = [{"key": str(key)} | _renamed_key(item) for key, item in document.items()]
    else:
        items = document if isinstance(document, list) else [document]
    if _has_header_row(items):
        items = [dict(zip(unique(items[0]), item, strict=True)) for item in items[1:]]
        notes.append(info("header_guessed", "The first list was taken for the header."))
    records = from_dicts([_flat(item) for item in items if item is not None])
    records.notes += notes if items else [EMPTY]
    records.sheets = sorted(lists, key=lambda name: name != sheet)
    return records


def _has_header_row(items: list[Any]) -> bool:
    """Whether they are the rows of a grid, with only words in the first and not in the second."""
    if len(items) < 2 or not all(isinstance(i, list) and len(i) == len(items[0]) for i in items):
        return False
    first, second = ({type(cell) for cell in item} for item in items[:2])
    return first == {str} != second


def _renamed_key(item: dict[Any, Any]) -> dict[Any, Any]:
    return {"key_2" if name == "key" else name: value for name, value in item.items()}


def _is_keyed(document: Any) -> bool:
    """Whether it maps ids to records: its values are all mappings, with a key in common."""
    if not isinstance(document, dict) or len(document) < 2:
        return False
    values = document.values()
    return all(isinstance(v, dict) for v in values) and bool(set.intersection(*map(set, values)))


def _parts(tree: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in tree.items() if isinstance(tree, dict) else ():
        if isinstance(value, list | dict):
            yield f"{prefix}{key}", value
            yield from _parts(value, f"{prefix}{key}.")


def _lists(tree: Any, prefix: str) -> Iterator[tuple[str, list[Any]]]:
    for name, part in _parts(tree, prefix):
        if isinstance(part, list) and part and all(isinstance(item, dict) for item in part):
            yield name, part


def _flat(item: Any, prefix: str = "") -> dict[str, Any]:
    """Nested keys are joined with dots. A list stays whole, as JSON text."""
    if not isinstance(item, dict):
        item = dict(enumerate(item, 1)) if isinstance(item, list) else {"value": item}
        prefix = "" if "value" in item else "column"
    row: dict[str, Any] = {}
    for key, value in item.items():
        if isinstance(value, dict):
            row |= _flat(value, f"{prefix}{key}.")
        elif isinstance(value, list):
            row[f"{prefix}{key}"] = json.dumps(value, ensure_ascii=False, default=str)
        else:
            is_plain = value is None or isinstance(value, str | int | float)
            row[f"{prefix}{key}"] = value if is_plain else str(value)
    return row
