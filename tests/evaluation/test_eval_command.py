import json
import signal
from datetime import datetime
from xml.etree import ElementTree

import pytest
from filelock import FileLock

from dagrep.cli import program, signals, streams
from support.mock_openai import STALL, Refusal, Stream, tool_calls

PLAN = 'NODE: node1\nTOOL: grep\nARGS: {"pattern": "port ="}\n\nANSWER: #node1.text'
QUESTIONS = "id,kind,question,expected\nport,lookup,Which port?,8080\ntodo,count,How many?,3\n"


@pytest.fixture
def file(tmp_path):
    (tmp_path / "questions.csv").write_text(QUESTIONS)
    return tmp_path / "questions.csv"


@pytest.fixture
def run(mock, project, file, capsys):
    def run(*arguments, questions=file):
        code = program.execute(["eval", str(questions), str(project), *map(str, arguments)])
        return code, *capsys.readouterr()

    return run


def test_modes_side_by_side(run, mock, tmp_path):
    mock.says(PLAN, tool_calls(("grep", {"pattern": "port"})), "It is 8080.")
    mock.says("NODE: node1\nTOOL: gerp\nARGS: {}", PLAN, "There are three.")
    code, out, err = run("--mode", "plan", "--mode", "iterative", "--out", tmp_path / "out")
    assert code == 0
    assert [line.split()[:6] for line in out.splitlines()[1:]] == [
        ["all", "plan", "2", "50%", "50%", "1.5"],
        ["all", "iterative", "2", "100%", "-", "1.5"],
        ["lookup", "plan", "1", "100%", "100%", "1.0"],
        ["lookup", "iterative", "1", "100%", "-", "2.0"],
        ["count", "plan", "1", "0%", "0%", "2.0"],
        ["count", "iterative", "1", "100%", "-", "1.0"],
    ]
    assert "3/4 plan, question todo: wrong" in err
    saved = json.loads((tmp_path / "out/results.json").read_text())
    assert saved["results"][2]["missing"] == ["3"]
    assert all(r["input_tokens"] and r["output_tokens"] and r["seconds"] for r in saved["results"])
    drawn = ElementTree.parse(tmp_path / "out/chart.svg").getroot()
    bars = [float(bar.get("width")) for bar in drawn.findall("{*}rect")[1:]]
    assert bars[0] * 2 == bars[6] > 0  # the accuracy of each mode


def test_models_and_formats_are_combined(run, mock):
    mock.respond = lambda request: "8080" if request["model"] == "a" else "No idea"
    both = ["--mode", "plan", "--mode", "iterative", "--plan-format", "node"]
    _, out, err = run("-m", "openai:a", "-m", "openai:b", *both, "--plan-format=compact", "--json")
    totals = {s["variant"]: s["accuracy"] for s in json.loads(out)["summaries"] if not s["kind"]}
    assert totals == {
        f"openai:{model} {mode}": share
        for model, share in (("a", 0.5), ("b", 0))
        for mode in ("plan node", "plan compact", "iterative")
    }
    assert ("NODE:" in mock.told(0), "NODE:" in mock.told(1)) == (True, False)
    assert "chart.svg are in" in err


@pytest.mark.parametrize(("options", "calls"), [((), 4), (("--cache",), 2)])
def test_a_second_run_measures_afresh_unless_the_cache_is_asked_for(run, mock, options, calls):
    mock.respond = lambda request: PLAN
    assert (run("-q", *options)[::2], run("-q", *options)[::2]) == ((0, ""), (0, ""))
    assert len(mock.requests) == calls


def test_it_goes_on_after_ctrl_c(run, mock, file, home):
    previous = signal.signal(signal.SIGINT, signals._on_signal)
    try:
        mock.says("8081", Stream([lambda: signal.raise_signal(signal.SIGINT), "…", STALL]))
        code, out, err = run()
    finally:
        signal.signal(signal.SIGINT, previous)
        signals._received.clear()
    assert (code, out) == (130, "")
    assert "Stopped after 1 of 2" in err
    (progress,) = home.rglob("progress.txt")
    progress.write_text(progress.read_text() + '\nabc {"status": "answ')
    file.write_text(QUESTIONS.replace("8080", "8081"))
    mock.says("3")
    code, out, err = run("--json")
    assert (code, json.loads(out)["summaries"][0]["accuracy"]) == (0, 1)
    assert "1 of 2 answers are from an unfinished run" in err


@pytest.mark.parametrize(("options", "asked"), [((), 1), (["--restart"], 2), (["-m", "other"], 2)])
def test_errors_count_as_wrong_and_are_tried_again(run, mock, options, asked):
    mock.says("8080", Refusal(400, "3 things are wrong"))
    code, out, err = run("--json")
    total = json.loads(out)["summaries"][0]
    assert (code, total["accuracy"], total["errors"]) == (1, 0.5, 1)
    assert "3 things are wrong" in err
    mock.respond = lambda request: "3"
    assert run(*options)[0] == 0
    assert len(mock.requests) == 2 + asked


@pytest.mark.parametrize("several", [False, True])
def test_the_model_cannot_read_the_answers(run, mock, project, tmp_path, several):
    inside = project / "src/q[1]{a,b}.csv"
    inside.write_text("question,expected\nWhat is the word?,xyzzy\n")
    (tmp_path / "other").mkdir()
    for _ in range(2):  # the first run leaves results, which hold the answer too
        mock.says('NODE: node1\nTOOL: grep\nARGS: {"pattern": "xyz+y|8080"}', "No idea")
        run(*[tmp_path / "other"] * several, "--out", project / "out", questions=inside)
        assert "port = 8080" in mock.told()
        assert "xyzzy" not in mock.told()


def test_a_terminal_gets_a_bar_and_names_stay_text(run, mock, file, tmp_path, monkeypatch):
    file.write_text("id,kind,question,expected\n[/b],<b>&\x1b[2J,Which port?,8080\n")
    monkeypatch.setattr(streams.err, "isatty", lambda: True)
    mock.says("8080")
    code, out, err = run("--out", tmp_path / "out")
    assert (code, "\x1b" in out) == (0, False)
    assert "━" in err and "question [/b]: correct" in err
    assert r"<b>&\u001b[2j" in ElementTree.parse(tmp_path / "out/chart.svg").getroot().itertext()


def test_what_is_wrong_is_said_before_any_question(run, mock, file, tmp_path):
    with FileLock(tmp_path / "progress.lock"):
        for arguments, complaint in {
            ("--mode", "plan", "--mode", "fast"): "cannot be 'fast'",
            ("--plan-format", "tiny"): "cannot be 'tiny'",
            ("--langsmith",): "LANGSMITH_API_KEY",
            ("--out", file): "Cannot write to",
            ("--out", tmp_path): "Another evaluation",
        }.items():
            code, out, err = run(*arguments)
            assert (code, out, complaint in err) == (2, "", True), err
    assert "No such file" in run(questions=tmp_path / "none.csv")[2]
    assert mock.requests == []


def test_experiments_in_langsmith(run, mock, langsmith):
    mock.says(PLAN, "No idea")
    langsmith.refuses = "sessions"
    code, out, err = run("--langsmith")
    assert (code, "50%" in out, "LangSmith did not take" in err) == (2, True, True), err
    langsmith.refuses = None
    code, out, err = run("--langsmith")
    assert (code, len(mock.requests)) == (0, 2), err
    (dataset,), (experiment,) = langsmith.kept["datasets"], langsmith.kept["sessions"]
    assert experiment["reference_dataset_id"] == dataset["id"]
    assert experiment["name"] in err
    examples, (first, second) = langsmith.kept["examples"], langsmith.kept["runs"]
    assert [e["outputs"] for e in examples] == [{"expected": ["8080"]}, {"expected": ["3"]}]
    assert [r["reference_example_id"] for r in (first, second)] == [e["id"] for e in examples]
    assert (first["session_name"], first["outputs"]["answer"]) == (
        experiment["name"],
        "port = 8080\n\nSources: app.ini:3",
    )
    assert datetime.fromisoformat(first["end_time"]) > datetime.fromisoformat(first["start_time"])
    grades = {f["run_id"]: f["score"] for f in langsmith.kept["feedback"] if f["key"] == "correct"}
    assert grades == {first["id"]: True, second["id"]: False}
