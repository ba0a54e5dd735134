"""The clients that the command imports in part. Each test needs an interpreter of its own."""

import json
import subprocess
import sys

import pytest

INSTALL = "from dagrep.cli import lazy_exports; lazy_exports.install()\n"


def printed(program, *arguments):
    command = [sys.executable, "-c", f"import json, sys\n{program}", *arguments]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


@pytest.fixture
def client(tmp_path, monkeypatch):
    files = {
        "__init__": "from .a import A as B\nfrom .c import C\nfrom .log import up\nup()\nD = C + 1",
        "a": "A = 1",
        "c": "C = 2",
        "e": "E = 4",
        "log": "ups = []\ndef up(): ups.append(1)",
    }
    (tmp_path / "anthropic").mkdir()
    for name, text in files.items():
        (tmp_path / f"anthropic/{name}.py").write_text(text)
    monkeypatch.chdir(tmp_path)


def test_a_name_is_imported_when_asked_for_and_any_other_runs_the_file(client):
    early, late = printed(
        INSTALL + "import anthropic as p\nfrom anthropic import B\n"
        "early = [B, p.e.E, len(p.log.ups), 'anthropic.c' in sys.modules]\n"
        "print(json.dumps([early, [p.D, 'anthropic.c' in sys.modules, hasattr(p, 'F')]]))"
    )
    assert (early, late) == ([1, 4, 1, False], [3, True, False])


@pytest.mark.parametrize("before", ["", "import anthropic"])
def test_a_users_module_gets_a_whole_client(client, tmp_path, before):
    (tmp_path / "team.py").write_text(
        "import anthropic\n"
        "names = [name for name in dir(anthropic) if name.isupper()]\n"
        "anthropic.B = 'patched'\n"
        "seen = [names, anthropic.D, anthropic.B]"
    )
    program = f"{INSTALL}{before}\nfrom dagrep.cli.user_tools import _import\n"
    seen = printed(program + "print(json.dumps(_import('team.py').seen))")
    assert seen == [["B", "C", "D"], 3, "patched"]


def test_a_tracers_finder_still_sees_the_import(client):
    tracer = "seen = []\nclass Tracer:\n def find_spec(name, *_): seen.append(name)\n"
    program = f"{tracer}sys.meta_path.insert(0, Tracer)\n{INSTALL}import anthropic\n"
    assert printed(program + "print(json.dumps('anthropic' in seen))")


@pytest.mark.slow
def test_every_name_of_the_real_clients_is_what_it_would_have_been():
    """Names are taken lazily first, and then compared with what running each file gives."""
    differing, compared, loaded = printed(
        INSTALL
        + """
import ast
import dagrep.agent.model.anthropic, dagrep.agent.model.openai, langgraph.graph
needless = {"openai.types.batch", "anthropic.resources.beta", "langsmith.types.rule"}
loaded = sorted(needless & sys.modules.keys())
differing, compared = [], 0
for name, module in list(sys.modules.items()):
    if isinstance(vars(module).get("__loader__"), lazy_exports._Loader):
        source = open(module.__file__).read()
        lazy = {n: getattr(module, n) for n in lazy_exports._imported(ast.parse(source).body, name)
                if n != "*"}
        exec(source, whole := {"__name__": name, "__package__": name})
        differing += [f"{name}.{n}" for n in lazy if whole.get(n, lazy[n]) is not lazy[n]]
        compared += len(lazy)
print(json.dumps([differing, compared, loaded]))
"""
    )
    assert (differing, loaded) == ([], [])
    assert compared > 1_000
