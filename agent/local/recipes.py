"""What a weak model calls in place of tools. It cannot chain them, so each recipe is a whole plan.

A recipe's parameters say what it may be given, and the grammar offers the real choices.
"""

import inspect
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase

from dagrep.agent.answer import markdown
from dagrep.agent.errors import PlanError
from dagrep.agent.local.grammar import either, literal
from dagrep.agent.local.mentions import Mentions, Table
from dagrep.agent.plan.nodes import NUMBERED
from dagrep.agent.plan.parser import parse_plan

_CONDITION = re.compile(r"(.+?) (=|!=|<=?|>=?) (.+)", re.DOTALL)
_DECLARES = "class|def|fn|func|function|interface|struct|type"
_TOP = "descending=true, limit=5"
_MARK = re.compile(rf"#(?={NUMBERED.pattern}\b)", re.IGNORECASE)
_COMPARISONS = ("=", "<", "<=", ">", ">=")


def search(question: str, path: str) -> str:
    return f"n1 = {_search(question, path)}"


def definition(question: str, name: str, path: str) -> str:
    outline = f"n1 = outline(name={_value(name)}, path={_value(path)})"
    if name.isalpha() and name.islower():  # a plain word is assigned all over a program
        return f"{outline}\nn2 = {_search(question, path)} UNLESS #n1"
    word = re.escape(name.rpartition(".")[2])
    # An outline has no variables and settings.
    declared = rf"^\s*(\w+\s+)*[\"']?{word}[\"']?\s*(:|=($|[^=]))|\b({_DECLARES}) {word}\b"
    return f"""{outline}
        n2 = grep(pattern={_value(declared)}, path={_value(path)})
        n3 = {_search(question, path)} UNLESS #n2"""


def find_text(question: str, exact: str, path: str) -> str:
    return f"n1 = {_grep(exact, path)}\nn2 = {_search(question, path)} UNLESS #n1"


def read(_: str, file: str) -> str:
    return f"n1 = head(path={_value(file)}, lines=20)"


def list_files(_: str, folder: str, glob: str) -> str:
    return f"{count_files(_, folder, glob)}\n#n1"


def find_largest(_: str, folder: str, glob: str, measure: str) -> str:
    found = f"n1 = {_find(folder, glob)}"
    if measure == "lines":
        return f'{found}\nn2 = wc(path=#n1)\nn3 = sort(input=#n2, by="lines", {_TOP})'
    return f'{found}\nn2 = sort(input=#n1, by="size", {_TOP})'


def count_files(_: str, folder: str, glob: str) -> str:
    return f"""
        n1 = {_find(folder, glob)}
        ANSWER: Files{_like(glob)} in {_place(folder)}, at any depth: #n1.rows."""


def count_folders(_: str, folder: str) -> str:
    return f"""
        n1 = ls(path={_value(folder)})
        n2 = filter(input=#n1, field="type", value="dir")
        ANSWER: Folders directly in {_place(folder)}: #n2.rows.\n#n2"""


def count_lines(_: str, path: str, glob: str) -> str:
    glob = _narrowing(glob, path)
    files = _like(glob) and f" of files{_like(glob)}"
    return f"""
        n1 = {_find(path, glob)}
        n2 = wc(path=#n1)
        n3 = count(input=#n2, sum="lines")
        ANSWER: Lines{files} in {_place(path)}: #n3.sum."""


def count_matches(_: str, unit: str, text: str, path: str, glob: str) -> str:
    glob = _narrowing(glob, path)
    holding = f"in {_place(path)} that contain “{_words(text)}”"
    files = _like(glob) and f" of files{_like(glob)}"
    answers = {
        "files": f"Files{_like(glob)} {holding}: #n2.rows. Matching lines: #n1.rows.",
        "lines": f"Lines{files} {holding}: #n1.rows. Matching files: #n2.rows.",
    }
    return f"""
        n1 = {_grep(text, path, glob)}
        n2 = count(input=#n1, by="path")
        ANSWER: {answers[unit]}"""


def count_definitions(_: str, kind: str, path: str) -> str:
    return f"""
        n1 = outline(path={_value(path)})
        n2 = filter(input=#n1, field="kind", value={_value(kind)})
        ANSWER: {kind.capitalize()} definitions in {_place(path)}: #n2.rows."""


def search_table(question: str, table: str, where: Sequence[str]) -> str:
    nodes, last = _records(table, where)
    return f"{nodes}\nn{last + 1} = {_search(question, '.')} UNLESS #n{last}"


def count_rows(_: str, table: str, where: Sequence[str] = ()) -> str:
    nodes, last = _records(table, where)
    return f"{nodes}\nANSWER: Records in {_selection(table, where)}: #n{last}.rows."


def add_up(_: str, table: str, column: str, where: Sequence[str] = ()) -> str:
    nodes, last = _records(table, where)
    return f"""{nodes}
        n{last + 1} = count(input=#n{last}, sum={_value(column)})
        ANSWER: The sum of {_words(column)} in {_selection(table, where)}: #n{last + 1}.sum."""


def rank_rows(_: str, table: str, column: str, order: str, where: Sequence[str] = ()) -> str:
    nodes, last = _records(table, where)
    top = _TOP if order == "highest" else _TOP.replace("true", "false")
    return f"{nodes}\nn{last + 1} = sort(input=#n{last}, by={_value(column)}, {top})"


RECIPES: dict[str, Callable[..., str]] = {
    recipe.__name__: recipe
    for recipe in (
        *(search, definition, find_text, read, list_files, find_largest),
        *(count_files, count_folders, count_lines, count_matches, count_definitions),
        *(search_table, count_rows, add_up, rank_rows),
    )
}


def expand(reply: str, question: str, marked: Sequence[str] = ()) -> str:
    """The plan that a reply stands for. One that was cut off stands for a search."""
    with suppress(PlanError):
        call = parse_plan(reply).nodes[0]
        names = [name for name in marked if name.isidentifier() and "_" in name]
        recipe, args = RECIPES.get(call.tool), call.args
        if recipe is search and names:  # it would split the name into common words
            recipe, args = definition, args | {"name": names[0]}
        if recipe and not call.problem:
            return recipe(question, **args).replace("\n        ", "\n").strip()
    return search(question, ".")


def _search(question: str, path: str) -> str:
    # Every passage of a file has the words of its path.
    query = question.replace(path, "") if "/" in path else question
    query = query if re.search(r"\w", query) else question
    return f"search(query={_value(query)}, path={_value(path)}, limit=5)"


def _find(path: str, glob: str) -> str:
    return f'find(path={_value(path)}, name_pattern={_value(glob)}, type="file")'


def _grep(text: str, path: str, glob: str = "*") -> str:
    options = f", glob={_value(glob)}" if glob != "*" else ""
    options += ", ignore_case=true" if text.islower() and "_" not in text else ""
    return f"grep(pattern={_value(text)}, path={_value(path)}, literal=true{options})"


def _narrowing(glob: str, path: str) -> str:
    """A glob that the path itself matches says nothing more."""
    return "*" if fnmatchcase(path.rpartition("/")[2], glob) else glob


def _like(glob: str) -> str:
    return "" if glob == "*" else f" named {_words(glob)}"


def _records(table: str, where: Sequence[str]) -> tuple[str, int]:
    """The nodes that select the records, and the number of the last."""
    nodes = [f"n1 = table(path={_value(table)})"]
    for number, condition in enumerate(filter(None, map(_CONDITION.fullmatch, where)), 1):
        field, op, value = map(_value, condition.groups())
        nodes.append(
            f"n{number + 1} = filter(input=#n{number}, field={field}, op={op}, value={value})"
        )
    return "\n".join(nodes), len(nodes)


def _selection(table: str, where: Sequence[str]) -> str:
    return _words(table) + (f" with {' and '.join(map(_words, where))}" if where else "")


def _place(path: str) -> str:
    return "the folder" if path == "." else _words(path)


def _value(text: str) -> str:
    return json.dumps(_MARK.sub("##", text), ensure_ascii=False)


def _words(text: str) -> str:
    return _MARK.sub("##", markdown.inline(text))


def recipe_grammar(found: Mentions) -> str:
    """A recipe is left out if the question offers nothing for one of its parameters."""
    general = {
        "path": _one_of(found.paths),
        "file": _one_of(found.files),
        "folder": _one_of(found.starts),
        "glob": _one_of(found.globs),
        "name": _one_of(found.names),
        "exact": _one_of(found.marked),
        "text": _one_of(found.marked or found.phrases),
        "unit": _one_of(["files", "lines"]),
        "measure": _one_of(["lines", "bytes"]),
        "kind": _one_of(["class", "function", "method"]),
    }
    calls = [*_calls(general)]
    for table in found.tables:
        where = _where(table, found.numbers)
        calls += _calls(
            {
                "table": _one_of([table.path]),
                "column": _one_of(table.numeric),
                "order": _one_of(["highest", "lowest"]),
                "where": where,
            }
        )
    return f'root ::= "n1 = " {either(calls)}\n'


def _calls(choices: dict[str, str | None]) -> Iterator[str]:
    for name, recipe in RECIPES.items():
        _, *parameters = inspect.signature(recipe).parameters.values()
        wanted = [p.name for p in parameters if choices.get(p.name) or p.default is p.empty]
        if all(map(choices.get, wanted)):
            pairs = ' ", " '.join(f"{literal(f'{key}=')} {choices[key]}" for key in wanted)
            yield f'{literal(f"{name}(")} {pairs} ")"'


def _where(table: Table, numbers: list[str]) -> str | None:
    """A condition for each column whose value is named, and perhaps one for a number."""
    conditions = [
        _one_of(f"{column} {op} {value}" for op in ("=", "!=") for value in values)
        for column, values in table.values.items()
    ]
    named = " ".join(value for values in table.values.values() for value in values)
    comparison = _one_of(
        f"{column} {op} {number}"
        for column in table.numeric
        for op in _COMPARISONS
        for number in numbers
        if number not in named
    )
    if conditions:
        more = f' (", " {comparison})?' if comparison else ""
        return '"[" ' + ' ", " '.join(map(str, conditions)) + f'{more} "]"'
    return comparison and f'"[" {comparison}? "]"'


def _one_of(values: Iterable[str]) -> str | None:
    choices = [literal(json.dumps(value, ensure_ascii=False)) for value in values]
    return either(choices) if choices else None
