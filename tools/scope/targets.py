"""The arguments that say which files a tool is about."""

import itertools
import math
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field

from dagrep.tools.core.arguments import STRINGS, Role, listed, taken_by
from dagrep.tools.core.errors import ToolError
from dagrep.tools.core.references import Data, Spliced
from dagrep.tools.core.result import value_text
from dagrep.tools.fs import globs
from dagrep.tools.fs.paths import unquoted

MAX_COMBINATIONS = 1_000_000


@dataclass(frozen=True, slots=True)
class Target:
    """A path, and the glob that it is if nothing has that very name."""

    text: str
    glob: str | None = None


def _targets(value: Any) -> tuple[Target, ...]:
    found: list[Target] = []
    for item in listed(value):
        if isinstance(item, Data):
            found += map(Target, _names(item))
        elif isinstance(item, Spliced):
            found += _spliced(item)
        elif isinstance(item, str):
            glob = _glob(unquoted(item)) if globs.has_magic(item) else None
            found.append(Target(item, glob))
        elif type(item) is int:  # a folder such as 2024
            found.append(Target(str(item)))
        else:
            raise ValueError("must be a path, a glob, a reference or a list of these")
    return tuple(dict.fromkeys(found))


def _names(data: Data) -> list[str]:
    columns = data.result.columns
    if data.column is None and len(columns) > 1 and "path" not in columns:
        raise ToolError(
            f"{data.label} has no column 'path'; name one, as in {data.label}.{columns[0]}"
        )
    column = data.column or (columns[0] if len(columns) == 1 else "path")
    # A blank would mean the root.
    names = dict.fromkeys(map(value_text, data.result.column(column)))
    return [name for name in names if name.strip()]


def _spliced(spliced: Spliced) -> list[Target]:
    choices = [
        [(part, _glob(part))]
        if isinstance(part, str)
        else [(name, globs.escape(name)) for name in _names(part)]
        for part in spliced.parts
    ]
    if math.prod(map(len, choices)) > MAX_COMBINATIONS:
        raise ToolError("the references in this path give too many combinations; use FOR_EACH")
    magic = any(isinstance(part, str) and globs.has_magic(part) for part in spliced.parts)
    return [
        Target("".join(text for text, _ in parts), "".join(g for _, g in parts) if magic else None)
        for parts in itertools.product(*choices)
    ]


def _glob(written: str) -> str:
    return written.replace("\\", "/")


def _filters(value: Any) -> tuple[str, ...] | None:
    found: list[str] = []
    items = [item for item in listed(value) if item not in (None, "")]
    for item in items:
        if isinstance(item, str):
            found += _alternatives(unquoted(item))
        else:
            found += [target.glob or globs.escape(target.text) for target in _targets(item)]
    return tuple(found) if items else None


def _alternatives(written: str) -> list[str]:
    """`*.py, *.md` and `*.py|*.md` are two globs; a name may hold a comma too."""
    glob = _glob(written)
    parts = [part.strip() for part in glob.replace("|", ",").split(",")]
    several = "{" not in glob and "[" not in glob and all(map(globs.has_magic, parts))
    return parts if several else [glob]


Paths = Annotated[tuple[Target, ...], taken_by(_targets, STRINGS), Role.PATHS]
ROOT_BY_DEFAULT: Any = Field(
    ".", validate_default=True, description="File, folder, glob, list or reference"
)
# Globs that narrow a search. None lets everything through; an empty reference, nothing.
Filters = Annotated[tuple[str, ...] | None, taken_by(_filters, STRINGS), Role.DATA]


def may_be_a_tree(paths: tuple[Target, ...]) -> bool:
    """A guess from the spelling alone, for a scheduler that must not touch the disk."""
    return len(paths) > 100 or any(
        target.glob or "." not in globs.split(target.text)[1].lstrip(".") for target in paths
    )
