"""The commands that prepare a deployment. Neither needs a Docker engine."""

import json
import re
import subprocess

from support.servers import LANGGRAPH, REPOSITORY, environment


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
    found = re.findall(r"^ENV (\w+)='(.*)'$", (tmp_path / "Dockerfile").read_text(), re.M)
    variables = {name: json.loads(value) for name, value in found}
    assert variables["LANGGRAPH_HTTP"] == {"app": "dagrep.web.server:app"}
    served = f"/deps/{REPOSITORY.name}/graphs/served.py"
    assert {name: graph["path"] for name, graph in variables["LANGSERVE_GRAPHS"].items()} == {
        "dagrep": f"{served}:graph",
        "dagrep_iterative": f"{served}:iterative_graph",
    }
