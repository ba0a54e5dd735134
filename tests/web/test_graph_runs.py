"""Real runs against the mock model, and the graph that each must give.

The browser tests replay the same runs, so each is made only once.
"""

import itertools
import tempfile
import threading
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest
from langchain_core.tools import tool

from dagrep import FilesystemAgent
from dagrep.agent.record import RunRecord
from dagrep.export.graph import RunGraph
from dagrep.export.layout import Layout
from dagrep.export.vertices import Subject
from support.mock_openai import CUT, MockOpenAI, Refusal, Stream, tool_calls
from support.plans import node

MARKUP = "<img src=x onerror=alert(1)><!--<script>]]>&amp;\x1b[31m\u202e"
FILES = {"a.py": "# TODO: one\n# TODO: two\n", "b.py": "# TODO: three\n", f"{MARKUP}.txt": MARKUP}
FIND = node("files", "find", name_pattern="*.py")
TODOS = node("todos", "grep", pattern="TODO")
TALLY = node("tally", "count", input="#todos")


@dataclass
class Run:
    events: list

    @property
    def stored(self):
        return RunRecord.model_validate(self.events[-1]).bounded()

    @property
    def subject(self):
        return Subject(f"What is left to do? {MARKUP}", RunRecord.model_validate(self.events[-1]))


def own_tools(slow):
    attempts = itertools.count()

    @tool
    def fetch(text: str) -> str:
        """Takes a while, or fails at first, or always."""
        if text == "down" or (text == "flaky" and next(attempts) < 2):
            raise ConnectionError("no answer")
        if text == "slow":
            slow()
        return text

    fetch.metadata = {"idempotent": True}
    return [fetch]


def ask(
    *replies,
    question="What is left to do?",
    times=1,
    slow=None,
    watch=lambda event: None,
    **settings,
):
    with (
        MockOpenAI() as mock,
        pytest.MonkeyPatch.context() as patch,
        tempfile.TemporaryDirectory() as folder,
    ):
        root = Path(folder, "root")
        root.mkdir()
        for name, text in FILES.items():
            (root / name).write_text(text)
        for name, value in {**mock.env, "DAGREP_HOME": f"{folder}/home"}.items():
            patch.setenv(name, value)
        mock.says(*replies)
        mock.respond = lambda _: "Three things."
        own = own_tools(slow) if "fetch" in str(replies) else []
        agent = FilesystemAgent(root, tools=own, retry_delay=0.001, **settings)
        for _ in range(times):
            events = []
            for event in agent.chat_stream(question):
                watch(event)
                events.append(event)
        return Run(events)


def diamond():
    sides = node("sizes", "wc", path="#files") + node(
        "todos", "grep", pattern="TODO", path="#files"
    )
    both = node("both", "combine", inputs=["#sizes", "#todos"])
    return ask(FIND + sides + both, input_price=3, output_price=15)


def replan():
    more = node("todos", "grep", pattern="TODO", path="#files") + node(
        "files2", "wc", path="#files"
    )
    return ask(FIND + node("todos", "grep", pattern="FIXME"), f"REPLAN: none\n{more}{TALLY}")


def overlap():
    """`slow` starts while the planner writes, and ends after it."""
    started, planned = threading.Event(), threading.Event()

    def slow():
        started.set()
        planned.wait()
        time.sleep(0.1)

    def watch(event):
        if event["type"] == "iteration_end":
            planned.set()

    early = node("quick", "fetch", text="quick") + node("slow", "fetch", text="slow")
    late = node("both", "combine", inputs=["#quick", "#slow"])
    return ask(Stream([early, started.wait, 0.05, late]), slow=slow, watch=watch)


def many():
    chains = (
        node(f"g{n}", "head", path="a.py", lines=n + 1)
        + node(f"s{n}", "sort", input=f"#g{n}", by="line")
        + node(f"f{n}", "filter", input=f"#s{n}", field="line", op=">", value=0)
        + node(f"c{n}", "count", input=f"#f{n}")
        for n in range(50)
    )
    return ask("".join(chains))


def waiting():
    """With one slot, `second` waits for `first`, on which it does not depend."""
    plan = node("first", "fetch", text="slow") + node("second", "fetch", text="quick")
    return ask(plan, slow=lambda: time.sleep(0.3), max_parallel=1)


def long_ids():
    ids = [f"total_of_all_the_orders_{where}" for where in ("north", "south")]
    ids += [f"lines_of_{what}" for what in ("invoices", "inventory")]
    return ask("".join(node(id, "head", path="a.py", lines=n + 1) for n, id in enumerate(ids)))


def failed_item():
    each = node("each", "sql", for_each="#todos", query="SELECT CAST(#item.path AS INT)")
    return ask(TODOS + each)


RATE = node("rated", "llm", for_each="#todos", prompt="Rate #item.text")
DOWN = node("one", "fetch", text="down")
RUNS = {
    "diamond": diamond,
    "replan": replan,
    "overlap": overlap,
    "many": many,
    "waiting": waiting,
    "long_ids": long_ids,
    "failed_item": failed_item,
    "gave_up": lambda: ask(DOWN, retries=2),
    "answer": lambda: ask(f"{TODOS}{TALLY}ANSWER: #tally.count TODOs."),
    "cached": lambda: ask(f"{TODOS}{TALLY}ANSWER: #tally.count TODOs.", times=2),
    "look": lambda: ask(TODOS, question="What is in a.py?"),
    "look_cached": lambda: ask(TODOS, question="What is in a.py?", times=2),
    "cached_node": lambda: ask(node("said", "llm", prompt="Say something."), times=2),
    "for_each": lambda: ask(TODOS + RATE),
    "failure": lambda: ask(FIND + node("todos", "cat", path="gone.py") + TALLY),
    "retry": lambda: ask(Refusal(503), node("one", "fetch", text="flaky")),
    "breaker": lambda: ask(DOWN, breaker_failures=2),
    "repair": lambda: ask(FIND + node("todos", "gerp", pattern="TODO") + TALLY, TODOS),
    "withdrawn": lambda: ask(Stream([FIND + TODOS, CUT]), TODOS + TALLY),
    "iterative": lambda: ask(
        tool_calls(("find", {}), ("grep", {"pattern": "TODO"})),
        tool_calls(("cat", {"path": "a.py"})),
        mode="iterative",
    ),
    "fallback": lambda: ask(node("bad", "gerp"), "No.", tool_calls(("find", {}))),
    "cycle": lambda: ask(
        FIND + node("a", "count", input="#b") + node("b", "count", input="#a"), "No."
    ),
    "error": lambda: ask(FIND, Refusal(401)),
    "markup": lambda: ask(
        node("names", "grep", pattern=MARKUP, literal=True) + node("bad", "fetch", **{MARKUP: 1}),
        "No.",
        f"</script></svg>{MARKUP}",
    ),
    "direct": lambda: ask("Hello."),
}

# Chains of edges, where `..` is a dashed one.
EXPECTED = {
    "diamond": "input call1 1:files 1:sizes 1:both .. call2 response, 1:files 1:todos 1:both",
    "replan": "input call1 1:files .. call2 2:todos 2:tally .. call3 response, "
    "call1 1:todos .. call2 2:files2 .. call3, 1:files 2:todos, 1:files 2:files2",
    "answer": "input call1 1:todos 1:tally response",
    "cached": "input 1:todos 1:tally response",
    "look": "input look call1 1:todos .. call2 response",
    "look_cached": "input look 1:todos response",
    "for_each": "input call1 1:todos 1:rated .. call2 response",
    "failure": "input call1 1:files .. call2 response, call1 1:todos 1:tally .. call2, "
    "1:todos .. call2",
    "retry": "input call1 1:one .. call2 response",
    "breaker": "input call1 1:one .. call2 response",
    "repair": "input call1 1:files .. call3 response, call1 call2 1:todos 1:tally .. call3, "
    "call1 1:tally",
    "withdrawn": "input call1 1:todos 1:tally .. call2 response",
    "iterative": "input call1 1:node1 .. call2 2:node3 .. call3 response, call1 1:node2 .. call2",
    "fallback": "input call1 1:bad, call1 call2 call3 2:node2 .. call4 response",
    "cycle": "input call1 1:files .. call3 response, call1 call2 call3, call1 1:b 1:a 1:b, "
    "1:a .. call3, 1:b .. call3",
    "error": "input call1 1:files .. call2 response",
    "direct": "input call1 response",
}


@cache
def run(name):
    return RUNS[name]()


def edges_in(chains):
    for chain in chains.split(", "):
        words = chain.replace(".. ", "..").split()
        for source, target in itertools.pairwise(words):
            yield source.lstrip("."), target.lstrip("."), target.startswith("..")


@pytest.mark.parametrize("name", EXPECTED)
def test_edges_follow_what_happened(name):
    edges = RunGraph(run(name).subject).edges
    drawn = [(edge.source.key, edge.target.key, edge.kind == "result") for edge in edges]
    assert sorted(drawn) == sorted(edges_in(EXPECTED[name]))


@pytest.mark.parametrize(
    ("name", "key", "state", "title", "caption"),
    [
        ("diamond", "1:todos", "completed", "grep", "todos · 3 rows"),
        ("replan", "1:todos", "completed", "grep", "todos · 0 rows"),
        ("look", "look", "completed", "First look", "1 finding"),
        ("replan", "call2", "completed", "Replan", "call 2 · 3 tools"),
        ("for_each", "1:rated", "completed", "llm ×3", "rated · 3 rows"),
        ("cached_node", "1:said", "cached", "llm", "said · cached"),
        ("failure", "1:todos", "failed", "cat", "todos · failed"),
        ("failure", "1:tally", "skipped", "count", "tally · skipped"),
        ("retry", "1:one", "completed", "fetch", "one · retried 2×"),
        ("retry", "call1", "completed", "Planner", "call 1 · retried 1×"),
        ("gave_up", "1:one", "failed", "fetch", "one · failed 3×"),
        ("long_ids", "1:lines_of_invoices", "completed", "head", "lines_of_invoices"),
        (
            "long_ids",
            "1:total_of_all_the_orders_south",
            "completed",
            "head",
            "…_all_the_orders_south",
        ),
        ("breaker", "1:one", "breaker", "fetch", "one · breaker open"),
        ("repair", "call2", "completed", "Repair", "call 2 · 1 tool"),
        ("error", "call2", "failed", "Joiner", "call 2 · failed"),
        ("error", "response", "failed", "Response", "failed"),
    ],
)
def test_a_vertex_says_how_it_fared(name, key, state, title, caption):
    [vertex] = [vertex for vertex in RunGraph(run(name).subject).vertices if vertex.key == key]
    assert (vertex.state, vertex.title, vertex.caption) == (state, title, caption)


def test_a_replayed_round_is_not_read_by_a_call_that_came_before_it():
    record = run("replan").subject.record
    record.nodes.append(
        record.nodes[-1].model_copy(update={"id": "late", "round": 3, "iteration": None})
    )
    record.nodes[-1].earlier = {"todos": 2}
    ends = {(e.source.key, e.target.key) for e in RunGraph(Subject("", record)).edges}
    assert {pair for pair in ends if "3:late" in pair} == {
        ("input", "3:late"),
        ("2:todos", "3:late"),
        ("3:late", "call3"),
    }


def test_what_a_stored_record_lacks_is_counted_in_its_place():
    stored = RunRecord.model_validate(run("many").stored)
    graph = RunGraph(Subject("", stored))
    rest = graph.tools[-1]
    assert (rest.title, rest.caption) == (f"{200 - len(stored.nodes)} more", "not stored")
    assert [e.source.key for e in graph.edges if e.target is rest] == ["call1"]


def test_a_stored_record_keeps_failures_and_writes_first():
    record = run("many").subject.record
    record.nodes[-1].status, record.nodes[-2].writes = "failed", True
    record.nodes[0].args = {"lines": 10**30}
    stored = RunRecord.model_validate(record.bounded())
    assert [n.id for n in stored.nodes[-2:]] == ["f49", "c49"]
    assert len(stored.nodes) + stored.omitted_nodes == 200 > len(stored.nodes)
    assert Subject("", stored).summary.startswith("200 tools, 1 failed, ")


@pytest.mark.parametrize("name", RUNS)
def test_edges_run_left_to_right_and_no_vertices_overlap(name):
    graph = RunGraph(run(name).subject)
    at = Layout(graph).at
    assert all(at[e.source].x < at[e.target].x for e in graph.edges if e.kind != "cycle")
    for one, other in itertools.combinations(at.values(), 2):
        assert one.x != other.x or abs(one.y - other.y) >= 80


def test_a_chain_beside_a_long_edge_stays_level():
    chain = "".join(node(f"n{n}", "combine", inputs=[f"#n{n - 1}", "#n0"]) for n in range(1, 9))
    at = Layout(RunGraph(ask(node("n0", "find") + chain).subject)).at
    levels = {vertex.key: slot.y for vertex, slot in at.items()}
    assert len({levels[f"1:n{n}"] for n in range(2, 8)}) == 1


def test_chains_that_were_planned_crosswise_do_not_cross():
    first = "".join(node(f"a{n}", "head", path="a.py", lines=n + 1) for n in range(5))
    second = "".join(node(f"b{n}", "count", input=f"#a{n}") for n in (3, 0, 4, 2, 1))
    at = {v.key: slot.y for v, slot in Layout(RunGraph(ask(first + second).subject)).at.items()}
    assert [at[f"1:a{n}"] for n in range(5)] == [at[f"1:b{n}"] for n in range(5)]
