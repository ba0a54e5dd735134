"""Five greps fused against five in a row, and counts and file lists against lines.

    ./run python benchmarks/fused_grep.py TREE

The patterns suit the Linux kernel. Times are taken as in grep_node.py.
"""

import argparse
import os
from functools import partial
from pathlib import Path

from grep_node import compare

from dagrep.tools.call.call import Call, Limits
from dagrep.tools.core.result import Result
from dagrep.tools.fs.sandbox import Sandbox
from dagrep.tools.grep.grep import GrepArguments, grep, grep_fused

Written = dict[str, object]


def plain(*patterns: str) -> list[Written]:
    return [{"pattern": pattern} for pattern in patterns]


RARE = plain("kvm_vcpu_halt", "tcp_sendmsg", "ext4_iget", "do_sys_open", "wake_up_new_task")
GROUPS: dict[str, list[Written]] = {
    "few matches": RARE,
    "mixed options": [
        {"pattern": "kvm_vcpu_halt", "ignore_case": True},
        {"pattern": "tcp_sendmsg(", "literal": True, "context": 2},
        {"pattern": "ext4_iget", "word": True, "mode": "count"},
        {"pattern": r"SYSCALL_DEFINE\d\((?P<name>\w+)"},
        {"pattern": r"wake_up_\w+_task", "mode": "files"},
    ],
    "thousands of matches": plain("FIXME", "TODO", "XXX", "HACK", "deprecated"),
    "one dense pattern": plain("include") + RARE[1:],
    "all dense": plain("include", "EXPORT_SYMBOL", "kfree", "Copyright", "sizeof"),
}


def separate(greps: list[GrepArguments], sandbox: Sandbox) -> list[Result]:
    return [grep(arguments, Call(sandbox, Limits())) for arguments in greps]


def separate_rows(greps: list[GrepArguments], sandbox: Sandbox) -> int:
    return sum(len(result.rows) for result in separate(greps, sandbox))


def fused_rows(greps: list[GrepArguments], sandbox: Sandbox) -> int:
    results = grep_fused(greps, Call(sandbox, Limits()))
    return sum(len(result.rows) for result in results if isinstance(result, Result))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tree", type=Path)
    parser.add_argument("--turns", type=int, default=5)
    parser.add_argument("--only", default="", help="run the cases whose label has this text")
    options = parser.parse_args()
    sandbox = Sandbox(options.tree)
    print(f"{sandbox.roots.folders[0]}, {os.cpu_count()} cores, {options.turns} turns")

    for label, group in GROUPS.items():
        if options.only in label:
            greps = [GrepArguments.parse(written) for written in group]
            if grep_fused(greps, Call(sandbox, Limits())) != separate(greps, sandbox):
                raise SystemExit(f"{label}: the fused results differ from the separate ones")
            jobs = partial(fused_rows, greps, sandbox), partial(separate_rows, greps, sandbox)
            compare(f"{label}, fused against separate", *jobs, options.turns)

    def include(mode: str) -> partial[int]:
        arguments = GrepArguments.parse({"pattern": "include", "mode": mode})
        return partial(separate_rows, [arguments], sandbox)

    for mode in ("count", "files"):
        if options.only in (label := f"mode {mode} against lines"):
            compare(label, include(mode), include("lines"), options.turns)


if __name__ == "__main__":
    main()
