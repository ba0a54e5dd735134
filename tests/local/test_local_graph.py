import pytest

from dagrep import FilesystemAgent


@pytest.mark.parametrize(
    "question", ["Where is the function serve?", "How many Python files are there?"]
)
def test_a_real_model_is_called_once_and_its_reply_is_checked(project, tiny_model, question):
    record = FilesystemAgent(project, tiny_model).chat(question)
    assert [call.role for call in record.calls] == ["planner"]
    assert all(node.status == "completed" for node in record.nodes)
    assert 0 < record.usage.input_tokens < 700
    assert record.citations or record.nodes or record.answer.startswith("I found no answer")
