"""A run kept whole: every node, and every row with its origin. The packed form is a stored format.

Packed, it is a ZIP file. `run.json` has the record and all but the rows of each result, and each
result's rows are a member of their own, so that reading one does not unpack the others.
"""

import io
import zlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal, Self
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from pydantic import BaseModel, TypeAdapter

from dagrep.agent.errors import DagrepError
from dagrep.agent.plan.nodes import Plan
from dagrep.agent.record import NodeRecord, RunRecord
from dagrep.tools.cache.store import dumps, loads
from dagrep.tools.core.errors import unknown
from dagrep.tools.core.note import Note, gap
from dagrep.tools.core.origin import Origin, located, origin_of
from dagrep.tools.core.result import Result, Row

_HEAD = "run.json"
_ROWS_A_LINE = 500
_ORIGINS = TypeAdapter(list[Origin | None])


class NotKeptError(DagrepError):
    """There is no such run or result, or it cannot be read."""


@dataclass(frozen=True)
class KeptRun:
    question: str
    record: RunRecord
    # Those of the completed nodes, by their keys.
    results: Mapping[str, Result]
    # The globs that the run was held to. Its rows may hold what stricter ones withhold.
    deny: tuple[str, ...] = ()
    allow: tuple[str, ...] = ()

    def node(self, name: str) -> NodeRecord:
        """By its key, such as `2:node1`, or the newest with that id."""
        for node in reversed(self.record.nodes):
            if name in (node.key, node.id):
                return node
        ids = (node.id for node in self.record.nodes if node.item is None)
        raise NotKeptError(unknown("node", name, ids))

    def result(self, name: str) -> Result:
        node = self.node(name)
        if node.key not in self.results:
            raise NotKeptError(f"{node.id} has no result: {node.error or node.status}")
        return self.results[node.key]

    def table(self) -> NodeRecord:
        """The answer's table. Of several, the first of those with the most rows."""
        if not self.record.tables:
            raise NotKeptError("The answer rests on no table.")
        return max(map(self.node, self.record.tables), key=lambda node: node.total or 0)

    def chart(self, name: str | None = None) -> Result:
        nodes = [self.node(name)] if name else self.record.nodes
        if drawn := [node for node in nodes if node.chart]:
            return self.result(drawn[-1].key)
        raise NotKeptError(
            f"{name} is no chart." if name else "The run drew no chart. Ask for one."
        )

    def columns(self, key: str) -> tuple[str, ...]:
        """Without unpacking the rows."""
        results = self.results
        return (results.outlines if isinstance(results, _Packed) else results)[key].columns

    def pack(self, max_bytes: int) -> tuple[bytes, int]:
        """Also the size of the rows in it. The answer's tables get room first, then small ones."""
        tables, results = self.record.tables, self.results
        order = sorted(results, key=lambda key: (key not in tables, len(results[key].rows)))
        file, room, outlines = io.BytesIO(), max_bytes, {}
        with ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as archive:
            for number, key in enumerate(order):
                result, count = results[key], 0
                with archive.open(str(number), "w", force_zip64=True) as member:
                    while rows := result.rows[count : count + _ROWS_A_LINE]:
                        line = dumps([rows, [(o := origin_of(row)) and [*o] for row in rows]])
                        if len(line) > room:
                            result = result.noting(_cut(count, len(result.rows)))
                            break
                        member.write(line + b"\n")
                        room, count = room - len(line), count + len(rows)
                outlines[key] = replace(result, rows=[], entries=[])
            head = _Head(
                question=self.question,
                record=self.record,
                outlines=outlines,
                deny=self.deny,
                allow=self.allow,
            )
            archive.writestr(_HEAD, dumps(head.model_dump(mode="json")))
        return file.getvalue(), max_bytes - room + archive.getinfo(_HEAD).file_size

    @classmethod
    def unpack(cls, packed: bytes) -> Self:
        try:
            archive = ZipFile(io.BytesIO(packed))
            written = loads(archive.read(_HEAD))
            if written["v"] != 1:
                raise NotKeptError("A newer dagrep kept this run. Upgrade to read it.")
            head = _Head.model_validate(written)
        except _DAMAGE as error:
            raise NotKeptError(_DAMAGED) from error
        return cls(head.question, head.record, _Packed(archive, head), head.deny, head.allow)


@dataclass
class Memory:
    """For a caller in this process: the run that a follow-up builds on, and the one that ended."""

    previous: KeptRun | None = None
    last: KeptRun | None = None
    # Gives the last run's nodes as one plan, or raises PlanError.
    plan: Callable[[], Plan] | None = None


_DAMAGE = (BadZipFile, zlib.error, KeyError, ValueError)
_DAMAGED = "The kept run is damaged. Ask the question again."


class _Head(BaseModel):
    v: Literal[1] = 1
    question: str
    record: RunRecord
    # Each result without its rows, in the order of the members.
    outlines: dict[str, Result]
    deny: tuple[str, ...]
    allow: tuple[str, ...]


class _Packed(Mapping[str, Result]):
    def __init__(self, archive: ZipFile, head: _Head) -> None:
        self._archive, self.outlines = archive, head.outlines
        self._members = {key: str(number) for number, key in enumerate(head.outlines)}

    def __getitem__(self, key: str) -> Result:
        member, rows = self._members[key], list[Row]()
        try:
            for line in self._archive.read(member).splitlines():
                values, origins = loads(line)
                rows += map(located, values, _ORIGINS.validate_python(origins))
        except _DAMAGE as error:
            raise NotKeptError(_DAMAGED) from error
        return replace(self.outlines[key], rows=rows)

    def __contains__(self, key: object) -> bool:
        return key in self._members

    def __iter__(self) -> Iterator[str]:
        return iter(self._members)

    def __len__(self) -> int:
        return len(self._members)


def _cut(kept: int, total: int) -> Note:
    return gap("not_kept", f"Only {kept:,} of its {total:,} rows were kept (DAGREP_KEPT_MB).")
