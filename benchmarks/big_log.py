"""Peak memory and CPU time of tail and grep on a huge log.

    ./run python benchmarks/big_log.py [--megabytes 2000]

Each call runs in a fresh process. Its peak is that process's plus its largest child's.
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
from pathlib import Path

from dagrep.tools.call.call import Call, Limits
from dagrep.tools.catalog import TOOLS
from dagrep.tools.fs.sandbox import Sandbox

LINE = "2024-05-06T07:08:09 INFO request served in 12 ms by worker 7 of the usual pool\n"
LAST = "2024-05-06T07:08:10 ERROR café closed\n"
CALLS = {"tail": {"lines": 1}, "grep": {"pattern": "café"}}


def write_log(path: Path, megabytes: int, encoding: str) -> None:
    block = (LINE * 10_000).encode(encoding)
    with path.open("wb") as file:
        while file.tell() < megabytes * 10**6:
            file.write(block)
        file.write(LAST.encode(encoding))


def measure(log: Path, name: str) -> str:
    tool = TOOLS[name]
    arguments = tool.arguments.parse({"path": log.name, **CALLS[name]})
    result = tool.run(arguments, Call(Sandbox(log.parent), Limits()))
    if result.column("text") != [LAST.strip()] or not result.complete:
        raise RuntimeError(f"{name} gave {result}")
    usages = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    peak = sum(usage.ru_maxrss for usage in usages) * (1 if sys.platform == "darwin" else 1024)
    seconds = sum(usage.ru_utime + usage.ru_stime for usage in usages)
    return f"{peak / 1e6:4.0f} MB {seconds:5.1f} s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--megabytes", type=int, default=2_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "big.log")
        for encoding in ("utf-8", "cp1252", "utf-16-le"):
            write_log(log, options.megabytes, encoding)
            for name in CALLS:
                with multiprocessing.get_context("spawn").Pool(1) as pool:
                    print(f"{encoding:9} {name} {pool.apply(measure, (log, name))}", flush=True)


if __name__ == "__main__":
    main()
