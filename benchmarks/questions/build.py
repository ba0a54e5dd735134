"""Builds the three folders, computes every answer, and checks or writes questions.jsonl.

./run python benchmarks/questions/build.py [FOLDER] [--write]
"""

import argparse
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
PROJECT = HERE.parents[1]
sys.path[:1] = [str(HERE.parent), str(PROJECT / "tests")]

from questions import about_django, about_office, about_pytest  # noqa: E402
from questions.office import Office  # noqa: E402
from questions.source import Source, spelled  # noqa: E402

PACKAGES = {
    "django": ("django==5.2.7", ("django",)),
    "pytest": ("pytest==8.4.1", ("_pytest", "pytest")),
}
KINDS = ("lookup", "count", "read", "join", "report")
SEED = 8
# Tools show when a file was changed, so a rebuilt folder must not look newer.
MODIFIED = 1_767_225_600


def build_folders(target: Path) -> None:
    """A folder that exists is kept. Each appears whole or not at all."""
    target.mkdir(parents=True, exist_ok=True)
    for name in (*PACKAGES, "office"):
        if (target / name).exists():
            continue
        with tempfile.TemporaryDirectory(dir=target) as scratch:
            folder = Path(scratch, name)
            if name in PACKAGES:
                _unpack(*PACKAGES[name], folder)
            else:
                Office().write(folder)
            for path in (folder, *folder.rglob("*")):
                os.utime(path, (MODIFIED, MODIFIED))
            folder.rename(target / name)


def _unpack(requirement: str, packages: tuple[str, ...], folder: Path) -> None:
    installed = folder.with_name("installed")
    uv = shutil.which("uv") or shutil.which("uv", path=PROJECT / ".uv/bin")
    pip = [uv, "pip"] if uv else [sys.executable, "-m", "pip"]
    options = ["--quiet", "--no-deps", "--target", str(installed)]
    subprocess.run([*pip, "install", *options, requirement], check=True)
    for package in packages:
        compiled = shutil.ignore_patterns("__pycache__")
        shutil.copytree(installed / package, folder / package, ignore=compiled)


def compute(target: Path) -> list[dict[str, Any]]:
    """Six questions of each kind about each folder, two of them held out."""
    subjects = {
        "django": (about_django, Source(target / "django")),
        "pytest": (about_pytest, Source(target / "pytest")),
        "office": (about_office, Office()),
    }
    rng, questions = random.Random(SEED), []
    for turn, kind in enumerate(KINDS):
        for place, (folder, (module, facts)) in enumerate(subjects.items()):
            asked = list(getattr(module, kind)(facts))
            held_out = rng.sample(range(len(asked)), len(asked) // 3)
            # One from each folder, and a second from the folder whose turn it is.
            compared = held_out[: 2 if place == turn % len(subjects) else 1]
            for index, (question, answer) in enumerate(asked):
                expected = [*map(spelled, answer if isinstance(answer, list) else [answer])]
                assert expected, question
                questions.append(
                    {
                        "id": f"{folder}-{kind}-{index + 1}",
                        "folder": folder,
                        "kind": kind,
                        "question": question,
                        "expected": expected,
                        "held_out": index in held_out,
                        "end_to_end": index in compared,
                    }
                )
    return questions


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", type=Path, default=HERE.parent / "data/corpora")
    parser.add_argument("--write", action="store_true", help="replace questions.jsonl")
    given = parser.parse_args()
    build_folders(given.folder)
    questions = compute(given.folder)
    text, file = "".join(json.dumps(q) + "\n" for q in questions), HERE / "questions.jsonl"
    if given.write:
        file.write_text(text)
    elif file.read_text() != text:
        sys.exit(f"The answers differ from {file.name}. Delete {given.folder} and build again.")
    print(f"{len(questions)} answers hold for the folders in {given.folder}.")


if __name__ == "__main__":
    main()
