"""Imports the user's own tools, named as MODULE:NAME."""

import sys
from collections.abc import Iterable
from contextlib import redirect_stdout
from functools import cache
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from dagrep.agent.errors import SetupError
from dagrep.cli import lazy_exports

if TYPE_CHECKING:
    from langchain_core.tools import BaseTool


def load_tools(specs: Iterable[str]) -> list["BaseTool"]:
    return [tool for spec in specs for tool in _load(spec)]


def _load(spec: str) -> list["BaseTool"]:
    from langchain_core.tools import BaseTool

    where, _, name = spec.rpartition(":")
    if not where or not name.isidentifier():
        raise SetupError(f"Write tools as MODULE:NAME, as in my_tools.py:lookup, not {spec!r}.")
    module = _import(where)
    if not hasattr(module, name):
        known = [key for key, value in vars(module).items() if isinstance(value, BaseTool)]
        raise SetupError(f"{where} has no {name!r}. Its tools are: {', '.join(known) or 'none'}.")
    found = getattr(module, name)
    tools = list(found) if isinstance(found, list | tuple) else [found]
    if not all(isinstance(tool, BaseTool) for tool in tools):
        raise SetupError(f"{spec} is not a LangChain tool or a list of them. Add @tool to it.")
    return tools


def _import(where: str) -> ModuleType:
    lazy_exports.uninstall()
    file = Path(where).expanduser()
    is_file = where.endswith(".py") or file.is_file()
    try:
        with redirect_stdout(sys.stderr):
            return _from_file(file.resolve()) if is_file else _from_name(where)
    except (Exception, SystemExit) as error:  # the user's code may raise anything
        raise SetupError(
            f"Cannot import {where} ({type(error).__name__}: {error}). "
            "Check the name and the code; DAGREP_DEBUG=1 shows where it failed."
        ) from error


def _from_name(name: str) -> ModuleType:
    _also_search(Path.cwd())
    return import_module(name)


@cache  # --tools and --write-tools often name the same file
def _from_file(file: Path) -> ModuleType:
    _also_search(file.parent)
    # Under a name of its own, since `json.py` must not replace json.
    spec = spec_from_file_location(f"dagrep_tools_{file.stem}", file)
    if not spec or not spec.loader:
        raise ImportError("it is not a Python file")
    module = sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _also_search(folder: Path) -> None:
    """Last, so that no file there can pose as a library that is installed."""
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
