"""One HTML file that holds the chat page's own panel and one record. It fetches nothing."""

import base64
import hashlib
import json
import re
from html import escape
from importlib.resources import files

from dagrep.export.vertices import Subject
from dagrep.text import clip

_IMPORT = re.compile(r'^import (\{[^}]*\}) from "\./(\w+)\.js";$', re.MULTILINE)
_EXPORT = re.compile(r"^export (?=(?:const|function|class) (\w+))", re.MULTILINE)
_STYLE_IMPORT = re.compile(r'^@import "(\w+\.css)";$', re.MULTILINE)

_START = """
const panel = modules.panel.createRunPanel({ standalone: true });
document.querySelector("main").append(panel.element);
panel.show(modules.json.parse(document.getElementById("record").textContent));
"""
_PAGE_STYLE = """
:root { color-scheme: light dark; font: 15px/1.5 system-ui, sans-serif; }
main { max-width: 1200px; margin: 32px auto; padding: 0 8px; }
h1 { margin: 0 0 16px; font-size: 20px; font-weight: 600; overflow-wrap: anywhere; }
"""
_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>{style}</style>
<main><h1>{title}</h1><noscript>The graph needs JavaScript.</noscript></main>
<script type="application/json" id="record">{record}</script>
<script type="module">{script}</script>
</html>"""


def to_html(subject: Subject) -> str:
    """In ASCII, so that the hashes hold whatever encoding a pipe or an editor assumes."""
    style = _PAGE_STYLE + _STYLE_IMPORT.sub(lambda found: _read(found[1]), _read("graph.css"))
    script = f"const modules = {{}};\n{''.join(_modules('panel', set()))}{_START}"
    script = re.sub(r"[^\x00-\x7f]", lambda found: json.dumps(found[0])[1:-1], script)
    policy = (
        f"default-src 'none'; script-src {_hash(script)}; style-src {_hash(style)}; "
        "base-uri 'none'; form-action 'none'"
    )
    title = escape(clip(subject.title, 300)).encode("ascii", "xmlcharrefreplace").decode()
    record = _record(subject)
    return _PAGE.format(policy=policy, title=title, style=style, script=script, record=record)


def _record(subject: Subject) -> str:
    record = subject.record.model_dump() | {"kept": None}  # no server is there to ask
    record |= {"question": subject.title} if subject.ran else {"status": "planned"}
    # A browser's JSON has no NaN, and a plan's may.
    finite = json.loads(json.dumps(record, default=str), parse_constant=str)
    return json.dumps(finite, separators=(",", ":")).replace("<", "\\u003c")


def _modules(name: str, included: set[str]) -> list[str]:
    """A module after those that it imports, each in its own scope: file:// allows no imports."""
    if name in included:
        return []
    included.add(name)
    source = _read(f"{name}.js")
    before = [part for _, other in _IMPORT.findall(source) for part in _modules(other, included)]
    exported = ", ".join(_EXPORT.findall(source))
    body = _EXPORT.sub("", _IMPORT.sub(r"const \1 = modules.\2;", source))
    return [*before, f"modules.{name} = (() => {{\n{body}return {{ {exported} }};\n}})();\n"]


def _read(name: str) -> str:
    return (files("dagrep.web") / "static/graph" / name).read_text(encoding="utf-8")


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
