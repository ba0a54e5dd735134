"""The one query that a small model may write: its grammar, its check, and the plan that runs it."""

import json
import re
from collections.abc import Iterable, Sequence

from dagrep.agent.local.prompts import NONE
from dagrep.agent.local.support import NEGATION
from dagrep.agent.local.tables import Table, plan_text
from dagrep.tools.look.question import Question
from dagrep.tools.search.terms import Matcher, folded, stem, words

# With so many words that its table knows nothing of, a question is about something else.
_STRAY_WORDS = 3
_WORKING_OUT = frozenset(
    map(
        stem,
        words(
            "total sum average mean median count number most least top highest lowest largest "
            "smallest biggest longest shortest maximum minimum max min more less over under above "
            "below each per different distinct unique common row record entry data dataset table "
            "file csv json year month day date time first last earliest latest get have overall "
            "list listed cover range value ever recorded still define appear word code"
        ),
    )
)
_NUMBER = re.compile(r"(?<![\w.,/-])\d+(?:,\d{3})*(?:\.\d+)?(?![\w/-])")
_NEGATED = re.compile(f"(?i){NEGATION}")
_NEGATES = re.compile(r" (?:!=|[<>]=?|IS NULL|= 0\b)")
_WHICH_ONE = re.compile(r"(?i)(?:(?:in |on )?which|who)\b.*(?:\w{3}est|most|least)\b")
_EACH = re.compile(r"\b(?:each|per) file\b")
_TEXT = r"'(?:[^']|'')*'"
_NAME = r'"(?:[^"]|"")*"'
_VALUES = r"""
text ::= "'" ([^'#\n] | "''"){1,60} "'"
number ::= "-"? [0-9]{1,12} ("." [0-9]{1,6})?
day ::= "'" [0-9]{4} "-" [0-9]{2} "-" [0-9]{2} "'"
compared ::= " = " | " != " | " < " | " <= " | " > " | " >= "
ranked ::= (" DESC" | " ASC")? (" LIMIT " [1-9] [0-9]?)?
"""


def grammar(tables: Sequence[Table], question: str) -> str:
    """In GBNF: a valid SELECT on one table, with only that table's columns.

    NONE is allowed unless a table has every word of the question, since it comes too easily.
    """
    may_decline = all(t.may_filter and words_known(question, str(t))[1] for t in tables)
    starts = (f"query{number}" for number in range(len(tables)))
    rules = [f"root ::= {_either([NONE] * may_decline, *starts)}"]
    for number, table in enumerate(tables):
        rules += (rule.replace("\0", str(number)) for rule in _rules(table, question))
    return "\n".join(rules) + _VALUES


def _rules(table: Table, question: str) -> list[str]:
    """A NUL stands for the table's number."""
    numbers, dates, texts = (
        [column.spelled for column in table.columns if column.kind == kind]
        for kind in ("number", "date", "text")
    )
    parts = [f"{part}({date})" for date in dates for part in ("year", "month")]
    keys = [*numbers, *dates, *texts, *parts]
    totals = ["count(*)"] * table.may_count
    totals += (f"count(DISTINCT {key})" for key in keys if not table.nodes)
    totals += (f"{how}({name})" for name in numbers for how in ("sum", "avg", "median"))
    totals += (f"{how}({name})" for name in numbers + dates for how in ("min", "max"))
    tests = [
        f"{_either(names)} {rest}"
        for names, rest in (
            (numbers + parts, "compared number"),
            (dates, "compared day"),
            (texts, '(" = " | " != " | " LIKE ") text'),
            (keys, '" IS " "NOT "? "NULL"'),
        )
        if names
    ]
    grouped = (
        f'{_literal(key)} (", " total\0)? from\0 {_literal(f" GROUP BY {key} ORDER BY ")} total\0'
        for key in keys
    )
    where = ' (" WHERE " test\0 (" AND " test\0){0,2})?' * table.may_filter
    forms = "totals\0 | rows\0 | "
    if table.nodes and _EACH.search(question):
        forms = ""
    elif _WHICH_ONE.match(question):  # max() would say how large it is, and not which
        forms = "rows\0 | "
    return [
        f'query\0 ::= "SELECT " ({forms}groups\0 ranked)',
        'totals\0 ::= total\0 (", " total\0)? from\0',
        'rows\0 ::= ("*" | key\0 (", " key\0){0,3}) from\0 (" ORDER BY " key\0 ranked)?'
        ' | "DISTINCT " key\0 from\0 " ORDER BY 1"',
        f"groups\0 ::= {_either([], *grouped)}",
        f"from\0 ::= {_literal(f' FROM {table.name}')}{where}",
        f"test\0 ::= {_either([], *tests)}",
        f"key\0 ::= {_either(keys)}",
        f"total\0 ::= {_either(totals)}",
    ]


def table_of(query: str, tables: Sequence[Table]) -> Table | None:
    bare = re.sub(f"{_TEXT}|{_NAME}", "", query)
    named = re.match(r"SELECT .*? FROM (\w+)", bare)
    return next((table for table in tables if named and table.name == named[1]), None)


def fits(query: str, table: Table, question: str) -> bool:
    """False if it leaves out a value, a number or a "not", or is on another subject."""
    used = folded(f"{query} {table.name} {table.about}").replace("''", "'")
    numbers = {float(number.replace(",", "")) for number in _NUMBER.findall(question)}
    if numbers - {*map(float, re.findall(r"\d+(?:\.\d+)?", used))}:
        return False
    if any(folded(value) not in used for value in table.named):
        return False
    if _NEGATED.search(question) and not _NEGATES.search(query) and not _NEGATED.search(used):
        return False
    known, stray = words_known(question, f"{table} {query}")
    return stray < max(_STRAY_WORDS, known + 1)


def words_known(question: str, text: str) -> tuple[int, int]:
    """How many words of the question's subject the text has, and how many it lacks."""
    terms = [term for term in Question(question).words if term.stem not in _WORKING_OUT]
    terms = [term for term in terms if not term.needle.isdigit()]
    known = len(Matcher(terms).counts(text)) if terms else 0
    return known, len(terms) - known


def plan(query: str, table: Table) -> str:
    def adjusted(piece: re.Match[str]) -> str:
        if piece["source"]:
            return f" FROM {table.source}"
        return " ILIKE " if piece["like"] else piece[0]

    texts = (column.spelled for column in table.columns if column.kind == "text")
    if " ORDER BY " not in query and any(query.startswith(f"SELECT {t} FROM ") for t in texts):
        query = query.replace("SELECT", "SELECT DISTINCT", 1) + " ORDER BY 1"  # names, once each
    pieces = rf"{_TEXT}|{_NAME}|(?P<source> FROM {table.name}\b)|(?P<like> LIKE )"
    sql = re.sub(pieces, adjusted, query.replace("count(*) FROM ", "count(*) AS count FROM ", 1))
    argument = json.dumps(sql, ensure_ascii=False) if table.nodes else plan_text(sql)
    calls = [*table.nodes, f"sql(query={argument})"]
    return "".join(f"n{number} = {call}\n" for number, call in enumerate(calls, 1))


def _either(texts: Iterable[str], *rules: str) -> str:
    return f"({' | '.join([*map(_literal, texts), *rules])})"


def _literal(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)  # GBNF quotes text as JSON does
