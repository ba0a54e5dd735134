"""A pytest plugin that leaves slow end-to-end tests out of a bare `pytest`.

They run with `--slow`, as in CI, and whenever tests are chosen by a path, `-k` or `-m`.
"""

import signal
import warnings
from fnmatch import fnmatchcase

import pytest


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="Also run the slow end-to-end tests.")
    parser.addini("slow_tests", "Globs of FILE::TEST to mark as slow; ! exempts.", "linelist")


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: an end-to-end test that a bare pytest leaves to CI")
    # After `pytest &` in a script, children would ignore Ctrl-C, and its tests wait for minutes.
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)  # before -m looks at the marks
def pytest_collection_modifyitems(config, items):
    globs = config.getini("slow_tests")
    unused = set(globs)
    for item in items:
        name = f"{item.path.name}::{item.originalname}"
        matching = [glob for glob in globs if fnmatchcase(name, glob.removeprefix("!"))]
        unused -= set(matching)
        if matching and not matching[-1].startswith("!"):
            item.add_marker("slow")
    if unused and config.args_source is pytest.Config.ArgsSource.TESTPATHS:
        warnings.warn(f"These slow_tests match no test: {sorted(unused)}", stacklevel=1)
    if _is_quick(config):
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("slow")])
        items[:] = [item for item in items if not item.get_closest_marker("slow")]


def pytest_terminal_summary(terminalreporter, config):
    if _is_quick(config):
        terminalreporter.write_line("Slow end-to-end tests were left out. Add --slow to run them.")


def _is_quick(config):
    named = config.args_source is pytest.Config.ArgsSource.ARGS
    return not (named or config.option.slow or config.option.keyword or config.option.markexpr)
