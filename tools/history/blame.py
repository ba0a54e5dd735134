"""blame: the commit that last changed each line of a file, as it is on the disk."""

from typing import Self

from pydantic import Field, model_validator

from dagrep.tools.call.call import Call
from dagrep.tools.call.collector import Collector
from dagrep.tools.call.tool import Tool, Traits
from dagrep.tools.code.sections import whole_text
from dagrep.tools.core.arguments import Arguments, words_for
from dagrep.tools.core.note import gap, info
from dagrep.tools.core.origin import Origin, located
from dagrep.tools.core.result import Result, Row
from dagrep.tools.formats.text import TextFile
from dagrep.tools.fs.globs import split
from dagrep.tools.fs.paths import shown
from dagrep.tools.history.log import COMMIT_COLUMNS
from dagrep.tools.history.repository import ID_CHARS, Repository
from dagrep.tools.scope.scope import Scope
from dagrep.tools.scope.targets import Paths, Target

COLUMNS = ("path", "line", "text", *COMMIT_COLUMNS)
_NOT_PLAIN = gap("no_blame", "Only plain text of up to 16 MB has lines to blame; try log for")


class BlameArguments(Arguments):
    synonyms = Arguments.synonyms | words_for(
        start="start_line from from_line", end="end_line to to_line"
    )

    path: Paths = Field(description="File, folder, glob, list or reference")
    start: int = Field(1, ge=0, description="First line, from 1")
    end: int | None = Field(None, ge=1, description="Last line")

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.end is not None and self.end < self.start:
            raise ValueError(f"end ({self.end}) is before start ({self.start})")
        return self


def blame(arguments: BlameArguments, call: Call) -> Result:
    out = Collector(call, COLUMNS)
    with Scope(out, arguments.path) as scope:
        for file in scope.texts():
            if file.is_text and file.size:
                _blame(file, arguments.start or 1, arguments.end, scope)
    if arguments.start > 1 and not out.rows and not (out.done() or out.result().notes):
        out.note(info("no_match", f"There is no line {arguments.start:,}."))
    return out.result()


def _blame(file: TextFile, first: int, last: int | None, scope: Scope) -> None:
    out, path = scope.out, shown(file.path)
    repository = Repository(out.call, [Target(split(file.path)[0] or file.path)])
    text = None if file.is_slow and file.sections else whole_text(file)
    data = b"".join(file.unpacked()) if text is not None else b""
    # git knows the lines as they were saved, and those must be the ones that rows count.
    if (
        text is None
        or len(data) != file.size
        or b"\0" in data
        or data.count(b"\n") != text.count("\n")
    ):
        out.note_file(_NOT_PLAIN, file.path)
        return
    written: dict[int, Row] = {}
    asked = repository.ask(out, "blame", data, name=file.path, first=first, last=last)
    for commit, *told, numbers in asked:
        columns = dict(zip(COMMIT_COLUMNS, (commit and commit[:ID_CHARS], *told), strict=True))
        written |= dict.fromkeys(numbers, columns)
    for number, line in file.lines(first, last):
        if found := written.get(number):
            origin = Origin(path, number, number, commit=found["commit"])
            if not out.add(located({"path": path, "line": number, "text": line} | found, origin)):
                return


BLAME = Tool(
    "blame",
    "Who last changed each line -> path, line, text, commit, date, author, subject",
    BlameArguments,
    blame,
    lambda *_: COLUMNS,
    Traits(offered=lambda occasion: occasion.has_history),
)
