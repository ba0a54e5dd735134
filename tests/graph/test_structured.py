"""`response_format`."""

import pytest
from pydantic import BaseModel, PositiveInt

from dagrep import FilesystemAgent, SetupError, create_graph
from support.mock_openai import Stream
from support.plans import node
from support.servers import question

PORT = node("node1", "grep", pattern=r"^port = (?P<port>\d+)") + "ANSWER: It is #node1.port."


class Server(BaseModel):
    port: PositiveInt


def test_a_model_comes_back_as_an_instance_and_a_repeat_is_free(project, mock):
    mock.says(PORT, '```json\n{"port": "#node1.port"}\n```')
    state = create_graph(project, response_format=Server).invoke(question("Port?"))
    assert state["structured_response"] == Server(port=8080)
    assert state["messages"][-1].response_metadata["dagrep"]["structured"] == {"port": 8080}
    record = FilesystemAgent(project, response_format=Server).chat("Port?")
    assert (record.structured, record.usage.model_calls) == (Server(port=8080), 0)
    assert "Sources: app.ini:3" in record.answer


def test_a_result_with_the_schemas_columns_takes_no_call(ask):
    record = ask(
        node("n1", "sql", query="SELECT 80 AS port") + "ANSWER: #n1.port", response_format=Server
    )
    assert (record.structured, record.usage.model_calls) == ({"port": 80}, 1)


@pytest.mark.parametrize("format", [Server, Server.model_json_schema()])
@pytest.mark.parametrize(
    "wrong", ['{"port": -1}', "Sure!", '{"port": NaN}', '{"port": "#node1.no"}']
)
@pytest.mark.slow
def test_one_repair_and_then_a_clear_error(ask, mock, format, wrong):
    assert ask(PORT, wrong, '{"port": 8080}', response_format=format, cache=False).structured == {
        "port": 8080
    }
    assert wrong in mock.told()
    record = ask(PORT, wrong, wrong, response_format=format)
    assert (record.status, record.structured) == ("error", None)
    assert "does not fit the schema" in record.answer


@pytest.mark.parametrize(
    ("reply", "why"),
    [
        ("CANNOT: no port is named", "no port is named"),
        (Stream(["80"], finish="length"), "cut off"),
    ],
)
def test_nothing_is_made_up_or_taken_half(ask, reply, why):
    record = ask("I do not know.", reply, response_format={"type": "integer"})
    assert record.status == "error" and why in record.answer


def test_a_long_list_comes_whole_and_a_retyped_one_says_that_it_is_partial(ask, project):
    (project / "big.txt").write_text("".join(f"row {n}\n" for n in range(3000)))
    plan, format = node("node1", "cat", path="big.txt") + "ANSWER:\n#node1", {"type": "object"}
    whole = '{"n": "#node1.rows", "all": [{"at": "#node1.line", "kind": "row"}]}'
    record = ask(plan, whole, response_format=format, cache=False, evidence_tokens=500)
    assert record.structured == {
        "n": 3000,
        "all": [{"at": n + 1, "kind": "row"} for n in range(3000)],
    }
    record = ask(plan, '{"all": [1, 2]}', response_format=format, evidence_tokens=500)
    assert "Partial evidence: the JSON rests on" in record.answer


def test_a_bad_schema_is_refused_and_another_is_never_fetched(project, ask, mock):
    for format in ({"type": "money"}, "text", int):
        with pytest.raises(SetupError, match=r"schema is not valid|must be a pydantic"):
            FilesystemAgent(project, response_format=format)
    record = ask("One.", "1", response_format={"$ref": f"{mock.url}/models"})
    assert record.status == "error" and "which is not in it" in record.answer
