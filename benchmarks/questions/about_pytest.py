"""Model-written questions about pytest 8.4.1, and how each answer is computed."""

import ast
import re
from collections.abc import Iterator
from pathlib import PurePosixPath as P

from questions.source import Asked, Source, counted, last_name, pairs, top

ALL = "_pytest/**/*.py"
HOOKS = "_pytest/hookspec.py"
CONFIG = "_pytest/config/__init__.py"


def lookup(s: Source) -> Iterator[Asked]:
    yield (
        "What is DEFAULT_REPR_MAX_SIZE?",
        s.value("_pytest/_io/saferepr.py", "DEFAULT_REPR_MAX_SIZE"),
    )
    (path,) = s.holding(ALL, r"^class FixtureLookupError\b")
    yield "Where is the class FixtureLookupError defined?", P(path).name
    yield (
        "What number is ExitCode.USAGE_ERROR?",
        s.value(CONFIG, "USAGE_ERROR", "ExitCode"),
    )
    yield (
        "What's the default of the junit_family ini option?",
        s.found("_pytest/junitxml.py", r'"junit_family",\n.*\n\s*default="(\w+)"'),
    )
    yield (
        "What is the value of STEPWISE_CACHE_DIR?",
        s.value("_pytest/stepwise.py", "STEPWISE_CACHE_DIR"),
    )
    (path,) = s.holding(ALL, r"^def get_user\(")
    yield "Which module has the get_user function?", P(path).stem


def count(s: Source) -> Iterator[Asked]:
    yield "How many hooks does _pytest/hookspec.py declare?", len(s.functions(HOOKS))
    yield "How many .py files are in _pytest, counting subfolders?", len(s.files(ALL))
    yield (
        "Which files directly in _pytest are longer than 1,500 lines? How many are there?",
        counted(P(path).name for path in s.files("_pytest/*.py") if s.lines(path) > 1500),
    )
    yield (
        "Which classes list PytestWarning as a direct base, and how many are there?",
        counted(name for _, name in s.subclasses(ALL, "PytestWarning")),
    )
    yield (
        "How many modules define a pytest_addoption function at module level, not counting "
        "hookspec.py?",
        len(set(s.holding(ALL, r"^def pytest_addoption\(")) - {HOOKS}),
    )
    methods = s.functions("_pytest/monkeypatch.py", "MonkeyPatch")
    yield (
        "List the public methods of MonkeyPatch, and say how many there are.",
        counted(node.name for node in methods if not node.name.startswith("_")),
    )


def read(s: Source) -> Iterator[Asked]:
    path = "_pytest/pastebin.py"
    yield (
        "When pytest uploads a test report to a paste service, which site does it go to and what "
        "expiry does it ask for?",
        [s.found(path, r'url = "https://(.+)"'), s.found(path, r'"expiry": "1(\w+)"') + " | 1week"],
    )
    yield (
        "A test's temporary directory is named after the test. To how many characters is the "
        "name cut, and how many old base directories are kept by default?",
        [s.found("_pytest/tmpdir.py", r"MAXVAL = (\d+)"), s.found("_pytest/tmpdir.py", r"lt=(\d)")],
    )
    yield (
        "Which environment variables make pytest think it's running on a CI system?",
        ast.literal_eval(s.found("_pytest/assertion/util.py", r"env_vars = (\[.*\])")),
    )
    yield (
        "Below what reported terminal width does pytest distrust the value, and what width does "
        "it use then?",
        list(s.found("_pytest/_io/terminalwriter.py", r"if width < (\d+):\s+width = (\d+)")),
    )
    yield (
        "How does pytest recognize a virtual environment that it shouldn't collect from? Name "
        "the files it looks for.",
        re.findall(r'joinpath\("([\w.-]+)".*\)\.is_file', s.text("_pytest/main.py")),
    )
    yield (
        "In the slowest-tests report, under how many seconds is an entry hidden by default, and "
        "which option changes that?",
        [
            s.found("_pytest/runner.py", r"durations_min = ([\d.]+) if"),
            s.found("_pytest/runner.py", r'"(--durations-\w+)"'),
        ],
    )


def join(s: Source) -> Iterator[Asked]:
    hooks = {node.name for node in s.functions(HOOKS)}

    def functions(path: str) -> set[str]:
        return {node.name for node in s.functions(path)}

    yield (
        "Which hooks from hookspec.py does _pytest/runner.py implement as module-level functions? "
        "How many?",
        counted(hooks & functions("_pytest/runner.py")),
    )
    modules = {path: functions(path) for path in s.files("_pytest/*.py") if path != HOOKS}
    yield (
        "Which modules directly in _pytest, other than hookspec.py, define both pytest_addoption "
        "and pytest_unconfigure at module level?",
        [P(p).stem for p, f in modules.items() if {"pytest_addoption", "pytest_unconfigure"} <= f],
    )
    exported = set(s.value("pytest/__init__.py", "__all__"))
    yield (
        "Which classes defined in _pytest/warning_types.py are not in pytest's __all__?",
        sorted({node.name for node in s.classes("_pytest/warning_types.py")} - exported),
    )
    yield (
        "Which classes defined in _pytest/python.py are exported in pytest's __all__, and how "
        "many is that?",
        counted({node.name for node in s.classes("_pytest/python.py")} & exported),
    )
    yield (
        "Which hooks are implemented at module level in both _pytest/skipping.py and "
        "_pytest/runner.py? How many?",
        counted(hooks & functions("_pytest/skipping.py") & functions("_pytest/runner.py")),
    )
    long = [path for path in modules if s.lines(path) > 1000]
    yield (
        "Of the files directly in _pytest with over 1,000 lines, which contain a call to "
        "parser.addini? Leave out hookspec.py, and say how many.",
        counted(P(path).name for path in long if s.calls(path, "addini")),
    )


def report(s: Source) -> Iterator[Asked]:
    yield (
        "Show the four longest Python files in _pytest, subfolders included, with line counts.",
        top({path.removeprefix("_pytest/"): s.lines(path) for path in s.files(ALL)}, 4),
    )
    (codes,) = (node for node in s.classes(CONFIG) if node.name == "ExitCode")
    members = [node.targets[0].id for node in codes.body if isinstance(node, ast.Assign)]
    yield (
        "Make a table of pytest's exit codes: the name in the code and the number.",
        pairs({name: s.value(CONFIG, name, "ExitCode") for name in members}),
    )
    yield (
        "For the subpackages assertion, config and mark, give the total number of lines in their "
        ".py files.",
        pairs(
            {
                name: sum(map(s.lines, s.files(f"_pytest/{name}/*.py")))
                for name in ("assertion", "config", "mark")
            }
        ),
    )
    yield (
        "Which three files directly in _pytest define the most top-level classes, and how many "
        "does each define?",
        top({P(path).name: len(s.classes(path)) for path in s.files("_pytest/*.py")}, 3),
    )
    options = {
        call.args[0].value: next(k.value.value for k in call.keywords if k.arg == "default")
        for call in s.calls("_pytest/junitxml.py", "addini")
    }
    yield "Summarize the junit_* ini options with the default of each.", pairs(options)
    fixtures = {
        node.name: P(path).stem
        for path in (f"_pytest/{n}.py" for n in ("capture", "logging", "recwarn", "tmpdir"))
        for node in s.functions(path)
        if "fixture" in map(last_name, node.decorator_list)
    }
    yield (
        "Make a table of the fixtures defined in capture.py, logging.py, recwarn.py and "
        "tmpdir.py, with the file each one is in.",
        pairs(fixtures),
    )
