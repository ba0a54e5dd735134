"""The cells of a Jupyter notebook, and the text that they printed."""

import json
import re
from collections.abc import Iterator
from html.parser import HTMLParser
from typing import Any

from dagrep.tools.formats.parts import Part, UnreadableError

_COLOUR = re.compile(r"\x1b\[[\d;]*m")
# What an object prints when it is meant to be seen in another form.
_PLACEHOLDER = re.compile(r"(?:<[\w.]+(?: object)?(?: at 0x\w+)?>)?\s*")
_SEPARATORS = {
    **dict.fromkeys(["td", "th"], "\t"),
    **dict.fromkeys(["tr", "p", "div", "br", "li", "pre", "h1", "h2", "h3", "h4"], "\n"),
}


def read(data: bytes, max_bytes: int) -> list[Part]:
    try:
        return list(_parts(json.loads(data)["cells"]))
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise UnreadableError("not a notebook") from error


def _parts(cells: list[dict[str, Any]]) -> Iterator[Part]:
    for number, cell in enumerate(cells, 1):
        yield Part(f"cell {number}", "".join(cell["source"]))
        printed = (_printed(output).rstrip("\n") for output in cell.get("outputs", ()))
        yield Part(f"cell {number} output", _COLOUR.sub("", "\n".join(filter(None, printed))))


def _printed(output: dict[str, Any]) -> str:
    if "ename" in output:
        return "\n".join(output.get("traceback") or [f"{output['ename']}: {output['evalue']}"])
    forms = output.get("data", {})
    text = "".join(output.get("text") or forms.get("text/markdown") or forms.get("text/plain", ""))
    if not _PLACEHOLDER.fullmatch(text):
        return text
    if "text/html" in forms:
        return _Visible("".join(forms["text/html"])).text()
    if "application/json" in forms:
        return json.dumps(forms["application/json"], ensure_ascii=False, indent=1)
    return "".join(forms.get("text/latex", text))


class _Visible(HTMLParser):
    """The text that HTML shows, with tabs between the cells of a row."""

    def __init__(self, html: str) -> None:
        super().__init__()
        self._pieces: list[str] = []
        self._is_code = False
        self.feed(html)
        self.close()

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self._is_code = tag in ("script", "style")
        self._pieces.append(_SEPARATORS.get(tag, ""))

    def handle_endtag(self, tag: str) -> None:
        self._is_code = False
        if _SEPARATORS.get(tag) == "\n":
            self._pieces.append("\n")

    def handle_data(self, data: str) -> None:
        if not self._is_code:
            self._pieces.append(re.sub(r"\s+", " ", data))

    def text(self) -> str:
        lines = re.sub(" *\t *", "\t", "".join(self._pieces)).split("\n")
        return "\n".join(filter(None, map(str.strip, lines)))
