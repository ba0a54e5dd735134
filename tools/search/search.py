"""search."""

import heapq
from collections.abc import Iterator

from pydantic import Field

from dagrep.tools.call.call import Call
from dagrep.tools.call.collector import Collector
from dagrep.tools.call.tool import Tool, Traits
from dagrep.tools.code.languages import language_of
from dagrep.tools.code.sections import section_finder
from dagrep.tools.core.arguments import Arguments, words_for
from dagrep.tools.core.bulk import in_bulk
from dagrep.tools.core.errors import ToolError
from dagrep.tools.core.note import UNOPENED, gap, info
from dagrep.tools.core.origin import Origin, located
from dagrep.tools.core.result import Result
from dagrep.tools.formats.text import TextFile
from dagrep.tools.fs.paths import shown
from dagrep.tools.scope.scope import Scope
from dagrep.tools.scope.targets import ROOT_BY_DEFAULT, Paths, may_be_a_tree
from dagrep.tools.search.passages import Passage, Scorer, passages
from dagrep.tools.search.survey import Survey
from dagrep.tools.search.terms import MAX_TERMS, Matcher, terms_of

COLUMNS = ("path", "line", "end_line", "text", "section", "score")

_SHORTLIST = 10
_COUNTING_SHARE = 0.8
# How much the whole file counts beside the passage: a question's words are often spread over it.
_FILE_WEIGHT = 1.0
# Each further passage of a file counts for less, so that the first rows show several files.
_REPEAT = 0.75


class SearchArguments(Arguments):
    synonyms = Arguments.synonyms | words_for(
        query="question q text pattern words keywords", limit="k n top top_k max_results"
    )

    query: str = Field(description="Plain words")
    path: Paths = ROOT_BY_DEFAULT
    limit: int = Field(10, ge=1, le=1_000, description="How many passages")


@in_bulk()
def search(arguments: SearchArguments, call: Call) -> Result:
    out = Collector(call, COLUMNS)
    terms = terms_of(arguments.query)
    if not terms:
        raise ToolError("the query has no words; use grep with literal to find punctuation")
    if len(terms) > MAX_TERMS:
        out.note(info("long_query", f"Only the first {MAX_TERMS} words of the query were used."))
    matcher = Matcher(terms[:MAX_TERMS])
    survey = Survey(matcher, arguments.query)
    with Scope(out, arguments.path, inside=True) as scope:
        listings = list(scope.contents(None, None))
        # Counting stops early, so that the best files so far have time to give their passages.
        with call.ending_after(call.limits.tool_timeout * _COUNTING_SHARE) as counting:
            is_whole = survey.cover(scope, listings, counting)
        if not is_whole:
            text = f"Only {survey.files:,} files were ranked in time; narrow the path."
            out.note(gap("timeout", text))
        scorer = Scorer(matcher, survey.rarities())
        files = survey.ranked()
        with call.with_grace() as later, scope.fork(Collector(later)) as again:
            found = ranked_passages(
                again, files, survey, _SHORTLIST + arguments.limit, arguments.limit + 1
            )
            best = heapq.nlargest(arguments.limit + 1, found, key=lambda hit: hit[0])
            out.complete &= again.out.complete
    for score, path, file, passage in best[: arguments.limit]:
        line, lines, section = scorer.excerpt(passage)
        origin = Origin(
            shown(path), line, line + len(lines) - 1, section if file.sections else None
        )
        values = (*origin[:3], "\n".join(lines), section, round(score, 2))
        out.add(located(dict(zip(COLUMNS, values, strict=True)), origin.anchored(file.anchors)))
    if not best:
        out.count_as_gap(UNOPENED)
    if len(best) > arguments.limit:
        text = f"These are the best {arguments.limit}; other passages match too."
        out.note(info("best_only", text))
    elif not best and is_whole and not out.done():
        text = "No passage has any of these words; try others that mean the same."
        out.note(info("no_match", text))
    return out.result()


def ranked_passages(
    scope: Scope, files: dict[str, float], survey: Survey, wanted: int, each: int
) -> Iterator[tuple[float, str, TextFile, Passage]]:
    """The score, path, file and passage: `each` of `wanted` files."""
    scorer = Scorer(survey.matcher, survey.rarities())
    # A file may hold a needle only inside other words, so go on until enough have real matches.
    for file in scope.each_open(files, ahead=False):
        found = passages(file, scorer, section_finder(scope.out.call, file), each)
        best = scorer.best(found, each, is_code=language_of(file.path) is not None)
        for place, (score, passage) in enumerate(best):
            total = score * survey.weight(file.path) + _FILE_WEIGHT * files[file.path]
            yield total * _REPEAT ** min(place, 3), file.path, file, passage
        if not (wanted := wanted - bool(best)):
            return


SEARCH = Tool(
    "search",
    "Passages ranked for plain words, when you know no exact name -> path, line, text, section",
    SearchArguments,
    search,
    lambda *_: COLUMNS,
    Traits(heavy=lambda arguments: may_be_a_tree(arguments.path)),
)
