"""Preparing a deployment, and starting one wrongly. Nothing here needs a Docker engine."""

import json
import re
import shlex
import subprocess

import pytest

from support.servers import LANGGRAPH, REPOSITORY, dev_server, environment


def langgraph(*arguments):
    done = subprocess.run(
        [LANGGRAPH, *arguments], cwd=REPOSITORY, env=environment(), capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def test_it_is_valid():
    said = langgraph("validate")
    assert "is valid" in said
    assert "warning" not in said.lower()


def test_the_dockerfile_has_both_graphs_and_the_guard(tmp_path):
    langgraph("dockerfile", tmp_path / "Dockerfile")
    # The command does not escape quotes, so an apostrophe in a description would break the build.
    lines = re.findall(r"^ENV (\w+)=(.*)$", (tmp_path / "Dockerfile").read_text(), re.M)
    variables = {name: json.loads(shlex.split(value)[0]) for name, value in lines}
    assert variables["LANGGRAPH_HTTP"] == {"app": "dagrep.web.server:app"}
    served = f"/deps/{REPOSITORY.name}/graphs/served.py"
    assert {name: graph["path"] for name, graph in variables["LANGSERVE_GRAPHS"].items()} == {
        "dagrep": f"{served}:graph",
        "dagrep_iterative": f"{served}:iterative_graph",
    }


def test_a_server_with_a_missing_folder_does_not_start_and_says_why(tmp_path):
    with (
        pytest.raises(AssertionError, match=r"SetupError.*no-such-folder"),
        dev_server(tmp_path, DAGREP_ROOT="no-such-folder"),
    ):
        pass
