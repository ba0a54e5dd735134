"""Several roots, each under its folder's name."""

import os

import pytest

from dagrep import FilesystemAgent, SetupError
from dagrep.agent.engine import Engine
from dagrep.tools.fs.roots import Roots
from support.plans import node


@pytest.fixture
def top(tmp_path):
    files = {"docs/a.md": "needle\n", "docs/.env": "needle", "other/x.md": "needle\n"}
    files |= {"deep/src/private/p.txt": "needle\n", "deep/src/m.py": "needle\n"}
    files |= {f"deep/src/many/{n}.txt": "hay\n" for n in range(100)}
    files |= {"deep/src/.gitignore": "*.md\n", "deep/src/ignored.md": "needle\n"}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "docs/out").symlink_to(tmp_path / "other")
    return tmp_path


@pytest.fixture
def run(top):
    def run(tool, deny=(), **args):
        agent = FilesystemAgent([top / "docs", str(top / "deep/src")], deny=deny)
        [result] = agent.run_plan(node("n", tool, **args)).nodes
        return result.error or [row["path"] for row in result.rows]

    return run


def test_each_root_is_a_folder_with_its_own_rules(run):
    assert run("ls") == ["docs", "src"]
    assert run("grep", pattern="needle") == ["docs/a.md", "src/m.py", "src/private/p.txt"]
    assert run("find", name_pattern="*.{md,py}") == ["docs/a.md", "src/m.py"]
    assert run("wc", path="*/*.py") == ["src/m.py"]


@pytest.mark.parametrize(
    "path", ["docs/a.md", "./docs/a.md", "/docs/a.md", r"docs\a.md", "a.md", "TOP/docs/a.md"]
)
def test_every_spelling_of_a_path(run, top, path):
    assert run("cat", path=path.replace("TOP", str(top))) == ["docs/a.md"]


@pytest.mark.parametrize(
    "path", ["..", "other/x.md", "docs/../other/x.md", "docs/out/x.md", "src/../..", "TOP"]
)
def test_what_lies_between_the_roots_is_outside(run, top, path):
    assert "not found" in run("cat", path=path.replace("TOP", str(top)))


@pytest.mark.parametrize(
    "glob", ["private/**", "src/private/**", "/private", "TOP/deep/src/private/*"]
)
def test_a_deny_rule_holds_however_it_is_written(run, top, glob):
    deny = [glob.replace("TOP", str(top))]
    assert run("grep", deny, pattern="needle") == ["docs/a.md", "src/m.py"]


def test_namesakes_are_told_apart_in_any_order(tmp_path):
    folders = [tmp_path / name for name in ("old/src", "new/src", "lib")]
    for folder in folders:
        folder.mkdir(parents=True)
    assert Roots(folders).named == Roots(folders[::-1]).named
    assert sorted(Roots(folders).named) == ["lib", "new-src", "old-src"]


def test_a_repeated_root_is_one_and_a_nested_one_is_refused(top):
    assert not Roots([top / "docs", top / "docs/../docs"]).several
    with pytest.raises(SetupError, match="is inside"):
        FilesystemAgent([top, top / "docs"])


def test_a_server_takes_several_and_maps_them(top, mock, monkeypatch):
    monkeypatch.setenv("DAGREP_ROOT", f"{top / 'docs'}{os.pathsep}{top / 'other'}")
    assert list(Engine(None).open().roots.named) == ["docs", "other"]
    mock.says("Hello.")
    FilesystemAgent([top / "docs", top / "other"]).chat("Hello")
    assert "a.md" in mock.told() and "x.md" in mock.told()
