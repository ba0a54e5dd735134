"""refs against Python's own `ast`, for names drawn from the definitions of a code base.

    ./run python benchmarks/refs.py TREE

A use is a file, a line and a kind. The reference follows `import ... as` within each file.
"""

import argparse
import ast
import random
import statistics
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from dagrep.tools.call.call import Call, Limits
from dagrep.tools.catalog import TOOLS
from dagrep.tools.fs.sandbox import Sandbox

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


def uses(tree: ast.AST) -> Iterator[tuple[str, int, str]]:
    nodes = list(ast.walk(tree))
    aliases = {n.asname: n.name.split(".")[-1] for n in nodes if isinstance(n, ast.alias)}
    kinds: dict[ast.AST, str] = {}
    for node in nodes:  # parents come before their children
        kinds |= dict.fromkeys(node.decorator_list if isinstance(node, Definition) else (), "call")
        match node:
            case ast.Call(func=callee):
                kinds[callee] = "call"
            case ast.ClassDef(bases=bases):
                kinds |= {b.value if isinstance(b, ast.Subscript) else b: "base" for b in bases}
            case ast.Name(id=name):
                yield from (
                    (n, node.lineno, kinds.get(node, "other"))
                    for n in (name, aliases.get(name, name))
                )
            case ast.Attribute(attr=name):
                yield name, node.end_lineno or 0, kinds.get(node, "other")
            case ast.arg(arg=name) | ast.keyword(arg=str(name)):
                yield name, node.lineno, "other"
            case ast.alias(name=path) | ast.ImportFrom(module=str(path)):
                names = (*path.split("."), getattr(node, "asname", None) or path)
                yield from ((name, node.lineno, "import") for name in names)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tree", type=Path)
    parser.add_argument("--names", type=int, default=50)
    arguments = parser.parse_args()
    expected, defined = defaultdict(set), set()
    for file in arguments.tree.rglob("*.py"):
        with suppress(SyntaxError):
            tree = ast.parse(file.read_bytes())
            defined |= {node.name for node in ast.walk(tree) if isinstance(node, Definition)}
            for name, line, kind in uses(tree):
                expected[name].add((file.relative_to(arguments.tree).as_posix(), line, kind))
    names = random.Random(0).sample(sorted(defined & expected.keys()), arguments.names)
    refs, sandbox, times, agreeing = TOOLS["refs"], Sandbox(arguments.tree), [], 0
    for name in names:
        start = time.perf_counter()
        rows = refs.run(refs.arguments.parse({"name": name}), Call(sandbox, Limits())).rows
        times.append(time.perf_counter() - start)
        found = {(r["path"], r["line"], r["kind"]) for r in rows if r["path"].endswith(".py")}
        agreeing += found == expected[name]
        for use in sorted(found ^ expected[name])[:3]:
            print(name, "extra" if use in found else "missed", *use)
    total = sum(len(expected[name]) for name in names)
    print(f"{agreeing} of {len(names)} names agree in every use, of which there are {total:,}.")
    print(f"A call takes {statistics.median(times):.2f} s (median), {max(times):.2f} s at most.")


if __name__ == "__main__":
    main()
