"""Facts about a Python package, from `ast` and plain text. Nothing here uses dagrep."""

import ast
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

# A question, and what its answer must state.
Asked = tuple[str, Any]
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


class Source:
    def __init__(self, root: Path) -> None:
        self.root = root

    def files(self, glob: str) -> list[str]:
        found = (path for path in self.root.glob(glob) if path.is_file())
        return sorted(path.relative_to(self.root).as_posix() for path in found)

    def text(self, path: str) -> str:
        return (self.root / path).read_text(encoding="utf-8")

    def lines(self, path: str) -> int:
        return len(self.text(path).splitlines())

    def holding(self, glob: str, pattern: str) -> list[str]:
        return [path for path in self.files(glob) if re.search(pattern, self.text(path), re.M)]

    def found(self, path: str, pattern: str) -> str:
        """What the pattern captures, which must be one thing."""
        (value,) = set(re.findall(pattern, self.text(path), re.M))
        return value

    def tree(self, path: str) -> ast.Module:
        return ast.parse(self.text(path))

    def classes(self, path: str) -> list[ast.ClassDef]:
        return [node for node in self.tree(path).body if isinstance(node, ast.ClassDef)]

    def functions(self, path: str, within: str | None = None) -> list[Any]:
        return [node for node in self._body(path, within) if isinstance(node, FUNCTIONS)]

    def value(self, path: str, name: str, within: str | None = None) -> Any:
        """The constant that a module, or a class in it, assigns to the name."""
        for node in self._body(path, within):
            targets = getattr(node, "targets", [getattr(node, "target", None)])
            if name in (getattr(target, "id", None) for target in targets):
                return _constant(node.value)
        raise LookupError(f"{path} does not assign {name}")

    def subclasses(self, glob: str, base: str) -> list[tuple[str, str]]:
        """The path and name of each class that names the base itself."""
        return [
            (path, node.name)
            for path in self.holding(glob, base)
            for node in ast.walk(self.tree(path))
            if isinstance(node, ast.ClassDef) and base in map(last_name, node.bases)
        ]

    def calls(self, path: str, name: str) -> list[ast.Call]:
        nodes = ast.walk(self.tree(path))
        return [n for n in nodes if isinstance(n, ast.Call) and last_name(n.func) == name]

    def _body(self, path: str, within: str | None) -> list[Any]:
        owners = [node for node in self.classes(path) if node.name == within]
        return (owners[0] if within else self.tree(path)).body


def last_name(node: ast.expr) -> str:
    return ast.unparse(node.func if isinstance(node, ast.Call) else node).rpartition(".")[2]


def _constant(node: ast.expr) -> Any:
    if isinstance(node, ast.BinOp):
        left, right = _constant(node.left), _constant(node.right)
        return left**right if isinstance(node.op, ast.Pow) else left * right
    return ast.literal_eval(node)


def counted(names: Iterable[str]) -> list[Any]:
    """A list with its length, so that an answer which names too many is wrong."""
    distinct = sorted(set(names))
    assert distinct
    return [len(distinct), *distinct]


def pairs(values: Mapping[str, Any]) -> list[str]:
    assert values
    return [f"{label} & {spelled(value)}" for label, value in values.items()]


def top(values: Mapping[str, Any], count: int) -> list[str]:
    ranked = Counter(values).most_common()
    assert ranked[count - 1][1] != ranked[count][1], f"a tie: {ranked[: count + 1]}"
    return pairs(dict(ranked[:count]))


def spelled(value: Any) -> str:
    return f"{value:.2f}" if isinstance(value, float) else str(value)
