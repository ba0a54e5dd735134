"""`dagrep check`."""

from support.mock_openai import Refusal, in_chunks
from support.plans import node

TOTAL = node("a", "sql", query="SELECT sum(amount) FROM 'orders.csv'")


def report(ran):
    return [(line[:12].strip(), line[12:]) for line in ran.out.splitlines()]


def test_a_model_that_works(dagrep, mock, project, monkeypatch):
    monkeypatch.chdir(project)
    mock.models = [{"id": "mock", "max_model_len": 32_768}]
    mock.respond = lambda _: in_chunks(TOTAL)
    dagrep("check")
    ran = dagrep("check")
    lines = dict(report(ran))
    assert (ran.code, ran.err, len(mock.requests)) == (0, "", 2)
    assert "Landlock" in lines.pop("sandbox")
    assert lines.pop("plans").startswith("yes, in ")
    assert lines == {
        "model": "openai:mock",
        "window": "32,768 tokens",
        "streams": "yes",
        "fix": "nothing",
    }
    assert "app.ini" not in mock.told()


def test_a_model_that_does_not_plan(dagrep, mock):
    mock.says("About\n\x1b[31m100.", node("a", "bash", command="ls"))
    ran = dagrep("check")
    lines = dict(report(ran))
    assert (ran.code, lines["window"], lines["streams"][:3]) == (1, "unknown", "not")
    assert lines["plans"].startswith("no: it replied 'About ")
    assert ("stronger model" in ran.out, "DAGREP_CONTEXT_TOKENS" in ran.out) == (True, True)
    assert "\x1b" not in ran.out
    assert "bash" in dict(report(dagrep("check")))["plans"]
    assert len(mock.requests) == 2


def test_a_failure_is_what_to_fix(dagrep, mock, monkeypatch):
    mock.says(Refusal(503, "Loading"), TOTAL)
    ran = dagrep("check")
    assert (ran.code, len(mock.requests)) == (2, 1)
    assert report(ran)[-1] == ("fix", "The model server answered 503: Loading. Try again later.")
    monkeypatch.setenv("DAGREP_FAST_MODEL", "deepseek:deepseek-flash")
    assert "export DEEPSEEK_API_KEY=" in report(dagrep("check"))[-1][1]


def test_with_no_model_nothing_is_downloaded(dagrep, home):
    ran = dagrep("check")
    assert (ran.code, "export OPENAI_API_KEY=" in ran.out) == (1, True)
    assert not (home / "models").exists()
