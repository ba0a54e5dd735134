"""Writes development.jsonl and test.jsonl: model-written questions, answered without dagrep.

./run python benchmarks/embedded/sets.py FOLDERS
"""

# ruff: noqa: E501
import ast
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
sys.path[:1] = [str(HERE.parent), str(HERE.parents[1] / "tests")]

from questions.office import Office  # noqa: E402
from questions.source import Source  # noqa: E402

# The folder, the kind, the question and its answer.
Entry = tuple[str, str, str, Any]
SETTINGS = "django/conf/global_settings.py"


class Code(Source):
    def home(self, name: str) -> str:
        (path,) = self.holding("**/*.py", rf"^\s*(class|def) {name}\b")
        return path

    def with_text(self, glob: str, text: str) -> int:
        return sum(text in line for p in self.files(glob) for line in self.text(p).split("\n"))

    def all_classes(self, path: str) -> int:
        return sum(isinstance(node, ast.ClassDef) for node in ast.walk(self.tree(path)))

    def base(self, name: str) -> str:
        (found,) = (node for node in self.classes(self.home(name)) if node.name == name)
        return ast.unparse(found.bases[0])

    def folders(self, path: str) -> int:
        return sum(entry.is_dir() for entry in (self.root / path).iterdir())


def where(rows: list[dict[str, Any]], **equal: Any) -> list[dict[str, Any]]:
    return [row for row in rows if equal.items() <= row.items()]


# fmt: off
def development(dj: Code, pt: Code, office: Office) -> Iterator[Entry]:
    for folder, question, answer in [
        ("django", "Where is the class Paginator defined?", dj.home("Paginator")),
        ("django", "Which file has the function get_object_or_404?", dj.home("get_object_or_404")),
        ("django", "What is the default value of EMAIL_PORT?", dj.value(SETTINGS, "EMAIL_PORT")),
        ("django", "what's CSRF_COOKIE_NAME set to", dj.value(SETTINGS, "CSRF_COOKIE_NAME")),
        ("django", "What does JsonResponse inherit from?", dj.base("JsonResponse")),
        ("django", "Which status code does HttpResponseGone have?", dj.value("django/http/response.py", "status_code", "HttpResponseGone")),
        ("django", "What is the default time zone in the global settings?", dj.value(SETTINGS, "TIME_ZONE")),
        ("pytest", "Find the definition of MonkeyPatch.", pt.home("MonkeyPatch")),
        ("pytest", "In which module does importorskip live?", pt.home("importorskip")),
        ("pytest", "Tell me the value of DEFAULT_MAX_LINES.", pt.value("_pytest/assertion/truncate.py", "DEFAULT_MAX_LINES")),
        ("pytest", "Which file contains the text 'no tests ran'?", *pt.holding("**/*.py", "no tests ran")),
        ("pytest", "What number is USAGE_ERROR in ExitCode?", pt.value("_pytest/config/__init__.py", "USAGE_ERROR", "ExitCode")),
        ("pytest", "Which version does _pytest/_version.py give?", "8.4.1"),
        ("office", "What is Bram Moreau's salary?", where(office.staff, name="Bram Moreau")[0]["salary"]),
        ("office", "Which region is Cedar Legal in?", where(office.customers, name="Cedar Legal")[0]["region"]),
        ("office", "How much does the Stapler cost?", where(office.products, name="Stapler")[0]["price"]),
        ("office", "How many days of paid leave do we get?", 27),
        ("office", "What notice period does the Halden contract have?", office.terms["Halden"]["notice"]),
        ("office", "Where is the summer party?", "Boathouse"),
        ("office", "Status of order 1042?", where(office.orders, order_id=1042)[0]["status"]),
    ]:
        yield folder, "lookup", question, answer
    for folder, question, answer in [
        ("django", "How many Python files are in django/contrib/admin?", len(dj.files("django/contrib/admin/**/*.py"))),
        ("django", "Count the .html files under django/forms.", len(dj.files("django/forms/**/*.html"))),
        ("django", "How many lines does django/utils/text.py have?", dj.lines("django/utils/text.py")),
        ("django", "How many classes are defined in django/core/exceptions.py?", dj.all_classes("django/core/exceptions.py")),
        ("django", "Number of files that mention RemovedInDjango60Warning?", len(dj.holding("**/*.py", "RemovedInDjango60Warning"))),
        ("django", "How many lines in django/db contain TODO?", dj.with_text("django/db/**/*.py", "TODO")),
        ("django", "How many subfolders does django/core have?", dj.folders("django/core")),
        ("pytest", "How many files are there in _pytest/config?", len(pt.files("_pytest/config/**/*"))),
        ("pytest", "How long is fixtures.py, in lines?", pt.lines("_pytest/fixtures.py")),
        ("pytest", "How many functions does _pytest/hookspec.py define?", len(pt.functions("_pytest/hookspec.py"))),
        ("pytest", "In how many files does the word tmp_path appear?", len(pt.holding("**/*.py", "tmp_path"))),
        ("pytest", "Total lines of code in _pytest/mark?", sum(map(pt.lines, pt.files("_pytest/mark/*.py")))),
        ("pytest", 'Count the lines with "@final".', pt.with_text("**/*.py", "@final")),
        ("office", "How many orders are pending?", len(where(office.orders, status="pending"))),
        ("office", "How many customers do we have?", len(office.customers)),
        ("office", "Number of staff in the Warehouse department?", len(where(office.staff, department="Warehouse"))),
        ("office", "How many urgent tickets are still open?", len(where(office.tickets, priority="urgent", status="open"))),
        ("office", "How many ERROR lines are in the logs?", len(where(office.log, level="ERROR"))),
        ("office", "How many employees have a salary above 60000?", sum(row["salary"] > 60000 for row in office.staff)),
        ("office", "How many PDFs are there?", len(office.terms)),
    ]:
        yield folder, "count", question, answer


def test(dj: Code, pt: Code, office: Office) -> Iterator[Entry]:
    for folder, question, answer in [
        ("django", "I'm looking for the source of CsrfViewMiddleware. Which file?", dj.home("CsrfViewMiddleware")),
        ("django", "where does urlsafe_base64_encode get defined", dj.home("urlsafe_base64_encode")),
        ("django", "DATA_UPLOAD_MAX_NUMBER_FIELDS defaults to what?", dj.value(SETTINGS, "DATA_UPLOAD_MAX_NUMBER_FIELDS")),
        ("django", "Name the parent class of FileResponse.", dj.base("FileResponse")),
        ("django", "What is the session cookie called by default?", dj.value(SETTINGS, "SESSION_COOKIE_NAME")),
        ("pytest", "Locate the class LogCaptureFixture.", pt.home("LogCaptureFixture")),
        ("pytest", "Which file implements make_numbered_dir_with_cleanup()?", pt.home("make_numbered_dir_with_cleanup")),
        ("pytest", "How big is DEFAULT_REPR_MAX_SIZE?", pt.value("_pytest/_io/saferepr.py", "DEFAULT_REPR_MAX_SIZE")),
        ("pytest", "Give me the path stored in STEPWISE_CACHE_DIR.", pt.value("_pytest/stepwise.py", "STEPWISE_CACHE_DIR")),
        ("pytest", 'Where does the message "recursive dependency involving fixture" come from?', *pt.holding("**/*.py", "recursive dependency involving fixture")),
        ("office", "Which department does Elif Tanaka work in?", where(office.staff, name="Elif Tanaka")[0]["department"]),
        ("office", "Look up the credit limit for Maple Foods.", where(office.customers, name="Maple Foods")[0]["credit_limit"]),
        ("office", "Up to what price per night are hotels refunded?", 140),
        ("office", "What does Pellam pay for a late delivery?", office.terms["Pellam"]["penalty"]),
        ("office", "Which batch of the Lantern was recalled?", "LX-4471"),
    ]:
        yield folder, "lookup", question, answer
    for folder, question, answer in [
        ("django", "How many JavaScript files does django/contrib/gis ship?", len(dj.files("django/contrib/gis/**/*.js"))),
        ("django", "What's the number of .po files below django/contrib/auth?", len(dj.files("django/contrib/auth/**/*.po"))),
        ("django", "Give the line count of django/urls/resolvers.py.", dj.lines("django/urls/resolvers.py")),
        ("django", "Count the classes in django/forms/widgets.py", dj.all_classes("django/forms/widgets.py")),
        ("django", "How many files in django/contrib use mark_safe?", len(dj.holding("django/contrib/**/*.py", "mark_safe"))),
        ("pytest", "how many python modules are under _pytest/assertion", len(pt.files("_pytest/assertion/**/*.py"))),
        ("pytest", "_pytest/terminal.py has how many lines?", pt.lines("_pytest/terminal.py")),
        ("pytest", "How many classes does warning_types.py declare?", pt.all_classes("_pytest/warning_types.py")),
        ("pytest", "On how many lines does TYPE_CHECKING occur?", pt.with_text("**/*.py", "TYPE_CHECKING")),
        ("pytest", "Tell me how many files refer to PytestWarning.", len(pt.holding("**/*.py", "PytestWarning"))),
        ("office", "Count the cancelled orders.", len(where(office.orders, status="cancelled"))),
        ("office", "How many of our customers are in the North region?", len(where(office.customers, region="North"))),
        ("office", "How many Travel expenses were filed?", len(where(office.expenses, category="Travel"))),
        ("office", "How many meeting notes are in the notes folder?", 12),
        ("office", "How often does WARN show up in logs/shop-2025-09-02.log?", len(where(office.log[400:800], level="WARN"))),
    ]:
        yield folder, "count", question, answer
# fmt: on


if __name__ == "__main__":
    folders = Path(sys.argv[1])
    for questions in (development, test):
        entries = questions(Code(folders / "django"), Code(folders / "pytest"), Office())
        keys = ("folder", "kind", "question", "expected")
        lines = (json.dumps(dict(zip(keys, entry, strict=True))) + "\n" for entry in entries)
        (HERE / f"{questions.__name__}.jsonl").write_text("".join(lines))
