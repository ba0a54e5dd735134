"""The public surface as a user can observe it: sets of facts, which may grow but never shrink."""

import inspect
import re
from concurrent.futures import ThreadPoolExecutor
from typing import Literal, get_args, get_origin

from pydantic import BaseModel

import dagrep
from released import scenes
from support.mock_openai import CUT, Refusal, Stream

# Every built-in tool, with every argument and every value that an argument chooses from.
EVERY_TOOL = """\
find = find(path=".", name_pattern="*.py", type="file")
find_any = find(type="any")
find_dir = find(type="dir")
find_link = find(type="link")
ls = ls(path=".", depth=1)
tree = tree(path=".", depth=2)
grep = grep(pattern="todo", path="src", glob="*.py", ignore_case=true, literal=true, word=true,
            recursive=true, mode="lines")
grep_context = grep(pattern="TODO: (?P<task>.*)", context=1)
grep_files = grep(pattern="TODO", mode="files")
grep_count = grep(pattern="TODO", mode="count")
cat = cat(path="app.ini", start=1, end=2)
cat_around = cat(path="app.ini", around=2, context=1)
head = head(path="app.ini", lines=1)
tail = tail(path="app.ini", lines=1)
wc = wc(path="src/*.py")
outline = outline(path="src")
outline_name = outline(name="serve")
search = search(query="parse flags", path="src", limit=1)
table = table(path="sales.csv", sheet=null)
sql = sql(query="SELECT count(*) AS sold FROM 'sales.csv'")
sort = sort(input=#wc, by="lines", descending=true, limit=1)
count = count(input=#wc, by="path", sum="lines")
combine = combine(inputs=[#head, #wc])
llm = llm(prompt="Rate it.", input=#head)
""" + "".join(
    f'filter_{index} = filter(input=#wc, field="lines", op="{op}", value=3)\n'
    for index, op in enumerate(
        ["=", "!=", "<", "<=", ">", ">=", "contains", "matches", "in", "not_in"]
    )
)


def python():
    facts = set()
    for name in dagrep.__all__:
        value = getattr(dagrep, name)
        facts.add(f"{name} is exported")
        if inspect.isfunction(value):
            facts |= _signature(name, value)
        elif inspect.isclass(value):
            bases = [b.__name__ for b in value.__mro__[1:] if _is_public(b)]
            facts |= {f"{name} is a {base}" for base in bases}
            for method, function in inspect.getmembers(value, inspect.isfunction):
                own = function.__module__.startswith("dagrep")
                if own and (method == "__init__" or not method.startswith("_")):
                    facts |= _signature(f"{name}.{method}", function)
    return facts


def record(model=dagrep.RunRecord, path="record"):
    facts = set()
    for name, field in model.model_fields.items():
        facts.add(f"{path}.{name}")
        for part in _parts(field.annotation):
            if get_origin(part) is Literal:
                facts |= {f"{path}.{name} may be {value}" for value in get_args(part)}
            elif not get_origin(part) and inspect.isclass(part) and issubclass(part, BaseModel):
                facts |= record(part, f"{path}.{name}")
    return facts


def graph(folder):
    compiled = dagrep.create_graph(folder / "shop")
    schemas = {
        "input": compiled.get_input_jsonschema(),
        "output": compiled.get_output_jsonschema(),
        "context": compiled.get_context_jsonschema(),
    }
    return {
        *(f"node {name}" for name in compiled.nodes),
        *(f"state {name}" for name in compiled.stream_channels_list),
        *(f"{kind} {name}" for kind, schema in schemas.items() for name in schema["properties"]),
    }


def commands(folder, names):
    def flags(name):
        done = scenes.dagrep(folder, *name.split()[1:], "--help")
        # A word that names no command is taken for a question, whose help then shows.
        if done.returncode or not re.match(rf"Usage: {name}\b", done.stdout):
            return set()
        found = re.findall(r"(?m)^  (?:(-\w), )?(--[\w-]+)( \S)?", done.stdout)
        return {name} | {
            f"{name} {spelling}{' VALUE' if value else ''}"
            for short, long, value in found
            for spelling in filter(None, (short, long))
        }

    with ThreadPoolExecutor(2) as pool:
        return set().union(*pool.map(flags, names))


def events(folder, model):
    """Of one question that meets every kind of trouble, and one that fails."""
    thinking = Stream([{"reasoning_content": "Hm."}, 'n1 = cat(path="app.ini")\n'])
    half = Stream(["The port of the server is in a file.\n\nAnd that", 0.05, CUT])
    model.says(thinking, half, "It is 8080.", Refusal(401))
    (folder / "damaged/cache").mkdir(parents=True)
    (folder / "damaged/cache/cache.db").write_text("not a database" * 100)
    agent = dagrep.FilesystemAgent(folder / "shop", home=folder / "damaged", retry_delay=0)
    seen = [*agent.chat_stream("Which port?"), *agent.chat_stream("And the host?")]
    return {f"{event['type']}.{field}" for event in seen for field in event}


def tools(folder, model):
    model.says("Fine.")
    agent = dagrep.FilesystemAgent(folder / "shop")
    ran = [node for node in agent.run_plan(EVERY_TOOL).nodes if node.status == "completed"]
    return {
        *(f"{node.id} runs" for node in ran),
        *(f"{node.id} -> {column}" for node in ran for row in node.rows for column in row),
        *(f"cache stats -> {name}" for name in agent.get_cache_stats()),
    }


def _is_public(base):
    return base.__name__ in (*dagrep.__all__, "Exception", "BaseModel")


def _signature(name, function):
    awaited, streamed = inspect.iscoroutinefunction(function), inspect.isasyncgenfunction(function)
    facts = {f"{name} is {'awaited' if awaited else 'an async stream' if streamed else 'called'}"}
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    for place, each in enumerate(parameters, 1):
        if each.kind is each.VAR_KEYWORD:
            facts.add(f"{name} takes further keywords")
            continue
        if each.kind is not each.KEYWORD_ONLY:
            facts.add(f"{name} takes {each.name} in place {place}")
        if each.kind is not each.POSITIONAL_ONLY:
            facts.add(f"{name} takes {each.name} by name")
        if each.default is each.empty:
            facts.add(f"{name} requires {each.name}")
        else:
            facts.add(f"{name} has {each.name}={each.default!r}")
    return facts


def _parts(annotation):
    yield annotation
    for argument in get_args(annotation):
        yield from _parts(argument)
