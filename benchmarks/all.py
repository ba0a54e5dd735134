"""Runs every benchmark that needs no model, one after another. It takes about an hour.

    ./run python benchmarks/all.py [KERNEL]

KERNEL is Debian's linux-source-6.1, unpacked. Without it, the benchmarks on that tree are left out.
"""

import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent


def commands(kernel: list[str]) -> list[list[str]]:
    django = [str(HERE / "django_questions.jsonl"), str(HERE / "data/corpora/django")]
    cluster = [sys.executable, HERE.parent / "scripts/cluster.py", "--check"]
    return [
        ["questions/build.py"],
        ["peers/replay.py"],
        ["startup.py"],
        ["scheduler.py"],
        ["engine.py"],
        ["faults.py"],
        ["extraction.py"],
        ["search_quality.py", *django],
        ["first_look.py", *django],
        ["refs.py", django[1]],
        ["history.py"],
        ["big_csv.py"],
        ["data_size.py"],
        ["big_log.py"],
        ["cache.py", *kernel],
        *([["grep_node.py", *kernel], ["fused_grep.py", *kernel]] if kernel else []),
        *([["cluster.py"]] if subprocess.call(cluster) == 0 else []),
    ]


def main() -> None:
    kernel = sys.argv[1:2]
    if kernel and not Path(kernel[0]).is_dir():
        sys.exit(__doc__)
    failed = []
    for script, *arguments in commands(kernel):
        print(f"\n== {script}", flush=True)
        if subprocess.call([sys.executable, HERE / script, *arguments]):
            failed.append(script)
    if not kernel:
        print("\nNo kernel tree was given, so the benchmarks on it were left out.")
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
