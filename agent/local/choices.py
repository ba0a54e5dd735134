"""A GBNF grammar for one call of a recipe, with only the values that the question names."""

import inspect
import json
from collections.abc import Iterable, Iterator

from dagrep.agent.local.grammar import either, literal
from dagrep.agent.local.mentions import Mentions, Table
from dagrep.agent.local.recipes import RECIPES

_COMPARISONS = ("=", "<", "<=", ">", ">=")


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
