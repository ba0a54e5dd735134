"""Words that a PDF splits at a line end, where `termi-nation` looks just like `well-known`."""

import re

# PDFium joins the two lines, and leaves one of these for the hyphen.
_SPLIT = re.compile(r"(?<![\w-])([\w-]+)[\x02\ufffe](\w+)")
_WORD = re.compile(r"[\w\x02\ufffe-]+")
_OPENS_A_COMPOUND = re.compile(r"all|cross|full|half|high|long|low|non|self|short|third|well")


class Hyphens:
    """Goes by how the document has spelled its words so far."""

    def __init__(self) -> None:
        self._words: set[str] = set()

    def mended(self, page: str) -> str:
        """Where nothing settles it, a last line gives the other spelling, for a search to find."""
        self._words.update(_WORD.findall(page.lower()))
        others: list[str] = []

        def likelier(split: re.Match[str]) -> str:
            first, second = split.groups()
            forms = [first + second, f"{first}-{second}"]
            if self._is_compound(first, second):
                forms.reverse()
            if seen := [form for form in forms if form.lower() in self._words]:
                return seen[0]
            others.append(forms[1])
            return forms[0]

        text = _SPLIT.sub(likelier, page) if "\ufffe" in page or "\x02" in page else page
        listed = ", ".join(dict.fromkeys(others))
        return f"{text.rstrip()}\n[Split at a line end, so perhaps: {listed}]" if others else text

    def _is_compound(self, first: str, second: str) -> bool:
        if "-" in first or second[0].isdigit() or first[-1].isupper() != second[0].isupper():
            return True
        are_words = all(len(half) > 3 and half.lower() in self._words for half in (first, second))
        return are_words or bool(_OPENS_A_COMPOUND.fullmatch(first.lower()))
