"""The way into `engine` that does not make this process import DuckDB."""

import os
from collections.abc import Iterable
from typing import Any


def answer(data: bytes, function: str, **options: Any) -> Iterable[bytes]:
    # On import DuckDB sizes itself from /proc/self/cgroup, and aborts since Landlock denies that.
    # It asks Slurm's variables first. The limits that count are set in `session`.
    os.environ.update(SLURM_MEM_PER_NODE="2048", SLURM_CPUS_ON_NODE="1")
    from dagrep.tools.tables import engine

    pieces: Iterable[bytes] = getattr(engine, function)(data, **options)
    return pieces
