"""Several greps of one scope, for the price of one walk and one reading of the tree.

The shared pass only shortlists the files in which any of the patterns matches. Each call then
runs as it would alone, but on those files, so there is no second way to make rows or notes.
"""

import os
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import compress, tee

from dagrep.tools.call.call import Call
from dagrep.tools.call.collector import Collector
from dagrep.tools.core.errors import ToolError
from dagrep.tools.core.patterns import without_names
from dagrep.tools.core.result import Result
from dagrep.tools.fs.globs import split
from dagrep.tools.fs.listing import Listing
from dagrep.tools.grep.grep import GrepArguments, grep_among
from dagrep.tools.ripgrep.any_encoding import WideQuery, widened
from dagrep.tools.ripgrep.prefilter import Prefilter, Shortlist
from dagrep.tools.ripgrep.process import Query, Ripgrep
from dagrep.tools.scope.incremental import checked_first
from dagrep.tools.scope.scope import Scope
from dagrep.tools.scope.targets import may_be_a_tree

# The calls end side by side, so that one with many rows does not use up the others' time.
_CALLS_AT_ONCE = 8
# A longer shortlist costs more to spell out than it saves.
_MAX_SHORTLIST = 20_000


def fusion_key(arguments: GrepArguments) -> Hashable | None:
    """Calls with equal keys can run together. None for a few named files: nothing is gained."""
    return _scope_of(arguments) if may_be_a_tree(arguments.path) else None


def grep_fused(greps: Sequence[GrepArguments], call: Call) -> list[Result | ToolError]:
    """For each of the greps, in order, what it would return or raise alone."""
    if len(set(map(_scope_of, greps))) != 1:
        raise ValueError("grep_fused takes one or more calls with the same fusion key")
    with ThreadPoolExecutor(_CALLS_AT_ONCE) as threads:
        sound = list(threads.map(lambda grep: _compiles(grep.query(), call), greps))
        try:
            with Scope(Collector(call), greps[0].path) as scope:
                # A call that the cache knows reads only what has changed, and needs no pass.
                shares = [
                    ok and not grep.scan().is_known(scope)
                    for grep, ok in zip(greps, sound, strict=True)
                ]
                sharing = list(compress(greps, shares))
                walk = checked_first(
                    [grep.scan() for grep in greps], scope, greps[0].listings(scope)
                )
                listings, shortlist = (
                    _survey(walk, _any_of(sharing), call) if sharing else (list(walk), None)
                )
        except ToolError as error:  # about the scope, so it is everyone's
            return [error] * len(greps)

        def finish(grep: GrepArguments, shared: bool) -> Result | ToolError:
            # The grace lets a stopped pass still give the hits that it has found.
            with call.with_grace() as own, scope.fork(scope.out.fork(own, grep.columns())) as fork:
                own.cache = own.cache and own.cache.for_another_call()
                try:
                    return grep_among(grep, fork, iter(listings), shortlist if shared else None)
                except ToolError as error:
                    return error

        return list(threads.map(finish, greps, shares))


def _scope_of(arguments: GrepArguments) -> Hashable:
    return arguments.path, arguments.glob, arguments.recursive


def _compiles(query: Query, call: Call) -> bool:
    """Each is tried alone: side by side, the broken `[a` and `b]` would make a valid pattern."""
    try:
        with Ripgrep(call, query, ["--", os.devnull]) as search:
            list(search.records())
    except ToolError:  # its own search will meet this again, and report it
        return False
    return not search.crashed


def _any_of(greps: Sequence[GrepArguments]) -> Query:
    """It nominates at least every file that one of the greps does."""
    alternatives = [
        # The inner group is the one that ripgrep adds, which makes even `a)(b` valid.
        f"(?{'i' * grep.ignore_case}:(?:{without_names(widened(grep.query()).regex)}))"
        for grep in greps
    ]
    return WideQuery("|".join(alternatives) or r"[^\s\S]", ("--crlf",))


def _survey(
    walk: Iterator[Listing], query: Query, call: Call
) -> tuple[list[Listing], Shortlist | None]:
    """All the listings, and unless every file needs searching, those that match."""
    failures: list[ToolError] = []

    def until_failure() -> Iterator[Listing]:
        try:
            yield from walk
        except ToolError as error:
            failures.append(error)

    prefiltered, kept = tee(until_failure())
    shortlist = _shortlist(prefiltered, query, call)
    listings = list(kept)
    if failures:
        raise failures[0]
    return listings, shortlist


def _shortlist(listings: Iterator[Listing], query: Query, call: Call) -> Shortlist | None:
    out = Collector(call)
    shortlist = defaultdict(set)
    try:
        with closing(Prefilter(out, query).among(listings)) as paths:
            for count, (prefix, name) in enumerate(map(split, paths), 1):
                if count > _MAX_SHORTLIST:
                    return None
                shortlist[prefix].add(name)
    except ToolError:  # patterns that compile one by one may be too large together
        return None
    return shortlist if out.complete else None
