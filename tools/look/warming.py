"""Work that can be done before a tool asks for it."""

import re
from collections.abc import Iterator

from dagrep.tools.cache.store import key_of
from dagrep.tools.call.call import Call
from dagrep.tools.call.collector import Collector
from dagrep.tools.fs.listing import Listing
from dagrep.tools.scope.scope import Scope
from dagrep.tools.scope.targets import Target

_WHOLE_TREE = (Target("."),)
_DOCUMENT = re.compile(r"(?i)(?P<stem>[^/]+)\.(?P<kind>pdf|docx|pptx|xlsx|ipynb)$")
_MOST_DOCUMENTS = 20


def names_digest(call: Call) -> str | None:
    """A digest of the list of files, or None if it could not be finished."""
    names = sorted((each.prefix, sorted(each.names())) for each in _listings(call))
    return None if call.stopped() else key_of(names)


def take_snapshot(call: Call) -> None:
    assert call.cache
    with Scope(Collector(call), _WHOLE_TREE) as scope:
        for listing in scope.contents(None, None):
            call.cache.snapshot.states(listing, scope.opener, call.stopped)


def documents(call: Call) -> list[str]:
    files = (each.prefix + name for each in _listings(call) for name in each.files)
    return sorted(filter(_DOCUMENT.search, files))


def prepare(call: Call, path: str) -> None:
    """Put a document's text into the cache."""
    with Scope(Collector(call), ()) as scope:
        if file := scope.open(path):
            with file:
                next(file.chunks(), None)


def prepare_named(call: Call, question: str) -> None:
    """The documents that the question names, and then those of a kind that it names."""
    words = f" {_words(question)} "
    found = [(match, path) for path in documents(call) if (match := _DOCUMENT.search(path))]
    named = [path for match, path in found if f" {_words(match['stem'])} " in words]
    named += [path for match, path in found if f" {match['kind'].lower()}" in words]
    for path in list(dict.fromkeys(named))[:_MOST_DOCUMENTS]:
        if not call.stopped():
            prepare(call, path)


def _words(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text.casefold()))


def _listings(call: Call) -> Iterator[Listing]:
    with Scope(Collector(call), _WHOLE_TREE) as scope:
        yield from scope.contents(None, None)
