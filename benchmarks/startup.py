"""How long the command line takes to start, beside Python doing nothing.

Usage: python benchmarks/startup.py
"""

import os
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

RUNS = 15
DAGREP = Path(sysconfig.get_path("scripts"), "dagrep")
COMMANDS = {
    "python -c pass": [sys.executable, "-c", "pass"],
    "dagrep --help": [DAGREP, "--help"],
    "dagrep run (one ls)": [DAGREP, "run", "plan.txt"],
}


def seconds(command, folder):
    environment = os.environ | {"DAGREP_HOME": str(Path(folder, "home"))}
    start = time.perf_counter()
    subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=True)
    return time.perf_counter() - start


def main(folder):
    Path(folder, "plan.txt").write_text("NODE: node1\nTOOL: ls\n")
    # In turns, so that a busy moment slows them all alike.
    rounds = [[seconds(command, folder) for command in COMMANDS.values()] for _ in range(RUNS)]
    medians = [statistics.median(times) for times in zip(*rounds, strict=True)]
    print(f"seconds from start to exit (median of {RUNS}), and the ratio to bare Python")
    for name, median in zip(COMMANDS, medians, strict=True):
        print(f"{name:22}{median:7.3f}{median / medians[0]:7.1f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(folder)
