"""log: the commits of a repository, or of some of its files."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Annotated, Any

from pydantic import Field

from dagrep.tools.call.call import Call
from dagrep.tools.call.collector import Collector
from dagrep.tools.call.tool import Columns, Tool, Traits
from dagrep.tools.core.arguments import STRINGS, Arguments, Role, listed, taken_by, words_for
from dagrep.tools.core.errors import NotFoundError, ToolError
from dagrep.tools.core.note import doubt, info
from dagrep.tools.core.origin import located, of_commit
from dagrep.tools.core.patterns import Pattern, Regex
from dagrep.tools.core.references import Data, plain
from dagrep.tools.core.result import Result
from dagrep.tools.fs.paths import shown
from dagrep.tools.history.repository import (
    ID_CHARS,
    NoRevisionError,
    Repository,
    Revision,
    repositories,
)
from dagrep.tools.scope.lookup import place_meant
from dagrep.tools.scope.targets import ROOT_BY_DEFAULT, Paths, Target

COMMIT_COLUMNS = ("commit", "date", "author", "subject")
_FILE_COLUMNS = ("path", "added", "removed")
_AGO = re.compile(r"(\d+)[ .]*(hour|day|week|month|year)s?(?:[ .]ago)?")
_DAYS = {"hour": 1 / 24, "day": 1, "week": 7, "month": 30.44, "year": 365.25}
_PERIOD = re.compile(r"(\d{4})(?:-(\d\d)(?:-(\d\d))?)?")


def _commits(value: Any) -> tuple[str, ...]:
    if isinstance(value, Data) and value.column is None and "commit" in value.result.columns:
        value = Data(value.label, value.result, "commit")
    return tuple(dict.fromkeys(str(each) for each in listed(plain(value, "array")) if each))


class LogArguments(Arguments):
    synonyms = Arguments.synonyms | words_for(
        since="after from old",
        until="before to new rev branch",
        pattern="grep message",
        limit="n count max_count",
        files="numstat stat",
        commit="commits",
    )

    path: Paths = ROOT_BY_DEFAULT
    since: Revision | None = Field(None, description="A date, or a revision to start after")
    until: Revision | None = Field(None, description="A date, or a revision to end at")
    author: Regex | None = Field(None, description="Part of a name or an address")
    pattern: Regex | None = Field(None, description="Regular expression for the message")
    limit: int | None = Field(None, ge=1, description="The newest so many commits")
    files: bool = Field(False, description="A row for each file of each commit")
    commit: Annotated[tuple[str, ...] | None, taken_by(_commits, STRINGS), Role.DATA] = Field(
        None, description="Just these commits, with the body of their messages"
    )

    def columns(self) -> tuple[str, ...]:
        return COMMIT_COLUMNS + ("body",) * (self.commit is not None) + _FILE_COLUMNS * self.files


def log(arguments: LogArguments, call: Call) -> Result:
    out = Collector(call, arguments.columns())
    if arguments.path and arguments.commit != ():  # else an earlier node found nothing
        _read(arguments, out)
    if not out.rows and not out.done():
        for target in arguments.path[:1] if len(arguments.path) == 1 else ():
            _read_as_meant(arguments, target, out)
    return out.result()


def commit_text(call: Call, commit: str) -> list[str]:
    """A commit as lines, for a person who checks a citation. Raises ToolError."""
    for path in repositories(call):
        asked = {"path": Data("", Result([{"path": path or "."}])), "commit": commit}
        with suppress(NoRevisionError):
            for row in log(LogArguments.parse(asked), call).rows:
                files = log(LogArguments.parse(asked | {"files": True}), call).rows
                text = "commit {commit}\n{author}, {date}\n\n{subject}\n\n{body}".format(**row)
                changes = ["{path}  +{added} -{removed}".format(**each) for each in files]
                return [
                    *text.strip().split("\n"),
                    "",
                    *(c.removesuffix("  +None -None") for c in changes),
                ]
    raise NotFoundError(f"there is no commit {commit} here")


def _read(arguments: LogArguments, out: Collector) -> None:
    repository = Repository(out.call, arguments.path)
    since, until = arguments.since, arguments.until
    if not (since and until) and ".." in (span := since or until or ""):
        since, until = re.split(r"\.{2,3}", span, maxsplit=1)
    without, earliest = _bound(repository, since, is_end=False)
    tip, latest = _bound(repository, until, is_end=True)
    tips = repository.resolve(*arguments.commit or [tip or "HEAD"])
    found = repository.ask(
        out,
        "log",
        limit=arguments.limit,
        files=arguments.files,
        tips=[*filter(None, tips)],
        alone=arguments.commit is not None,
        without=without,
        span=(earliest or 0, latest or 2**63),
        author=_regex(arguments.author, is_name=True),
        pattern=_regex(arguments.pattern, is_name=False),
        **repository.selected(arguments.path),
    )
    for values in found:
        values[0] = commit = values[0][:ID_CHARS]
        if arguments.files:
            values[-3] = shown(values[-3])
        if not out.add(located(dict(zip(out.columns, values, strict=True)), of_commit(commit))):
            break


def _read_as_meant(arguments: LogArguments, target: Target, out: Collector) -> None:
    """A name that is not there today is first taken for a deleted file's, and then for a slip."""
    with suppress(NotFoundError), out.call.sandbox.opener() as opener:
        out.call.sandbox.locate(target.text, opener)
        return
    if target.glob is None:
        try:
            meant = place_meant(out.call, target.text).path
        except NotFoundError as error:
            out.note(doubt("no_match", f"No commit matches, and today {error}"))
        else:
            out.note(info("path_guessed", f"{target.text!r} was taken to mean {shown(meant)!r}."))
            _read(arguments.model_copy(update={"path": (Target(meant),)}), out)


def _bound(
    repository: Repository, written: str | None, *, is_end: bool
) -> tuple[str | None, float | None]:
    """A commit, or else a time."""
    if not written:
        return None, None
    time = _time(written.strip(), is_end)
    # Such as 2024 or 20240131, which may be a tag or the start of an id.
    if time is None or (written.isdigit() and len(written) > 4):
        try:
            return repository.resolve(written)[0], None
        except NoRevisionError as error:
            if time is None:
                raise ToolError(f"{error}; write a date as 2024-01-31") from error
    return None, time


def _time(written: str, is_end: bool) -> float | None:
    """On this machine's clock. As an end, a day, month or year counts whole."""
    with suppress(ValueError, OverflowError):
        if ago := _AGO.fullmatch(written.lower()):
            return (datetime.now() - timedelta(int(ago[1]) * _DAYS[ago[2]])).timestamp()
        if not (period := _PERIOD.fullmatch(written)):
            return datetime.fromisoformat(written).timestamp()
        year, month, day = (int(part or 1) for part in period.groups())
        start = datetime(year, month, day)
        if not is_end:
            return start.timestamp()
        later = start + timedelta(1 if period[3] else 31 if period[2] else 366)
        return (later if period[3] else later.replace(day=1)).timestamp() - 1
    return None


def _regex(pattern: Pattern | None, *, is_name: bool) -> str | None:
    if pattern is None:
        return None
    regex, literal = pattern.regex(), pattern.regex(literal=True)
    try:
        re.compile(regex)
    except re.error as error:
        if is_name:
            return literal
        raise ToolError(f"invalid regular expression: {error.msg}") from error
    return f"{regex}|{literal}" if is_name else regex  # as in dependabot[bot]


def _columns(written: Mapping[str, Any], _: Columns) -> Columns:
    given = LogArguments.canonical(written)
    return COMMIT_COLUMNS + ("body",) * ("commit" in given) + _FILE_COLUMNS * ("files" in given)


LOG = Tool(
    "log",
    "Git commits, newest first -> commit, date, author, subject; files=true adds path, added, "
    "removed; commit adds body",
    LogArguments,
    log,
    _columns,
    Traits(offered=lambda occasion: occasion.has_history),
)
