"""Work that can be done before a tool asks for it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate, groupby

from dagrep.tools.cache.store import key_of
from dagrep.tools.call.call import Call
from dagrep.tools.call.collector import Collector
from dagrep.tools.formats.registry import named_format, names_members, suffix_of, unpacked_name
from dagrep.tools.formats.scans import can_recognise
from dagrep.tools.fs.globs import split
from dagrep.tools.fs.listing import Listing
from dagrep.tools.process.isolation import start_early
from dagrep.tools.scope.scope import Scope
from dagrep.tools.scope.targets import Target
from dagrep.tools.tables import child

_WHOLE_TREE = (Target("."),)
_MOST_DOCUMENTS = 20


def names_digest(call: Call) -> str | None:
    """A digest of the list of files, or None if it could not be finished."""
    names = sorted((each.prefix, sorted(each.names())) for each in _listings(call))
    return None if call.stopped() else key_of(names)


def take_snapshot(call: Call) -> None:
    assert call.cache
    with Scope(Collector(call), _WHOLE_TREE) as scope:
        for listing in scope.contents(None, None):
            scope.states(listing, call.cache.snapshot)


def start_duckdb(_: Call) -> None:
    """A look that had its tables from the cache has not started it, and a query will need it."""
    with suppress(OSError):  # the query will say why no process can start
        start_early(child.load)


def documents(call: Call, *, thorough: bool = False) -> list[str]:
    """If `thorough`, also those that are members, and the pictures whose text can be recognised."""
    files = (each.prefix + name for each in _listings(call, thorough) for name in each.files)
    return sorted(
        path
        for path in files
        if (format := named_format(path))
        and (format.text or (thorough and format.is_picture and can_recognise()))
    )


def prepare(call: Call, *paths: str, scans: bool = False) -> None:
    """Put the text of these documents into the cache."""
    with Scope(Collector(call), ()) as scope:
        scope.named.update(paths if scans else ())
        for file in scope.each_open(paths, ahead=False):
            call.advance()  # each has its own time
            file.convert()


def prepare_named(call: Call, question: str) -> None:
    """The documents that the question names, and then those of a kind that it names."""
    words = f" {_words(question)} "
    stems = {path: split(unpacked_name(path))[1].rpartition(".")[0] for path in documents(call)}
    named = [path for path, stem in stems.items() if f" {_words(stem)} " in words]
    named += [path for path in stems if re.search(f" {suffix_of(path)}s? ", words)]
    for path in list(dict.fromkeys(named))[:_MOST_DOCUMENTS]:
        if not call.stopped():
            prepare(call, path)


def _words(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text.casefold()))


def _listings(call: Call, inside: bool = False) -> Iterator[Listing]:
    with Scope(Collector(call), _WHOLE_TREE, inside=inside) as scope:
        yield from scope.contents(None, None)


def by_archive(paths: list[str]) -> list[list[str]]:
    """The members of one together, so that it is unpacked once."""

    def outermost(path: str) -> str:
        above = accumulate(path.split("/"), "{}/{}".format)
        return next(filter(names_members, above), path)

    return [list(group) for _, group in groupby(paths, outermost)]
