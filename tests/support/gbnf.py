"""GBNF grammars, as Python can check them."""

import json
import re

GBNF_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|\[(?:[^\]\\]|\\.)*\]|\{[\d,]+\}|\w+|\S')


def as_regex(grammar):
    """No rule is recursive, so the grammar is also a regular expression."""
    rules = dict(line.split(" ::= ") for line in grammar.splitlines())

    def expand(token):
        if token.startswith('"'):
            return f"(?:{re.escape(json.loads(token))})"
        if token in rules:
            return f"(?:{''.join(map(expand, GBNF_TOKEN.findall(rules[token])))})"
        return "(?:" if token == "(" else token

    return re.compile(expand("root"))
