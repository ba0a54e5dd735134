"""A GBNF grammar for plans, from the tools' schemas, so that a small model can only write one."""

import json
from collections.abc import Iterable
from typing import Any

from dagrep.tools.call.tool import Tool
from dagrep.tools.core.arguments import Role

Schema = dict[str, Any]

MAX_LIST_ITEMS = 4
# Left out: a small model fills in every argument that it may, and these clash with others.
UNOFFERED = ("around", "context", "rev")

# Free text cannot spell a reference: no `n` follows a `#` or `$`. Nor has it the escape `\b`,
# which a model means as a word boundary and JSON reads as a backspace.
VALUE_RULES = r"""
text ::= "\"" (character{1,80} sigil? | sigil) "\""
character ::= [^"\\#$\x00-\x1F] | escape | sigil ([^"\\#$nN\x00-\x1F] | escape)
escape ::= "\\" ["\\nt]
sigil ::= [#$]{1,4}
column ::= "\"" name "\""
name ::= [A-Za-z_] [A-Za-z0-9_]{0,31}
positive ::= [1-9] [0-9]{0,11}
natural ::= "0" | positive
integer ::= "-"? natural
number ::= integer ("." [0-9]{1,6})?
boolean ::= "true" | "false"
"""


def plan_grammar(tools: Iterable[Tool[Any]], max_nodes: int = 4) -> str:
    """One to `max_nodes` nodes, numbered in order, that refer only to the nodes before them."""
    tools = list(tools)
    rules = ["root ::= node1"]
    for number in range(1, max_nodes + 1):
        calls = either(_call(tool, number) for tool in tools if number > 1 or not _takes_rows(tool))
        heading, gap = literal(f"n{number} = "), literal("\n")
        more = f" node{number + 1}?" if number < max_nodes else ""
        rules.append(f"node{number} ::= {heading} {calls} {gap}{more}")
        if number > 1:
            earlier = either(literal(f"#n{before}") for before in range(1, number))
            rules.append(f"rows{number} ::= {earlier}")
            rules.append(f'data{number} ::= {earlier} ("." name)?')
    return "\n".join(rules) + VALUE_RULES


def _takes_rows(tool: Tool[Any]) -> bool:
    return any(tool.arguments.role(name) is Role.ROWS for name in tool.arguments.model_fields)


def _call(tool: Tool[Any], number: int) -> str:
    """The tool's name and its arguments, which keep the schema's order so that none repeats."""
    schema = tool.arguments.model_json_schema()
    pairs: list[tuple[str, bool]] = []
    for name, field in schema["properties"].items():
        if name in UNOFFERED:
            continue
        role = tool.arguments.role(name)
        pair = f"{literal(f'{name}=')} {_argument(field, schema, role, number)}"
        # With no AFTER, a row tool has to name its input.
        pairs.append((pair, name in schema.get("required", ()) or role is Role.ROWS))

    # Whichever argument comes first has no comma before it.
    starts = []
    for at, (first, required) in enumerate(pairs):
        rest = (f' (", " {pair}){"" if needed else "?"}' for pair, needed in pairs[at + 1 :])
        starts.append(first + "".join(rest))
        if required:
            break
    else:
        starts.append('""')
    return f'{literal(f"{tool.name}(")} {either(starts)} ")"'


def _argument(schema: Schema, root: Schema, role: Role | None, number: int) -> str:
    if role is Role.ROWS:
        return _list(f"rows{number}") if schema.get("type") == "array" else f"rows{number}"
    if role is Role.COLUMN:
        return _value(schema, root, string="column")
    value = _value(schema, root)
    return either([value, f"data{number}"]) if role and number > 1 else value


def _value(schema: Schema, root: Schema, string: str = "text") -> str:
    if "$ref" in schema:
        return _value(root["$defs"][schema["$ref"].rpartition("/")[2]], root, string)
    if "anyOf" in schema:  # leaving an argument out already says null
        kinds = (one for one in schema["anyOf"] if one.get("type") != "null")
        return either(_value(one, root, string) for one in kinds)
    if "enum" in schema or "const" in schema:
        choices = schema.get("enum") or [schema["const"]]
        return either(literal(json.dumps(choice)) for choice in choices)
    match schema.get("type"):
        case "string":
            return string
        case "integer":
            least = schema.get("minimum", schema.get("exclusiveMinimum", -2) + 1)
            return "positive" if least > 0 else "natural" if least == 0 else "integer"
        case "number" | "boolean" as kind:
            return str(kind)
        case "array":
            return _list(_value(schema.get("items", {}), root, string))
        case "object":
            return '"{" text ": " (text | number | boolean) "}"'
        case _:
            return "(text | number | boolean)"


def _list(item: str) -> str:
    return f'"[" {item} (", " {item}){{0,{MAX_LIST_ITEMS - 1}}} "]"'


def either(choices: Iterable[str]) -> str:
    return f"({' | '.join(dict.fromkeys(choices))})"


def literal(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)  # GBNF quotes text as JSON does
