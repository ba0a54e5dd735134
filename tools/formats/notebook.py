"""The cells of a Jupyter notebook, and the text that they printed."""

import json
import re
from collections.abc import Iterator
from typing import Any

from dagrep.tools.formats import html
from dagrep.tools.formats.parts import Lines, Part, UnreadableError

_COLOUR = re.compile(r"\x1b\[[\d;]*m")
# What an object prints when it is meant to be seen in another form.
_PLACEHOLDER = re.compile(r"(?:<[\w.]+(?: object)?(?: at 0x\w+)?>)?\s*")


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
        html.show("".join(forms["text/html"]), lines := Lines())
        return lines.part().text
    if "application/json" in forms:
        return json.dumps(forms["application/json"], ensure_ascii=False, indent=1)
    return "".join(forms.get("text/latex", text))
