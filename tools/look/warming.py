"""Work that can be done before a tool asks for it."""

import re
from collections.abc import Iterator

from dagrep.tools.cache.store import key_of
from dagrep.tools.call.call import Call
from dagrep.tools.call.collector import Collector
from dagrep.tools.formats.registry import named_format, suffix_of, unpacked_name
from dagrep.tools.fs.globs import split
from dagrep.tools.fs.listing import Listing
from dagrep.tools.scope.scope import Scope
from dagrep.tools.scope.targets import Target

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


def documents(call: Call) -> list[str]:
    files = (each.prefix + name for each in _listings(call) for name in each.files)
    return sorted(path for path in files if (format := named_format(path)) and format.text)


def prepare(call: Call, path: str) -> None:
    """Put a document's text into the cache."""
    with Scope(Collector(call), ()) as scope:
        for file in scope.each_open([path], ahead=False):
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


def _listings(call: Call) -> Iterator[Listing]:
    with Scope(Collector(call), _WHOLE_TREE) as scope:
        yield from scope.contents(None, None)
