"""A group-by over many small CSV files, one large one and a Parquet file, beside bare DuckDB.

    ./run python benchmarks/data_size.py --megabytes 5000

Each is one fresh process, so start-up counts. The large files are beyond the limit of what a call
holds in memory, which is lowered if they are not. Linux only.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from big_csv import QUERY, write

ROWS_A_FILE = 20


def turn(contender: str, folder: str, name: str, limit: str) -> None:
    if contender == "duckdb":
        import duckdb

        rows = duckdb.sql(QUERY.format(f"{folder}/{name}")).fetchall()
    else:
        from dagrep.tools.call.call import Call, Limits
        from dagrep.tools.fs.sandbox import Sandbox
        from dagrep.tools.tables.sql import SQL

        call = Call(Sandbox(Path(folder)), Limits(max_unpacked_mb=int(limit)))
        result = SQL.run(SQL.arguments.parse({"query": QUERY.format(name)}), call)
        rows = [tuple(row.values()) for row in result.rows]
    print(json.dumps([[region, count, round(total)] for region, count, total in rows]))


def measured(*arguments: str) -> tuple[list[list[int]], float, int]:
    """The rows, the CPU seconds of the process and its children, and the largest one's MB."""
    command = [sys.executable, __file__, "--turn", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        output, (_, _, used) = process.stdout.read(), os.wait4(process.pid, 0)
    return json.loads(output.splitlines()[-1]), used.ru_utime + used.ru_stime, used.ru_maxrss >> 10


def make(folder: str, files: int, megabytes: int) -> None:
    import duckdb

    write(Path(folder), max(250_000, files * ROWS_A_FILE))
    header, *lines = Path(folder, "plain.csv").read_text().splitlines(keepends=True)
    Path(folder, "many").mkdir()
    for number in range(files):
        own = lines[number * ROWS_A_FILE : (number + 1) * ROWS_A_FILE]
        Path(folder, "many", f"{number}.csv").write_text("".join([header, *own]))
    with Path(folder, "large.csv").open("w") as file:
        text = "".join(lines)
        file.writelines([header, *[text] * (megabytes * 10**6 // len(text) + 1)])
    # Hashes do not shrink, so that this file is as large.
    rows = f"""SELECT ['east', 'north', 'south'][range % 3 + 1] region, range % 997 / 4 amount,
        hash(range) a, hash(-range) b, hash(range, 1) c, hash(range, 2) d
        FROM range({megabytes * 10**6 // 33})"""
    options = "FORMAT parquet, COMPRESSION uncompressed"
    duckdb.sql(f"COPY ({rows}) TO '{folder}/large.parquet' ({options})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--files", type=int, default=10_000)
    parser.add_argument("--megabytes", type=int, default=200)
    parser.add_argument("--turn", nargs=4, help=argparse.SUPPRESS)
    parser.add_argument("--make", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.turn:
        return turn(*options.turn)
    if options.make:
        return make(options.make, options.files, options.megabytes)
    limit = str(min(512, options.megabytes // 2))
    with tempfile.TemporaryDirectory() as folder:
        # In a process of its own, since a child starts with its parent's peak of memory.
        subprocess.run([sys.executable, *sys.argv, "--make", folder], check=True)
        for name in ("many/*.csv", "large.csv", "large.parquet"):
            size = sum(file.stat().st_size for file in Path(folder).glob(name)) / 1e6
            expected, bare, _ = measured("duckdb", folder, name, limit)
            rows, cpu, memory = measured("sql", folder, name, limit)
            # DuckDB's own sum is one of floats.
            pairs = zip(rows, expected, strict=True)
            if any(
                ours[:2] != theirs[:2] or abs(ours[2] - theirs[2]) > 1 for ours, theirs in pairs
            ):
                sys.exit(f"{name} gave {rows}, not {expected}")
            ratio = f"{cpu:.1f} s of CPU against {bare:.1f} s ({cpu / bare:.2f}x)"
            print(f"{name}, {size:,.0f} MB: {ratio}, {memory} MB of memory", flush=True)
    return None


if __name__ == "__main__":
    main()
