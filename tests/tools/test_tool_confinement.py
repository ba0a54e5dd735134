"""Nothing outside the root is read, and nothing inside it can hang or take over a tool."""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dagrep.tools.core.errors import ToolError
from dagrep.tools.fs import opener
from dagrep.tools.look.folder_map import folder_map
from dagrep.tools.ripgrep import process as ripgrep

FILE_TOOLS = {name: {} for name in ("find", "ls", "tree", "cat", "head", "tail", "wc")}
FILE_TOOLS["grep"] = {"pattern": "."}


def with_a_neighbour(folder):
    outside = folder.root.with_name("project-outside")
    outside.mkdir()
    (outside / "a").write_text("CANARY\n")
    (outside / "CANARY").write_text("CANARY\n")
    folder.write({"a": "fine\n", "d/a": "fine\n"})
    links = {"out": outside, "up": "..", "leak": outside / "a", "d/back": "..", "loop": "loop"}
    for name, target in links.items():
        folder.link(name, target)
    return outside


@pytest.fixture(scope="module")
def linked(new_folder):
    folder = new_folder()
    return folder, with_a_neighbour(folder)


STEPS = ["..", ".", "", "a", "d", "out", "up", "leak", "back", "loop", "*", "**", "{..,d}"]


@pytest.mark.parametrize("has_dir_fd", [True, False])
@given(
    start=st.sampled_from(["", "/", "ROOT/", "OUTSIDE/", "project/", "file://OUTSIDE/"]),
    steps=st.lists(st.sampled_from([*STEPS, "project", "project-outside"]), max_size=4),
    separator=st.sampled_from("/\\"),
)
def test_no_path_leaves_the_root(linked, has_dir_fd, start, steps, separator):
    folder, outside = linked
    start = start.replace("ROOT", str(folder.root)).replace("OUTSIDE", str(outside))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(opener, "HAS_DIR_FD", has_dir_fd)
        assert folder.texts("grep", pattern=".") == ["fine", "fine"]
        for tool, extra in FILE_TOOLS.items():
            with suppress(ToolError):
                result = folder.run(tool, path=start + separator.join(steps), **extra)
                assert "CANARY" not in repr(result)
                for path in result.column("path"):
                    assert (folder.root / path).resolve().is_relative_to(folder.root)


@pytest.mark.parametrize("path", ["leak", "out/a", "../project-outside/a", "out/*", "up"])
def test_a_path_out_of_the_root_is_refused_in_words(linked, path):
    with pytest.raises(ToolError, match="nothing outside is read"):
        linked[0].run("cat", path=path)


def test_links_inside_the_root_work_when_named_and_are_not_walked(linked):
    folder, _ = linked
    assert folder.paths("cat", path="d/back/d/a") == ["d/a"]
    assert folder.paths("find", type="link") == ["d/back"]
    assert "links were not followed: leak" in folder.notes("grep", pattern="fine")


@pytest.mark.parametrize("has_dir_fd", [True, False])
@pytest.mark.parametrize("path", ["leak", "out/a", "..", "../project-outside/a"])
def test_the_opener_refuses_by_itself(linked, monkeypatch, path, has_dir_fd):
    monkeypatch.setattr(opener, "HAS_DIR_FD", has_dir_fd)
    with linked[0].sandbox().opener() as files, pytest.raises(OSError):
        files.open(path)


@pytest.mark.usefixtures("either_search")
@pytest.mark.parametrize("swapped", ["d", "d/a"])
@pytest.mark.parametrize("path", ["d/a", "d"])
def test_a_link_swapped_in_just_before_ripgrep_starts(folder, monkeypatch, swapped, path):
    outside, spawn = with_a_neighbour(folder), ripgrep._spawn

    def swap_then_spawn(*arguments):
        if not (folder.root / swapped).is_symlink():
            (folder.root / swapped).rename(folder.root / "moved")
            folder.link(swapped, outside / swapped[2:])
        return spawn(*arguments)

    monkeypatch.setattr(ripgrep, "_spawn", swap_then_spawn)
    with suppress(ToolError):
        assert "CANARY" not in repr(folder.run("grep", pattern=".", path=path))
    assert (folder.root / "d/a").read_text() == "CANARY\n"


@pytest.mark.parametrize("swapped", ["d", "d/a"])
def test_a_link_swapped_in_between_the_check_and_the_open(folder, monkeypatch, swapped):
    outside, real_open = with_a_neighbour(folder), opener.Opener.open

    def swap_then_open(self, path):
        self.close()
        (folder.root / swapped).rename(folder.root / "moved")
        folder.link(swapped, outside / swapped[2:])
        return real_open(self, path)

    monkeypatch.setattr(opener.Opener, "open", swap_then_open)
    with pytest.raises(ToolError, match="cannot be read"):
        folder.run("cat", path="d/a")


@pytest.mark.usefixtures("either_search")
def test_a_fifo_never_hangs_even_as_an_ignore_file(folder):
    folder.write({"a": "x\n", ".git/info/keep": ""})
    for name in ("pipe", ".gitignore", ".git/info/exclude"):
        os.mkfifo(folder.root / name)
    for tool, extra in FILE_TOOLS.items():
        result = folder.run(tool, path=".", **extra)
        assert result.column("path") == ["a"]
        assert "not a regular file: .gitignore, pipe" in result.note_texts[0]
        with pytest.raises(ToolError, match="not a regular file"):
            folder.run(tool, path="pipe", **extra)
    assert "a 2 B" in folder_map(folder.call(), 600).text


def test_the_root_supplies_neither_ripgrep_nor_its_config(folder, monkeypatch, tmp_path):
    real = ripgrep.program(folder.sandbox())
    folder.write({"a": "x\n", "rg": "#!/bin/sh\nexit 1\n", "config": "--invert-match\n"})
    (folder.root / "rg").chmod(0o755)
    monkeypatch.chdir(folder.root)
    monkeypatch.setenv("RIPGREP_CONFIG_PATH", str(folder.root / "config"))
    monkeypatch.setenv("PATH", f".::{folder.root}")
    monkeypatch.setattr(ripgrep, "installed", lambda: None)
    with pytest.raises(ToolError, match=r"ripgrep is missing.*DAGREP_RIPGREP"):
        folder.run("grep", pattern="x", path="a")
    (tmp_path / "rg").symlink_to(real)
    monkeypatch.setenv("PATH", f".:{folder.root}:{tmp_path}")
    assert folder.texts("grep", pattern="x", path="a") == ["x"]


def test_a_wrong_ripgrep_setting_is_named(folder, tmp_path):
    folder.write({"a": "x\n"}).options = {"ripgrep": tmp_path / "absent"}
    with pytest.raises(ToolError, match=r"cannot run .*absent"):
        folder.run("grep", pattern="x")


UNPRIVILEGED = """
import os, sys
from pathlib import Path
from dagrep.tools.call.call import Call, Limits
from dagrep.tools.catalog import TOOLS
from dagrep.tools.core.errors import ToolError
from dagrep.tools.fs.sandbox import Sandbox

def run(name, **written):
    try:
        result = TOOLS[name].run(TOOLS[name].arguments.parse(written), Call(sandbox, Limits()))
        print(result.column("path"), result.complete, *result.note_texts)
    except ToolError as error:
        print(error)

sandbox = Sandbox(sys.argv[1], ripgrep=Path(sys.argv[2]))
for tool in TOOLS.values():  # the interpreter's own files may be out of reach afterwards
    tool.arguments.model_json_schema()
import encodings.utf_8_sig, resource
if os.geteuid() == 0:
    os.setresuid(65534, 65534, 0)
run("find", name_pattern="*.md")
run("grep", pattern="x")
run("cat", path="many/shut.txt")
run("cat", path="locked/a.md")
"""


def test_what_cannot_be_read_is_skipped_with_a_note(folder):
    with tempfile.TemporaryDirectory() as public:
        os.chmod(public, 0o755)
        program = shutil.copy(ripgrep.program(folder.sandbox()), public)
        folder = type(folder)(Path(public, "project"))
        folder.write({"ok.md": "x", "locked/a.md": "x", "many/shut.txt": "x"})
        folder.write({f"many/{n}.txt": "" for n in range(100)}).link("dangling.md", "gone")
        for name in ("locked", "many/shut.txt"):
            (folder.root / name).chmod(0)
        command = [sys.executable, "-c", UNPRIVILEGED, folder.root, program]
        find, grep, *cats = subprocess.check_output(command, text=True).splitlines()
    assert find.startswith("['ok.md'] False Could not be read: locked/ (permission denied)")
    assert "dangling.md" in find
    assert grep.startswith("['ok.md'] False")
    assert "many/shut.txt (permission denied)" in grep
    assert ["permission denied" in line.lower() for line in cats] == [True, True]


def test_imports_need_neither_langchain_nor_posix():
    script = (
        "import os, sys\n"
        "del os.O_NOFOLLOW, os.O_DIRECTORY, os.O_NONBLOCK, os.pread\n"
        "os.supports_dir_fd = set()\n"
        "sys.modules.update(resource=None, langchain_core=None)\n"
        "import dagrep.tools.catalog, dagrep.tools.look.folder_map\n"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
