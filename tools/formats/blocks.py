"""Records written as blocks of `key: value` lines, each perhaps under a heading."""

import re
from collections.abc import Iterator
from itertools import pairwise

from dagrep.tools.formats.cells import habits_of
from dagrep.tools.formats.records import DataFile, Records, from_dicts

_JUDGED_CHARS = 8_000
_KEY = r"[^\W\d][\w ./()#'-]{0,39}"
_PAIR = re.compile(rf"(?:[-*] +)?\**({_KEY})\**[:：]\**(?:\s+(.*)|(?<=：)(.*))?")
_HEADING = re.compile(r"#{1,6} +(.*)|\[([^\[\]]+)\]|={2,} +(.*?) +={2,}")
_RULE = re.compile(r"[-=*_~]{3,}")
_BRACKETS = re.compile(r"\(([^()]*)\)|\[([^\[\]]*)\]")
_BETWEEN_PAIRS = re.compile(r"\s\|\s")
_BETWEEN_HEADING_PAIRS = re.compile(rf"[,;|]\s(?=\s*{_KEY}:\s)")


def holds_records(head: str, at_least: int = 1) -> bool:
    """Whether the text is mostly pairs, in blocks that share their keys."""
    head = head[:_JUDGED_CHARS]
    blocks = [block for block, _ in _blocks(head)]
    lines = [line for line in head.split("\n") if line[:1].strip()]
    lines = [line for line in lines if not (_HEADING.match(line) or _RULE.match(line))]
    pairs = sum(1 for line in lines if _PAIR.fullmatch(line.strip()))
    keys = [key.casefold() for block in blocks for key in block if key not in ("heading", "text")]
    shared = len(blocks) == 1 or 4 * len(set(keys)) <= 3 * len(keys)
    return len(blocks) >= at_least and 2 * pairs >= len(lines) and len(keys) > 1 and shared


def holds_several(head: str) -> bool:
    return holds_records(head, at_least=2)


def read(data: bytes, file: DataFile) -> Records:
    file.require_no_sheet()
    blocks = list(_blocks(data.decode(errors="replace")))
    rows = [{key: "\n".join(lines).strip() for key, lines in block.items()} for block, _ in blocks]
    records = from_dicts(rows)
    records.habits = habits_of([list(row.values()) for row in rows[:200]], ".")
    records.lines = [numbers[0] for _, numbers in blocks]
    records.last_lines = [numbers[-1] for _, numbers in blocks]
    return records


def _blocks(text: str) -> Iterator[tuple[dict[str, list[str]], list[int]]]:
    """Each block's keys and their lines, with `text` for the rest, and its lines' numbers."""
    for heading, first, lines in _sections(text):
        numbers = [first] if heading else []
        block = _heading_pairs(heading)
        own_keys: list[str] = []
        has_pairs = len(block) > 1
        for number, line in lines:
            pairs = _pairs(line.strip(), _BETWEEN_PAIRS)
            if line[:1].isspace() and own_keys and not pairs:
                block[own_keys[-1]].append(line.strip())
            elif line.strip() and not pairs:
                block.setdefault("text", []).append(line.strip())
            # The first key again starts the next record, unless it just has several values.
            if pairs and own_keys and pairs[0][0] == own_keys[0] != own_keys[-1]:
                yield block, numbers
                block, own_keys, numbers = _heading_pairs(heading), [], []
            numbers.append(number)
            for key, value in pairs:
                if block.get(key) != [value]:
                    block.setdefault(key, []).append(value)
                own_keys.append(key)
        if own_keys or has_pairs:
            yield block, numbers


def _sections(text: str) -> Iterator[tuple[str, int, list[tuple[int, str]]]]:
    """Under a heading, a block runs to the next one. Without any, a blank line ends it."""
    lines = text.split("\n")
    heading, first, body, marked = "", 0, list[tuple[int, str]](), False
    for number, (line, following) in enumerate(pairwise([*lines, ""]), 1):
        stripped = line.strip()
        mark = _HEADING.fullmatch(stripped)
        is_plain = bool(stripped) and not (_PAIR.fullmatch(stripped) or _RULE.fullmatch(stripped))
        underlined = is_plain and _RULE.fullmatch(following.strip()) and not line[0].isspace()
        if mark or underlined:
            yield heading, first, body
            heading = mark[mark.lastindex or 0].rstrip("# ") if mark else stripped
            first, body, marked = number, [], True
        elif _RULE.fullmatch(stripped) or (not stripped and not marked):
            if body or not marked:
                yield heading, first, body
                heading, body, marked = "", [], False
        elif is_plain and not (heading or body):
            heading, first = stripped, number
        elif stripped:
            body.append((number, line))
    yield heading, first, body


def _heading_pairs(heading: str) -> dict[str, list[str]]:
    """`Ann Lee (ID: 7)` is the heading `Ann Lee`, and a pair."""
    found: dict[str, list[str]] = {}

    def take(brackets: re.Match[str]) -> str:
        pairs = _pairs(brackets[0][1:-1], _BETWEEN_HEADING_PAIRS)
        found.update({key: [value] for key, value in pairs})
        return "" if pairs else brackets[0]

    rest = _BRACKETS.sub(take, heading)
    title, *tail = _BETWEEN_PAIRS.split(rest, maxsplit=1)
    if tail and (pairs := _pairs(tail[0].strip(), _BETWEEN_PAIRS)):
        rest = title
        found.update({key: [value] for key, value in pairs})
    return {"heading": [rest.strip()], **found} if heading else {}


def _pairs(line: str, between: re.Pattern[str]) -> list[tuple[str, str]]:
    matches = [_PAIR.fullmatch(part.strip()) for part in between.split(line)]
    if not all(matches):
        matches = [_PAIR.fullmatch(line)]
    return [(match[1].strip(), match[2] or match[3] or "") for match in matches if match]
