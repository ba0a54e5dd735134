"""Writing plans and reading their records in tests."""

import json


def node(id, tool, depends_on=(), for_each=None, when=None, unless=None, **args):
    """One node in the NODE form, with the blank line that ends it."""
    lines = [f"NODE: {id}", f"TOOL: {tool}", f"ARGS: {json.dumps(args)}"]
    for key, value in (("FOR_EACH", for_each), ("WHEN", when), ("UNLESS", unless)):
        if value:
            lines.append(f"{key}: {value}")
    return "\n".join([*lines, f"DEPENDS_ON: [{', '.join(depends_on)}]", "", ""])


def by_id(record, round=None):
    return {n.id: n for n in record.nodes if round in (None, n.round)}


def of_type(events, type):
    return [event for event in events if event["type"] == type]


def answer_text(events):
    """What a client shows that follows `token` and `reset`."""
    text = ""
    for event in events:
        text = "" if event["type"] == "reset" else text
        text += event["text"] if event["type"] == "token" else ""
    return text


def unsourced(answer):
    """An answer without the line of sources that it must end with."""
    text, found, _ = answer.rpartition("\n\nSources: ")
    assert found, answer
    return text
