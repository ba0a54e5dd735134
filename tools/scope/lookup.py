"""Finding what was meant by a path that does not exist as written."""

import difflib
from collections import defaultdict
from functools import cached_property

from dagrep.tools.call.call import Call
from dagrep.tools.call.collector import Collector
from dagrep.tools.core.errors import NotFoundError
from dagrep.tools.fs.globs import split
from dagrep.tools.fs.opener import Opener
from dagrep.tools.fs.paths import as_typed, shown, tidied
from dagrep.tools.fs.sandbox import Place
from dagrep.tools.scope.walk import Walker

# Comparing names is slow, and a list of a thousand missing files needs no thousand hints.
MAX_HINTS = 3


class Guesser:
    """Walks the tree at most once, however many paths it is asked about."""

    def __init__(self, call: Call, opener: Opener) -> None:
        # What this walk skips says nothing about the tool's result.
        self._walker = Walker(Collector(call), opener)
        self._call = call
        self._hints = 0

    def guess(self, written: str) -> str:
        """The only path that ends with `written`, in any letter case. Raises NotFoundError."""
        text = as_typed(tidied(written)).removeprefix("./").rstrip("/")
        name = split(text)[1].lower()
        namesakes = self._by_name.get(name, [])
        fits = [path for path in namesakes if as_typed(f"/{path}").endswith(f"/{text}")] or [
            path for path in namesakes if as_typed(f"/{path}").lower().endswith(f"/{text}".lower())
        ]
        if len(fits) == 1 and not self._call.stopped():
            return fits[0]
        options = sorted(fits or namesakes or self._similar(name))
        hint = " or ".join(repr(shown(path)) for path in options[:5])
        raise NotFoundError(f"{written!r} not found" + (f"; did you mean {hint}?" if hint else ""))

    def _similar(self, name: str) -> list[str]:
        self._hints += 1
        if self._hints > MAX_HINTS or self._call.stopped():
            return []
        alike = [
            other
            for other in self._by_name
            if abs(len(other) - len(name)) <= 4 and other[:1] == name[:1]
        ]
        nearest = difflib.get_close_matches(name, alike, n=1, cutoff=0.75)
        return self._by_name[nearest[0]] if nearest else []

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        paths = defaultdict(list)
        for listing in self._walker.walk(""):
            # A file that is named outright is read although ignored, or refused as withheld.
            skipped = [name for name in listing.ignored + listing.withheld if name[-1] != "/"]
            for name in listing.files + listing.folders + skipped:
                paths[as_typed(name).lower()].append(listing.prefix + name)
        return paths


def place_meant(call: Call, written: str) -> Place:
    """What `written` names, or else the only path that ends with it. Raises ToolError."""
    with call.sandbox.opener() as opener:
        try:
            return call.sandbox.locate(written, opener)
        except NotFoundError:
            return call.sandbox.locate(Guesser(call, opener).guess(written), opener)
