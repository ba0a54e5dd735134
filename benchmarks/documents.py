"""A first search of 1,000 PDFs, by this checkout and by another.

Usage: python benchmarks/documents.py FOLDER_OF_PDFS OTHER_DAGREP

Each PDF is two pages cut from those in the folder. OTHER_DAGREP is another install's program.
"""

import itertools
import os
import resource
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

import pypdfium2

FILES, PAGES, ROUNDS = 1_000, 2, 2
PLAN = 'NODE: node1\nTOOL: grep\nARGS: {"pattern": "environment variable", "mode": "files"}\n'


def cut(originals, folder):
    documents = [pypdfium2.PdfDocument(path) for path in sorted(originals.glob("*.pdf"))]
    for number, whole in zip(range(FILES), itertools.cycle(documents)):
        first = number // len(documents) * PAGES % (len(whole) - PAGES + 1)
        part = pypdfium2.PdfDocument.new()
        part.import_pages(whole, range(first, first + PAGES))
        part.save(folder / f"{number}.pdf")


def seconds(program, top):
    """Elapsed and processor time, with an empty cache."""
    with tempfile.TemporaryDirectory() as home:
        environment = os.environ | {"DAGREP_HOME": home, "DAGREP_TOOL_TIMEOUT": "600"}
        before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
        command = [program, "run", "plan.txt", "pdfs"]
        subprocess.run(command, cwd=top, env=environment, stdout=subprocess.DEVNULL)
        elapsed, after = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
    return elapsed, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main(originals, other, top):
    (top / "pdfs").mkdir()
    (top / "plan.txt").write_text(PLAN)
    cut(originals, top / "pdfs")
    programs = [Path(sysconfig.get_path("scripts"), "dagrep"), other]
    rounds = [[seconds(program, top) for program in programs] for _ in range(ROUNDS)]
    for kind, name in enumerate(["elapsed", "processor"]):
        ours, theirs = (min(run[kind] for run in runs) for runs in zip(*rounds, strict=True))
        print(f"{name}: {ours:.1f} s against {theirs:.1f} s, {ours / theirs:.2f}×")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]), Path(sys.argv[2]).absolute(), Path(folder))
