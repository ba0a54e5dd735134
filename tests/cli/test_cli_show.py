import asyncio
import json
import re
from xml.etree import ElementTree

import pytest

from dagrep import create_graph
from dagrep.conversations import Conversations
from support.plans import node

PLAN = node("todos", "grep", pattern="TODO") + node("tally", "count", input="#todos")
MARKUP = '"]:::x</script><b>`a`__b__ &lt; #1; style:#f; \x1b[2J\x00\u202e\n%%'


@pytest.fixture
def plan(tmp_path):
    file = tmp_path / "todos.plan"
    file.write_text(PLAN)
    return file


def test_a_plan_as_text_and_mermaid(dagrep, plan):
    assert dagrep("show", plan).out == dagrep("run", plan, "--plan-only").out
    assert dagrep("show", "-", "--format", "mermaid", input=PLAN).out.splitlines()[:6] == [
        "flowchart LR",
        '    n0["Plan"]:::okNode',
        '    n1{{"todos<br>grep(pattern=#34;TODO#34;)"}}:::toolNode',
        '    n2{{"tally<br>count(input=#34;#35;todos#34;)"}}:::toolNode',
        "    n0 --> n1",
        "    n1 --> n2",
    ]


@pytest.mark.parametrize(
    ("name", "options", "start"),
    [
        ("a.txt", (), "layer 1"),
        ("a.mmd", (), "flowchart"),
        ("a.SVG", (), "<svg"),
        ("a.html", (), "<!doctype"),
        ("a.html", ("--format", "svg"), "<svg"),
    ],
)
def test_the_extension_implies_the_format(dagrep, plan, project, name, options, start):
    ran = dagrep("show", plan, "-o", name, *options)
    assert (ran.code, ran.out, ran.err) == (0, "", "")
    assert (project / name).read_text(encoding="utf-8").startswith(start)


def test_the_last_run_about_each_folder(dagrep, mock):
    mock.says("Hello.", PLAN, "Three.", "Hi from src.")
    for arguments in (["Hello?"], ["How many TODOs?", "-c"], ["And here?", "src"]):
        assert dagrep(*arguments).code == 0
    timeless = re.sub(r"[\d.]+ m?s\b|[\d,]+ tokens in, \d+ out", "…", dagrep("show").out)
    assert timeless == (
        "Question  How many TODOs?\n"
        "First look  src/server.py, src/main.py · …\n"
        "Planner  call 1 · 2 tools · …\n"
        '  ├─ todos grep(pattern="TODO")  3 rows · …\n'
        '  └─ tally count(input="#todos")  ← todos  1 row · …\n'
        "Joiner  call 2 · …\n"
        "Response  Three.\n\n"
        "Route plan: the planner wrote a plan\n"
        "2 tools, …, 2 model calls, …\n"
    )
    assert "Hi from src." in dagrep("show", "src").out


def test_it_says_when_a_later_question_has_no_answer(dagrep, mock, home, project):
    async def leave_a_plan_unreviewed():
        async with Conversations.open(home) as store:
            thread = {"thread_id": (await store.create([project], "TODOs?")).thread_id}
            graph = create_graph(project, checkpointer=store.checkpointer, review_plan=True)
            await graph.ainvoke({"messages": [("user", "TODOs?")]}, {"configurable": thread})

    mock.says("Hello.", PLAN)
    dagrep("Hello?")
    asyncio.run(leave_a_plan_unreviewed())
    ran = dagrep("show")
    assert "Hello?" in ran.out
    assert "has no answer yet" in ran.err


@pytest.mark.parametrize("format", ["text", "mermaid", "svg", "html"])
def test_what_a_plan_says_stays_text(dagrep, project, format):
    nodes = [
        {"id": 1, "tool": "grep", "args": {"pattern": MARKUP, "context": float("nan")}},
        {"id": 2, "tool": MARKUP, "args": {MARKUP: 1}, "depends_on": [1, 2]},
    ]
    (project / f"{MARKUP[-3:]}<b>.json").write_text(json.dumps({"nodes": nodes}))
    ran = dagrep("show", f"{MARKUP[-3:]}<b>.json", "--format", format)
    assert (ran.code, ran.err) == (0, "")
    assert not set(ran.out) & set("\x1b\x00\u202e")
    if format == "text":
        assert len(ran.out.splitlines()) == 5
    elif format == "mermaid":
        labels = re.findall(r'^    n\d\W+?"(.*)"\W+\w+$', ran.out, re.MULTILINE)
        assert len(labels) == 3
        assert not set(re.sub(r"#\d+;|<br>", "", "".join(labels))) & set('"<>`_&#;:%]')
    elif format == "svg":
        image = ElementTree.fromstring(ran.out)
        assert "</script><b>" in "".join(image.itertext())
        assert not [part for part in image.iter() if part.tag.endswith(("}b", "}script"))]
    else:
        [data] = re.findall(r'id="record">(.*?)</script>', ran.out)
        record = json.loads(data, parse_constant=pytest.fail)
        assert record["nodes"][0]["args"]["pattern"] == MARKUP
        assert "<b>" not in ran.out


def test_mermaid_finds_no_formula_or_icon_in_an_argument(dagrep):
    plan = node("a", "grep", pattern="$$x$$ fa:fa-x")
    drawn = dagrep("show", "-", "--format", "mermaid", input=plan).out
    label = re.sub(r"#(\d+);", lambda entity: chr(int(entity[1])), drawn)
    assert "$$" not in label and "fa:fa-" not in label
    assert "$$x$$ fa:fa-x" in label.replace("\N{WORD JOINER}", "")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((), "No run about"),
        (("gone",), "no plan or folder 'gone'"),
        (("p.txt", "gone"), "gone"),
        (("p.txt", "-o", "a.png"), "implies no format"),
        (("p.txt", "-o", "gone/a.svg"), "No such file"),
        (("p.txt", "-o", "src/../p.txt"), "overwrite the plan"),
        (("p.txt", "--format", "png"), "'mermaid'"),
        (("README.md",), "NODE"),
    ],
)
def test_a_mistake_is_explained_and_loses_nothing(dagrep, project, arguments, cause):
    (project / "p.txt").write_text(PLAN)
    assert cause in dagrep("show", *arguments).complaint
    assert (project / "p.txt").read_text() == PLAN
