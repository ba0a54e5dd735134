"""A SQLite database, read from a copy, so that no lock is taken and nothing is written."""

import sqlite3
import tempfile
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

from dagrep.tools.core.errors import ToolError
from dagrep.tools.formats.records import DataFile, Records, chosen, from_columns

_LISTED_ROWS = 10_000  # enough to describe a table
_TABLES = """SELECT name, type FROM sqlite_master
    WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite!_%' ESCAPE '!'"""


def settled(data: bytes, journals: Mapping[str, bytes]) -> bytes:
    """The database as of its last commit. SQLite works that out only from files."""
    with tempfile.TemporaryDirectory() as folder:
        for end, content in {"": data, **journals}.items():
            Path(folder, f"copy{end}").write_bytes(content)
        try:
            with closing(sqlite3.connect(Path(folder, "copy"))) as connection:
                connection.execute("PRAGMA user_version")  # reads the journals, and no schema
        except sqlite3.Error as error:
            raise ToolError(f"the journal of a database cannot be read: {error}") from error
        return Path(folder, "copy").read_bytes()


def read(data: bytes, file: DataFile) -> list[Records]:
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.text_factory = lambda text: text.decode(errors="replace")
        try:
            # These two bytes ask for a write-ahead log, which a database in memory cannot have.
            connection.deserialize(data[:18] + b"\1\1" + data[20:])
            connection.execute("PRAGMA temp_store = MEMORY")
            found = [
                _listed(connection, name, kind, file) for name, kind in connection.execute(_TABLES)
            ]
            return [
                _filled(connection, each, file) for each in chosen([*filter(None, found)], file)
            ]
        except sqlite3.Error as error:
            raise ToolError(f"it is damaged, encrypted or no SQLite database ({error})") from error


def _listed(connection: sqlite3.Connection, name: str, kind: str, file: DataFile) -> Records | None:
    """A view may take long, so it is run only if it is asked for."""
    try:
        names = [entry[0] for entry in _select(connection, "*", name, 0).description]
        is_counted = file.sheet is None and kind == "table"
        (count,) = _select(connection, "count(*)", name, 1).fetchone() if is_counted else (0,)
    except sqlite3.OperationalError:  # it needs an extension
        return None
    return Records(names, [], list, count, name=name, is_summary=kind == "view")


def _filled(connection: sqlite3.Connection, listed: Records, file: DataFile) -> Records:
    limit = (0 if listed.is_summary else _LISTED_ROWS) if file.lists_all else -1
    rows = _select(connection, "*", str(listed.name), limit).fetchall()
    columns = [
        [f"<{len(row[at]):,} bytes>" if type(row[at]) is bytes else row[at] for row in rows]
        for at in range(len(listed.names))
    ]
    records = from_columns(listed.names, columns)
    records.name, records.notes, records.is_summary = listed.name, listed.notes, listed.is_summary
    records.count = max(records.count, listed.count)
    return records


def _select(connection: sqlite3.Connection, what: str, name: str, limit: int) -> sqlite3.Cursor:
    quoted = name.replace('"', '""')
    return connection.execute(f'SELECT {what} FROM "{quoted}" LIMIT {limit}')
