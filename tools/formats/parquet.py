"""Parquet, which has its own types, and which DuckDB reads by itself."""

from dagrep.tools.formats.records import DataFile, Records


def read(data: bytes, file: DataFile) -> Records:
    return Records([], [], list, parquet=data)
