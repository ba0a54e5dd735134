from dagrep import FilesystemAgent


def test_the_whole_graph_runs_on_a_real_model(project, tiny_model_file):
    record = FilesystemAgent(project, f"local:{tiny_model_file}").chat(
        "Where is the function serve?"
    )
    assert record.route == "plan"
    assert [call.role for call in record.calls] == ["planner", "joiner"]
    assert record.nodes
    assert all(node.started_ms is not None for node in record.nodes)
    assert any(node.status == "completed" for node in record.nodes)
    assert record.usage.input_tokens > 0
    assert "What the tools found" in record.answer
