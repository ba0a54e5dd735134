"""How long the command line takes to start, beside Python doing nothing.

Usage: python benchmarks/startup.py
"""

import os
import resource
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


def clocks():
    """Elapsed time, and the processor time of child processes."""
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter(), used.ru_utime + used.ru_stime


def seconds(command, folder):
    environment = os.environ | {"DAGREP_HOME": str(Path(folder, "home"))}
    start = clocks()
    subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=True)
    return [after - before for before, after in zip(start, clocks(), strict=True)]


def main(folder):
    Path(folder, "plan.txt").write_text("NODE: node1\nTOOL: ls\n")
    # In turns, so that a busy moment slows them all alike.
    rounds = [[seconds(command, folder) for command in COMMANDS.values()] for _ in range(RUNS)]
    print(f"seconds from start to exit (median of {RUNS})")
    print(f"{'':22}{'elapsed':>9}{'processor':>11}")
    for name, runs in zip(COMMANDS, zip(*rounds, strict=True), strict=True):
        elapsed, processor = map(statistics.median, zip(*runs, strict=True))
        print(f"{name:22}{elapsed:9.3f}{processor:11.3f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(folder)
