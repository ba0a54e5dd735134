"""Keeps the providers' clients from importing the parts of themselves that go unused.

A generated client has a class for everything in its API, and its `__init__` files import them all.
Here such a file is read instead of run, and each name that it would import is imported when it is
first asked for. Asking for any other name runs the file after all.
That is enough for dagrep's own use of them, but `dir()`, patching and threads can tell. So the
library never does it, and the command undoes it before it runs a user's code.
"""

import ast
import re
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import find_spec, resolve_name
from types import ModuleType
from typing import Any

_PACKAGES = re.compile(
    r"((anthropic|langsmith)\.(resources|types)|openai\.types)(\..+)?"
    r"|anthropic|langchain_openai|langgraph_sdk"
)
_unrun: dict[ModuleType, SourceFileLoader] = {}


def install() -> None:
    # Behind the finders of others, by which a tracer learns that a client is imported.
    sys.meta_path.insert(sys.meta_path.index(PathFinder), _Finder())


def uninstall() -> None:
    """Leaves every package as an ordinary import would have."""
    sys.meta_path[:] = [each for each in sys.meta_path if not isinstance(each, _Finder)]
    for module in list(_unrun):
        _run(module)


def _run(module: ModuleType) -> None:
    if loader := _unrun.pop(module, None):
        del vars(module)["__getattr__"]
        SourceFileLoader.exec_module(loader, module)


class _Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if _PACKAGES.fullmatch(name) else None
        if spec and isinstance(spec.loader, SourceFileLoader) and spec.loader.is_package(name):
            spec.loader = _Loader(name, spec.loader.path)
        return spec


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        statements = ast.parse(self.get_data(self.path)).body
        imported = _imported(statements, self.name)

        def attribute(name: str) -> Any:
            if name in imported:
                home, original = imported[name]
                return getattr(__import__(home, fromlist=[original]), original)
            if find_spec(f"{self.name}.{name}"):
                return import_module(f"{self.name}.{name}")
            _run(module)
            return getattr(module, name)

        vars(module)["__getattr__"], _unrun[module] = attribute, self
        for statement in statements:
            match statement:
                case ast.Expr(ast.Call(ast.Name(name), [], [])):  # as to obey ANTHROPIC_LOG
                    attribute(name)()


def _imported(statements: list[ast.stmt], package: str) -> dict[str, tuple[str, str]]:
    """For each name that these take from another module: that module, and its name there."""
    imported: dict[str, tuple[str, str]] = {}
    for statement in statements:
        if isinstance(statement, ast.ImportFrom):
            home = resolve_name("." * statement.level + (statement.module or ""), package)
            if home != package:
                imported |= {n.asname or n.name: (home, n.name) for n in statement.names}
    return imported
