"""The way into `engine` that does not make this process import DuckDB."""

from collections.abc import Iterable
from typing import Any


def answer(data: bytes, function: str, **options: Any) -> Iterable[bytes]:
    from dagrep.tools.tables import engine

    pieces: Iterable[bytes] = getattr(engine, function)(data, **options)
    return pieces
