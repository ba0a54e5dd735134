"""JSON, JSON Lines, YAML, TOML and XML: finding the records in a tree, and making them flat."""

import json
import re
import tomllib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any
from xml.parsers import expat

from dagrep.tools.core.errors import ToolError
from dagrep.tools.core.note import gap, info
from dagrep.tools.formats.records import EMPTY, DataFile, Records, chosen_sheet, from_dicts, unique

# The first and last line of mappings, by their `id`.
Places = dict[int, tuple[int, int]]

WHOLE = "."  # as a sheet: the document itself, rather than a list in it
_MAX_PLACED_CHARS = 8 << 20  # finding a record's lines takes several times as long as parsing it
_MAX_LISTED = 20
_LOCK_FILE = re.compile(r"[-.]lock(?:\.\w+){0,2}$")
_XML_OWN = ("xmlns", "xsi:n", "xsi:s", "xsi:t")
_BRACE = re.compile(r"""(?:[^"{}]++|"(?:[^"\\]++|\\.)*+")*+([{}])""", re.DOTALL)
_SPACE = re.compile(r"\s*")
_COMMENT = re.compile(r'("(?:[^"\\]|\\.)*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
_LAST_COMMA = re.compile(r'("(?:[^"\\]|\\.)*")|,(?=\s*[\]}])', re.DOTALL)


def _decoder(hook: Callable[[Any], Any] | None = None) -> json.JSONDecoder:
    return json.JSONDecoder(strict=False, parse_constant=lambda _: None, object_hook=hook)


_DECODER = _decoder()

is_json_lines = re.compile(r'\s*\{\s*".*\}\n').match
is_json = re.compile(r'\s*(?:\[\s*)?\{\s*"').match
is_toml = re.compile(
    r'(?ms)\s*(?:#|\w+ = |\[\[).*^\[\[?\w+\]\]?\n[\w-]+ = "|\[\[\w+\]\]\n\w+ = '
).match
json_lists = re.compile(r"\[\s*\{").search
yaml_lists = re.compile(r"(?m)^ {0,2}- +[\w ]+: ").search
toml_lists = re.compile(r"(?m)^\[\[\w+\]\]").search


def xml_lists(start: str) -> bool:
    tags = Counter(re.findall(r"<([\w:.-]+)(?= [\w:-]+=|>\s*<\w)", start))
    return max(tags.values(), default=0) > 1


def read_json(data: bytes, file: DataFile) -> list[Records]:
    if file.is_start and data.lstrip().startswith(b"["):
        return [_json_start(data.decode(errors="replace"))]
    return _json(_whole(data, file), file)


def _whole(data: bytes, file: DataFile) -> str:
    if file.is_start:
        raise ToolError("its start does not tell which list is the longest")
    return data.decode(errors="replace")


def _json(text: str, file: DataFile) -> list[Records]:
    mappings: list[Any] = []  # in the order in which they end

    def kept(mapping: Any) -> Any:
        mappings.append(mapping)
        return mapping

    try:
        documents = _lenient(text, _decoder(kept) if len(text) < _MAX_PLACED_CHARS else _DECODER)
    except json.JSONDecodeError as error:
        raise ToolError(f"it is not valid JSON: {error}") from error
    spans = list(_braces(text)) if mappings else []
    places = dict(zip(map(id, mappings), spans, strict=True)) if len(spans) == len(mappings) else {}
    return _tables(documents[0] if len(documents) == 1 else documents, file, places)


def _braces(text: str) -> Iterator[tuple[int, int]]:
    """The lines of each pair, in the order in which they end."""
    line, position, opened = 1, 0, []
    while found := _BRACE.match(text, position):
        line, position = line + found[0].count("\n"), found.end()
        if found[1] == "{":
            opened.append(line)
        elif opened:
            yield opened.pop(), line


def _json_start(text: str) -> Records:
    """The records that are whole in the first part of a large list."""
    items: list[Any] = []
    position = text.find("[") + 1
    with suppress(json.JSONDecodeError):
        while (position := text.find("{", position)) >= 0:
            item, position = _DECODER.raw_decode(text, position)
            items.append(item)
    return _records(items, {})


def read_json_lines(data: bytes, file: DataFile) -> list[Records]:
    file.require_no_sheet()
    text = data.decode(errors="replace")
    items, lines, broken = [], [], []
    for number, line in enumerate(text.split("\n"), 1):
        try:
            found = _lenient(line.rstrip(", \t"))
        except json.JSONDecodeError:
            broken.append(number)
        else:
            items += found
            lines += [number for item in found if item is not None]
    if len(broken) > len(items):  # records that span lines, if it is JSON at all
        return _json(text, file)
    records = _records(items, {})
    records.lines = lines[len(lines) - records.count :]  # the first may have been a header
    if broken:
        more = f" and {len(broken) - 1:,} more" if len(broken) > 1 else ""
        said = f"Left out as not valid JSON: line {broken[0]:,}{more}."
        records.notes.append(gap("broken_lines", said))
    return [records]


def read_toml(data: bytes, file: DataFile) -> list[Records]:
    try:
        document = tomllib.loads(text := _whole(data, file))
    except tomllib.TOMLDecodeError as error:
        raise ToolError(f"it is not valid TOML: {error}") from error
    places: Places = {}
    lines = [line.strip() for line in text.rstrip().split("\n")]
    for name, items in _lists(document):
        starts = [number for number, line in enumerate(lines, 1) if line == f"[[{name}]]"]
        for item, start in zip(items, starts, strict=True) if len(items) == len(starts) else ():
            later = (n for n in range(start, len(lines)) if lines[n].startswith("["))
            places[id(item)] = start, next(later, len(lines))
    return _tables(document, file, places)


def read_xml(data: bytes, file: DataFile) -> list[Records]:
    """Attributes and children are keys, and children of one name are a list."""
    parser = expat.ParserCreate("utf-8")
    parser.buffer_text = True
    places: Places = {}
    opened: list[tuple[dict[str, Any], list[str], int]] = [({}, [], 0)]

    def start(_: str, attributes: dict[str, str]) -> None:
        own = {k.rpartition(":")[2]: v for k, v in attributes.items() if k[:5] not in _XML_OWN}
        opened.append((own, [], parser.CurrentLineNumber))

    def end(tag: str) -> None:
        own, texts, line = opened.pop()
        text, name, parent = "".join(texts).strip(), tag.rpartition(":")[2], opened[-1][0]
        value: Any = own or text or None
        if own:
            own |= {"text": text} if text else {}
            places[id(own)] = line, parser.CurrentLineNumber
        if name not in parent:
            parent[name] = value
        elif isinstance(parent[name], list):
            parent[name].append(value)
        else:
            parent[name] = [parent[name], value]

    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler = lambda text: opened[-1][1].append(text)
    try:
        parser.Parse(_whole(data, file), True)
    except expat.ExpatError as error:
        raise ToolError(f"it is not valid XML: {error}") from error
    (root,) = opened[0][0].values()
    # A list of one record is still a list.
    if isinstance(root, dict) and [*map(type, root.values())] == [dict] and not [*_lists(root)]:
        root = {name: [record] for name, record in root.items()}
    return _tables(root, file, places)


def read_yaml(data: bytes, file: DataFile) -> list[Records]:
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

    places: Places = {}

    def placed(self: Any, node: yaml.MappingNode) -> Iterator[Any]:
        mapping: dict[Any, Any] = {}
        last = node.value[-1][0] if node.value else node
        places[id(mapping)] = node.start_mark.line + 1, last.end_mark.line + 1
        yield mapping  # before it is filled, so that an alias inside it finds it
        mapping.update(self.construct_mapping(node))

    loader.add_constructor("tag:yaml.org,2002:map", placed)
    loader.add_constructor(None, untagged)
    try:
        documents = [item for item in yaml.load_all(_whole(data, file), loader) if item is not None]
    except yaml.YAMLError as error:
        raise ToolError(f"it is not valid YAML: {' '.join(str(error).split())}") from error
    return _tables(documents[0] if len(documents) == 1 else documents, file, places)


def _lenient(text: str, decoder: json.JSONDecoder = _DECODER) -> list[Any]:
    try:
        return _documents(text, decoder)
    except json.JSONDecodeError:
        # Files that people edit have comments, and a comma after the last item.
        return _documents(_LAST_COMMA.sub(r"\1", _COMMENT.sub(_uncommented, text)), decoder)


def _documents(text: str, decoder: json.JSONDecoder) -> list[Any]:
    documents, position = [], 0
    while (space := _SPACE.match(text, position)) and space.end() < len(text):
        document, position = decoder.raw_decode(text, space.end())
        documents.append(document)
    return documents


def _uncommented(match: re.Match[str]) -> str:
    return match[1] or "\n" * match[0].count("\n")


def _tables(document: Any, file: DataFile, places: Places) -> list[Records]:
    lists: dict[str, Any] = {} if _is_keyed(document) else dict(_lists(document))
    parts = dict(_parts(document, "")) if file.sheet or _LOCK_FILE.search(file.path) else {}
    if _LOCK_FILE.search(file.path) and not lists:  # it maps the names of packages to records
        maps = {name: part for name, part in parts.items() if name in document and part}
        lists = {name: _packages(part) for name, part in maps.items() if _holds_mappings(part)}
    if file.sheet == "1" and not lists and "1" not in parts:  # as `outline` calls an only table
        return [_records(document, places)]
    if file.sheet not in (None, WHOLE):
        names = [chosen_sheet(str(file.sheet), list(parts))]
    elif file.sheet or not lists:
        return [_records(document, places, may_be_keyed=not file.sheet)]
    else:
        names = sorted(lists, key=lambda name: -len(lists[name]))
    tables = []
    for name in names[: _MAX_LISTED if file.lists_all else 1]:
        tables.append(_records(lists.get(name) or parts[name], places))
        tables[-1].name = name
    if not file.sheet and (len(lists) > 1 or len(_flat(document)) > 1):
        others = ", ".join(repr(name) for name in [*lists, WHOLE][:12] if name != names[0])
        text = f"Read the list {names[0]!r}. For the rest, choose a sheet: {others}."
        tables[0].notes.insert(0, info("one_table", text))
    return tables


def _records(document: Any, places: Places, *, may_be_keyed: bool = True) -> Records:
    notes = []
    if may_be_keyed and _is_keyed(document):
        own = list(document.values())
        items = [{"key": str(key)} | _renamed_key(item) for key, item in document.items()]
    else:
        own = items = document if isinstance(document, list) else [document]
    if _has_header_row(items):
        items = [dict(zip(unique(items[0]), item, strict=True)) for item in items[1:]]
        notes.append(info("header_guessed", "The first list was taken for the header."))
    records = from_dicts([_flat(item) for item in items if item is not None])
    records.notes += notes if items else [EMPTY]
    spans = [places.get(id(item), (0, 0)) for item in own if item is not None] if places else []
    if len(spans) == records.count and (0, 0) not in spans:
        records.lines, records.last_lines = [a for a, _ in spans], [b for _, b in spans]
    return records


def _packages(mapping: dict[Any, Any]) -> list[dict[str, Any]]:
    """What each depends on stays whole, or there would be a column for every package."""
    return [
        {"key": str(key)}
        | {k: json.dumps(v) if isinstance(v, dict) else v for k, v in _renamed_key(item).items()}
        for key, item in mapping.items()
    ]


def _holds_mappings(part: Any) -> bool:
    return isinstance(part, dict) and all(isinstance(value, dict) for value in part.values())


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
    is_several = _holds_mappings(document) and len(document) > 1
    return is_several and bool(set.intersection(*map(set, document.values())))


def _parts(tree: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in tree.items() if isinstance(tree, dict) else ():
        if isinstance(value, list | dict):
            yield f"{prefix}{key}", value
            yield from _parts(value, f"{prefix}{key}.")


def _lists(tree: Any) -> Iterator[tuple[str, list[Any]]]:
    for name, part in _parts(tree, ""):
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
