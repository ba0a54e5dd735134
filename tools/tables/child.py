"""The way into `engine` that does not make this process import DuckDB."""

import os
import sys
from collections.abc import Iterable
from types import ModuleType
from typing import Any

# On import DuckDB sizes itself from /proc/self/cgroup, and aborts since Landlock denies that.
# It asks Slurm's variables first. The limits that count are set in `session`.
SLURM = {"SLURM_MEM_PER_NODE": "2048", "SLURM_CPUS_ON_NODE": "1"}


def answer(data: bytes, function: str, **options: Any) -> Iterable[bytes]:
    pieces: Iterable[bytes] = getattr(load(), function)(data, **options)
    return pieces


def load() -> ModuleType:
    os.environ.update(SLURM)
    # To bind a parameter, DuckDB imports pandas if it can, which takes longer than most queries.
    sys.modules.setdefault("pandas", None)  # type: ignore[arg-type]
    from dagrep.tools.tables import engine

    return engine
