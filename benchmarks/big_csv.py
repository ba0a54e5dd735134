"""A group-by over a CSV of a million rows, with the sql tool and with bare DuckDB.

    ./run python benchmarks/big_csv.py

Each turn is a fresh process, so start-up counts. Memory is the sum of the peaks of that process
and its child, plus the file once more for the copy that the child hands to DuckDB. Linux only.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

QUERY = "SELECT region, count(*) n, sum(amount) total FROM '{}' GROUP BY region ORDER BY region"
CASES = [
    ("duckdb", "plain.csv"),
    ("sql", "plain.csv"),
    ("sql", "german.csv"),
    ("sql", "ragged.csv"),
]


def write(folder: Path, count: int) -> list[list[object]]:
    """Write the same sales in three ways, and return the right answer."""
    chance, rows, cents = random.Random(0), Counter[str](), Counter[str]()
    lines = ["id,region,day,amount,quantity,item\n"]
    for number in range(count):
        region, amount = chance.choice(["east", "north", "south"]), chance.randrange(100_000)
        day = f"2024-{chance.randint(1, 12):02}-{chance.randint(1, 28):02}"
        lines.append(f"{number},{region},{day},{amount / 100},{amount % 9},item {number % 997}\n")
        rows[region] += 1
        cents[region] += amount
    text = "".join(lines)
    (folder / "plain.csv").write_text(text)
    (folder / "german.csv").write_text(text.replace(",", ";").replace(".", ","), newline="\r\n")
    (folder / "ragged.csv").write_text(text.rpartition(",")[0])
    return [[region, rows[region], cents[region] / 100] for region in sorted(rows)]


def turn(contender: str, file: Path) -> None:
    start = time.perf_counter()
    if contender == "duckdb":
        import duckdb

        rows, copy = duckdb.sql(QUERY.format(file)).fetchall(), 0
    else:
        from dagrep.tools.call.call import Call, Limits
        from dagrep.tools.fs.sandbox import Sandbox
        from dagrep.tools.tables.sql import SQL

        arguments = SQL.arguments.parse({"query": QUERY.format(file.name)})
        result = SQL.run(arguments, Call(Sandbox(file.parent), Limits()))
        rows, copy = [tuple(row.values()) for row in result.rows], file.stat().st_size
    wall, cpu, memory = time.perf_counter() - start, 0.0, copy
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            fields = stat.read_text().rpartition(")")[2].split()
        except OSError:  # it has ended
            continue
        if str(os.getpid()) in (stat.parent.name, fields[1]):
            cpu += (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
            memory += int(stat.with_name("status").read_text().split("VmHWM:")[1].split()[0]) << 10
    print(json.dumps([[[name, n, round(total, 2)] for name, n, total in rows], wall, cpu, memory]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--turns", type=int, default=5)
    parser.add_argument("--turn", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.turn:
        return turn(options.turn[0], Path(options.turn[1]))
    figures: dict[tuple[str, str], list[list[float]]] = {case: [] for case in CASES}
    with tempfile.TemporaryDirectory() as folder:
        expected = write(Path(folder), options.rows)
        print(f"{options.rows:,} rows, {Path(folder, 'plain.csv').stat().st_size / 1e6:.0f} MB")
        for contender, name in CASES * options.turns:
            command = [sys.executable, __file__, "--turn", contender, f"{folder}/{name}"]
            rows, *measured = json.loads(subprocess.check_output(command).splitlines()[-1])
            if rows != expected:
                sys.exit(f"{contender} on {name} gave {rows}, not {expected}")
            figures[contender, name].append(measured)
    bare = statistics.median(cpu for _, cpu, _ in figures[CASES[0]])
    for (contender, name), turns in figures.items():
        wall, cpu, memory = map(statistics.median, zip(*turns, strict=True))
        label = f"{contender:7}{name:11}"
        print(f"{label}{wall:5.2f} s, CPU {cpu:5.2f} s ({cpu / bare:.1f}x), {memory / 1e6:.0f} MB")
    return None


if __name__ == "__main__":
    main()
