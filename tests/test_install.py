"""The package, installed outside the checkout, beside a host's own `agent.py` and `tools/`."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from support.plans import node

ROOT = Path(__file__).parents[1]
FOLDERS = {
    "app": "dagrep",
    "agent": "dagrep/agent",
    "graphs": "dagrep/graphs",
    "tools": "dagrep/tools",
}
UV = os.environ.get("UV") or shutil.which("uv") or str(ROOT / ".uv/bin/uv")


def call(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """The working tree as a git repository of its own."""
    copy = tmp_path_factory.mktemp("source")
    for folder in FOLDERS:
        shutil.copytree(ROOT / folder, copy / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, copy)
    call("git", "init", "-q", cwd=copy)
    call("git", "add", ".", cwd=copy)
    call(
        "git", "-c", "user.name=t", "-c", "user.email=t@example.com", "commit", "-qm", "t", cwd=copy
    )
    return copy


@pytest.fixture(scope="module")
def wheel(source, tmp_path_factory):
    built = tmp_path_factory.mktemp("wheel")
    call(UV, "build", "--wheel", "--out-dir", built, source)
    return next(built.glob("*.whl"))


def test_the_wheel_holds_all_of_dagrep_and_nothing_else(source, wheel):
    expected = {
        f"{package}/{file.relative_to(source / folder).as_posix()}"
        for folder, package in FOLDERS.items()
        for file in (source / folder).rglob("*")
        if file.is_file()
    }
    assert {
        name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info" not in name
    } == expected


def test_an_editable_install_finds_a_new_subpackage(source, tmp_path):
    checkout, environment = shutil.copytree(source, tmp_path / "checkout"), tmp_path / "environment"
    call(UV, "venv", "--python", sys.executable, environment)
    call(UV, "pip", "install", "--python", environment, "--no-deps", "--editable", checkout)
    for folder in FOLDERS:
        (checkout / folder / "new").mkdir()
        (checkout / folder / "new/__init__.py").touch()
    names = ", ".join(f"{package.replace('/', '.')}.new" for package in FOLDERS.values())
    call(environment / "bin/python", "-c", f"import {names}", cwd=tmp_path)


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_it_runs_in_a_host_application(origin, source, wheel, tmp_path, project, mock):
    environment, host = tmp_path / "environment", tmp_path / "host"
    call(UV, "venv", "--python", sys.executable, environment)
    wanted = wheel if origin == "wheel" else f"git+{source.as_uri()}"
    call(UV, "pip", "install", "--python", environment, wanted)
    (host / "tools").mkdir(parents=True)
    (host / "tools/__init__.py").write_text("NAME = 'host tools'")
    (host / "agent.py").write_text(
        "import sys, tools, dagrep\n"
        "print(tools.NAME, dagrep.FilesystemAgent(sys.argv[1]).chat('Port?').answer)"
    )
    plan = node("node1", "grep", pattern=r"^port = (?P<port>\d+)") + "ANSWER: Port #node1.port."
    mock.says(plan)
    bare = {**os.environ, "PATH": ""}  # ripgrep comes with the package
    said = call(environment / "bin/python", "agent.py", project, cwd=host, env=bare)
    assert said == "host tools Port 8080.\n\nSources: app.ini:3\n"
    said = call(environment / "bin/dagrep", "run", "-", project, input=plan, cwd=host, env=bare)
    assert said == "Port 8080.\n"
