import pytest

from dagrep import FilesystemAgent


@pytest.mark.parametrize(("weak", "roles"), [(True, ["planner"]), (False, ["planner", "joiner"])])
def test_the_whole_graph_runs_on_a_real_model(project, tiny_model, weak, roles):
    model = tiny_model.model_copy(update={"weak": weak})
    record = FilesystemAgent(project, model).chat("Where is the function serve?")
    assert record.route == "plan"
    assert [call.role for call in record.calls] == roles
    assert any(node.status == "completed" for node in record.nodes)
    assert record.usage.input_tokens > 0
    assert record.answer
