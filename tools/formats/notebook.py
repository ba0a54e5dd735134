"""The cells of a Jupyter notebook, and the text that they printed."""

import json
import re
from collections.abc import Iterator
from typing import Any

from dagrep.tools.formats.parts import Part, UnreadableError

_COLOUR = re.compile(r"\x1b\[[\d;]*m")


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
    return "".join(output.get("text") or forms.get("text/markdown") or forms.get("text/plain", ""))
