"""Whether an answer, as its reader sees it, states the right value at its top."""

import re

ROWS = 3
_LINE_CHARS = 300
_NUMBER = re.compile(r"(?<![\w./-])\d+(?:,\d{3})*(?:\.\d+)?(?![\w/-]|\.\w)")
_CITED_LINE = re.compile(r"(\.\w+):\d+")


def is_right(answer: str, question: str, kind: str, expected: str | int, rows: int = ROWS) -> bool:
    """The top is the first sentence, or the first rows if the answer opens with a list or table.

    A sentence, and the first row for a count, may hold no number but the right one and the
    question's own. Line numbers in citations never count.
    """
    lines = [_CITED_LINE.sub(r"\1", line) for line in answer.split("\n\n")[0].split("\n")]
    listed = lines[0].startswith(("|", "- "))
    if listed:
        top = lines[2 * lines[0].startswith("|") :][: 1 if kind == "count" else rows]
    else:
        top = re.split(r"(?<=[.!?])\s", lines[0])[:1]
    text = "\n".join(line[:_LINE_CHARS] for line in top)
    if isinstance(expected, str):
        return bool(re.search(rf"(?<![\w/]){re.escape(expected)}(?![\w/])", text))
    stated = _numbers(text)
    quoted = listed and kind != "count"
    return expected in stated and (quoted or stated <= {expected, *_numbers(question)})


def _numbers(text: str) -> set[float]:
    return {float(number.replace(",", "")) for number in _NUMBER.findall(text)}
