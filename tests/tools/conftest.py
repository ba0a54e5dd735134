import os
from pathlib import Path

import orjson
import pytest

from dagrep.tools.call.call import Call, Limits
from dagrep.tools.catalog import TOOLS
from dagrep.tools.core.references import Data
from dagrep.tools.core.result import Result
from dagrep.tools.fs.sandbox import Sandbox
from dagrep.tools.ripgrep import prefilter


class Folder:
    """A real folder, and the tools on it."""

    def __init__(self, root: Path):
        self.root = root
        self.options = {}
        self.limits = Limits()
        root.mkdir(parents=True)

    def write(self, files):
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return self

    def link(self, name, target):
        os.symlink(target, self.root / name)

    def sandbox(self):
        return Sandbox(self.root, **self.options)

    def call(self):
        return Call(self.sandbox(), self.limits)

    def run(self, tool, call=None, /, **written):
        definition = TOOLS[tool]
        result = definition.run(definition.arguments.parse(written), call or self.call())
        # What holds for every result is checked on every one.
        orjson.dumps([result.rows, result.notes])
        assert all(tuple(row) == result.columns for row in result.rows[:50])
        return result

    def paths(self, tool, /, **written):
        return self.run(tool, **written).column("path")

    def texts(self, tool, /, **written):
        return self.run(tool, **written).column("text")

    def notes(self, tool, /, **written):
        return "\n".join(self.run(tool, **written).note_texts)


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path / "project")


@pytest.fixture(scope="session")
def new_folder(tmp_path_factory):
    """For property tests, which need a folder for each example."""
    return lambda: Folder(tmp_path_factory.mktemp("example") / "project")


@pytest.fixture(params=["direct", "prefiltered"])
def either_search(request, monkeypatch):
    """grep searches a few files directly and prefilters many. Both must give the same rows."""
    if request.param == "prefiltered":
        monkeypatch.setattr(prefilter, "FEW_FILES", 0)


@pytest.fixture(scope="session")
def data():
    """A reference to one column of values, or to rows."""

    def reference(values, column=None, columns=()):
        if column is None:
            return Data("#node1", Result(list(values), columns))
        rows = [{column: value, "other": 0} for value in values]
        return Data(f"#node1.{column}", Result(rows, (column, "other")), column)

    return reference
