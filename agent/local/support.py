"""Whether the lines that a model read bear its sentence out, and which of them do."""

import re
from collections.abc import Sequence

from dagrep.agent.local.excerpts import Line
from dagrep.tools.search.terms import folded, is_filler, stem, words

_MOST_LINES = 4
# Of the words that a sentence adds to the question, this share must be in the lines.
_LEAST_SHARE = 0.4
_TOKEN = re.compile(r"\w+(?:[./-]\w+)*")
_FIGURE = re.compile(r"\d+(?:\.\d+)*")
_SETTING = re.compile(r"""\s*["']?(?P<name>[\w.-]+)["']? ?[:=] ?["']?(?P<figure>\d[\d._]*)\W*""")
_THOUSANDS = re.compile(r"(?<=\d)[,_](?=\d{3}\b)")
_AS_A_NAME = re.compile(r"[A-Z_/]|\w\.\w\w")
_SPELLED = "two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_ADMITS = re.compile(
    r"(?i)\b(?:not|n't) (?:\w+ ){0,2}(?:mention|specif|stated?\b|say|provided? in|given|known)"
    r"|\bno (?:information|mention)"
)
NEGATION = r"(?:\b(?:not|no|never|cannot|without|except|other than)|n't)\b"
_DENIED = re.compile(rf"(?i){NEGATION} (?:(?:be|been|an?|the) )?(\w+)")
# A sentence needs these whatever it says.
_GLUE = frozenset(
    map(stem, words("defined file use used using run need version line called set also under"))
)


def supporting(sentence: str, question: str, lines: Sequence[Line]) -> list[Line]:
    """Empty if it has a figure or a name that was not read, or has mostly words of its own."""
    read = "\n".join(map(_whole, lines))
    if _ADMITS.search(sentence) or _invents(sentence, question, read):
        return []
    asked = _stems(question)
    claimed = _stems(sentence) - asked - _GLUE
    if len(claimed & _stems(read)) < _LEAST_SHARE * len(claimed):
        return []
    chosen: list[Line] = []

    def worth(line: Line) -> tuple[int, bool, bool]:
        """Most of all, by what it holds that the chosen lines do not."""
        is_near = any(line.path == other.path for other in chosen)
        return len(claimed & _stems(_whole(line))), is_near, bool(asked & _stems(line.text))

    while len(chosen) < _MOST_LINES and claimed & _stems(read):
        best = max(lines, key=worth)
        chosen.append(best)
        claimed -= _stems(_whole(best))
    if _contradicts(sentence, chosen) or _borrows_a_figure(sentence, asked, lines):
        return []
    return sorted(chosen, key=lines.index)


def _contradicts(sentence: str, lines: Sequence[Line]) -> bool:
    """Whether one denies a word that the other has, and the other denies nothing."""
    text = "\n".join(line.text for line in lines)
    return any(
        _stems(" ".join(_DENIED.findall(one))) & _stems(other) and not _DENIED.search(other)
        for one, other in ((sentence, text), (text, sentence))
    )


def _borrows_a_figure(sentence: str, asked: set[str], lines: Sequence[Line]) -> bool:
    """As "the timeout is 5" does from `retries = 5`, beside `timeout = 30`."""
    settings = [found for line in lines if (found := _SETTING.fullmatch(line.text))]
    own = {each["figure"] for each in settings if _stems(each["name"]) & asked}
    prose = (line.text for line in lines if not _SETTING.fullmatch(line.text))
    said = _figures(sentence)
    return bool(own and said) and not said & _figures(" ".join([*own, *prose]))


def _invents(sentence: str, question: str, read: str) -> bool:
    figures = _figures(read)  # not the question's: lines that lack them are about something else
    # 3.9 may be said of 3.9.0, and 18 of 18.0.0.
    versions = [figure for figure in figures if figure.count(".") == 2]
    figures |= {each.removesuffix(end) for each in versions for end in (".0", ".0.0")}
    if _figures(sentence) - figures:
        return True
    known, stems = folded(f"{question}\n{read}"), _stems(f"{question}\n{read}")
    return any(
        folded(token[0]) not in known and not (token[0].istitle() and _stems(token[0]) <= stems)
        for token in _TOKEN.finditer(sentence)
        if _AS_A_NAME.search(token[0], int(_opens_a_sentence(sentence, token.start())))
    )


def _opens_a_sentence(text: str, at: int) -> bool:
    return not text[:at].strip() or text[:at].endswith((". ", "! ", ": "))


def _figures(text: str) -> set[str]:
    spelled = {str(_SPELLED.index(word) + 2) for word in words(text) if word in _SPELLED}
    return {*_FIGURE.findall(_THOUSANDS.sub("", text)), *spelled}


def _stems(text: str) -> set[str]:
    plain = (word for word in words(text) if not is_filler(word) and not word.isdigit())
    return {*map(stem, plain), *_figures(text)}


def _whole(line: Line) -> str:
    return f"{line.path} {line.section} {line.text}"
