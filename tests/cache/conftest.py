import time

import pytest

from dagrep import FilesystemAgent
from dagrep.tools.fs.opener import Opener
from support.plans import node


@pytest.fixture
def settle():
    """Waits out the clock tick within which a file's stamp is not trusted."""
    return lambda: time.sleep(0.03)


@pytest.fixture
def run(project, settle):
    def run(tool, settings=None, **args):
        settle()
        return FilesystemAgent(project, **settings or {}).run_plan(node("n", tool, **args)).nodes[0]

    return run


@pytest.fixture
def opened(monkeypatch):
    """The files that tools open."""
    paths, real = [], Opener.open
    monkeypatch.setattr(Opener, "open", lambda self, path: paths.append(path) or real(self, path))
    return paths
