"""Where one file uses some names, and what it imports. `parse` runs in a child process."""

import json
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal, NamedTuple

from dagrep.tools.code.definitions import KINDS, definitions_in, is_defined_by
from dagrep.tools.code.syntax import bases, heart, is_name, is_same, whole_name

if TYPE_CHECKING:
    from ast_grep_py import SgNode

Kind = Literal["call", "import", "base", "other"]
# What a JavaScript module exports without a name, and each importer names as it likes.
DEFAULT = "default"

_SCRIPTS = ("javascript", "typescript", "tsx")
_CALL = re.compile(
    r"call$|call_expression|invocation|^(?:new|instance|object_creation)_expression"
    r"|^(?:command|decorator|jsx_opening_element|jsx_self_closing_element)$"
)
_CALLEE_FIELDS = ("function", "method", "constructor", "name", "macro", "type")
_IMPORT = re.compile(r"import_|^use_declaration|^using_d|^namespace_use_declaration")
_REQUIRE = re.compile(
    r"""(?:await +)?(?:require|import)\(\s*["'`]([^"'`]+)["'`]\s*\)(?:\.(\w+))?"""
)
_NOT_CODE = re.compile(r'"(?:\\.|[^"\\])*"|/\*.*?\*/|//[^\n]*', re.DOTALL)


class Use(NamedTuple):
    line: int
    kind: Kind
    name: str  # as it is written
    qualifier: str  # the `a` of `a.name`, or ""
    heir: str = ""  # for a base: the dotted name of the type that has it


class Import(NamedTuple):
    module: str  # as it is written
    original: str
    local: str


class Parsed(NamedTuple):
    uses: list[Use]
    imports: list[Import]
    # Each name that others may import, and the name that it has here, where the two differ.
    exports: list[tuple[str, str]]
    # The wanted names that it defines; or, beside every base, all its types.
    defined: list[str]
    is_damaged: bool

    @classmethod
    def load(cls, reply: bytes) -> "Parsed":
        uses, imports, *rest = json.loads(reply)
        return cls([Use(*each) for each in uses], [Import(*each) for each in imports], *rest)


def parse(data: bytes, grammar: str, names: list[str] | None) -> Iterator[bytes]:
    """The uses of the names and of what they are imported as. With None, every base."""
    from ast_grep_py import SgRoot

    root = SgRoot(data.decode(), grammar).root()
    imports = list(_python_imports(root) if grammar == "python" else ())
    exports = [(each.local, each.local) for each in imports if each.local != each.original]
    if grammar in _SCRIPTS:
        imports, exports = list(_script_imports(root)), list(_script_exports(root))
    defined, uses = [], []
    if names is None:
        for node, found in definitions_in(root, KINDS[grammar]):
            defined += [found.name] * (found.kind not in ("function", "method", "impl"))
            for name in filter(is_name, (heart(each, of_base=True) for each in bases(node))):
                uses.append(_use(name, "base", found.full_name))
    else:
        wanted = {*names, *(each.local for each in imports if each.original in names)}
        regex = "|".join(map(_escaped, sorted(wanted)))
        for name in filter(is_name, root.find_all(regex=f"^(?:{regex})$")):
            if is_defined_by(whole_name(name), KINDS[grammar]):
                defined.append(name.text())
            elif kind := _kind(name, KINDS[grammar]):
                uses.append(_use(name, kind))
        uses += _in_macros(root, regex) if grammar in ("c", "cpp") else ()
    is_damaged = root.find(kind="ERROR") is not None
    yield json.dumps(Parsed(uses, imports, exports, defined, is_damaged)).encode()


def _escaped(name: str) -> str:
    return re.sub(r"[$?.*+^|()\[\]{}\\]", r"\\\g<0>", name)


def _in_macros(root: "SgNode", names: str) -> Iterator[Use]:
    """The parser leaves the body of a macro as one piece of text."""
    for body in root.find_all(kind="preproc_arg"):
        code = _NOT_CODE.sub(lambda skipped: "\n" * skipped[0].count("\n"), body.text())
        for found in re.finditer(rf"\b({names})\b(\s*\()?", code):
            line = body.range().start.line + 1 + code.count("\n", 0, found.start())
            yield Use(line, "call" if found[2] else "other", found[1], "")


def _use(name: "SgNode", kind: Kind, heir: str = "") -> Use:
    whole = whole_name(name)
    before = whole.text()[: name.range().start.index - whole.range().start.index]
    qualifier = re.search(r"([\w$]+|\S)\s*\??\.\s*$", before[-100:])
    return Use(
        name.range().start.line + 1, kind, name.text(), qualifier[1] if qualifier else "", heir
    )


def _kind(name: "SgNode", kinds: dict[str, str]) -> Kind | None:
    """None where the name only closes an element."""
    whole, above = whole_name(name), name.ancestors()
    parent = whole.parent()
    if parent is None or parent.kind() == "jsx_closing_element":
        return None
    if any(_is_import(each, name) for each in above):
        return "import"
    definition = next((each for each in above if each.kind() in kinds), None)
    if definition and any(is_same(heart(each, of_base=True), name) for each in bases(definition)):
        return "base"
    if _CALL.search(parent.kind()):
        named = (parent.field(each) for each in _CALLEE_FIELDS)
        return (
            "call"
            if is_same(next(filter(None, named), parent.named_children()[0]), whole)
            else "other"
        )
    # In the arguments of a Rust macro there are only tokens.
    after = name.next() if parent.kind() == "token_tree" else None
    return "call" if after and after.text().startswith("(") else "other"


def _is_import(node: "SgNode", name: "SgNode") -> bool:
    match node.kind():
        case "export_statement":
            return node.field("source") is not None
        case "variable_declarator":
            value = node.field("value")
            return bool(value and _REQUIRE.fullmatch(value.text()))
    return bool(_IMPORT.search(node.kind()))


def _text(node: "SgNode | None") -> str:
    return node.text().strip("\"'") if node else ""


def _python_imports(root: "SgNode") -> Iterator[Import]:
    for statement in root.find_all(
        any=[{"kind": "import_statement"}, {"kind": "import_from_statement"}]
    ):
        module = _text(statement.field("module_name"))
        for each in statement.field_children("name"):
            original = _text(each.field("name") or each).rpartition(".")[2]
            yield Import(module, original, _text(each.field("alias")) or original)


def _script_imports(root: "SgNode") -> Iterator[Import]:
    for statement in root.find_all(
        any=[{"kind": "import_statement"}, {"kind": "export_statement"}]
    ):
        if not (module := _text(statement.field("source"))):
            continue
        for each in statement.find_all(
            any=[{"kind": "import_specifier"}, {"kind": "export_specifier"}]
        ):
            original = _text(each.field("name"))
            yield Import(module, original, _text(each.field("alias")) or original)
        for each in statement.find_all(kind="identifier", inside={"kind": "import_clause"}):
            yield Import(module, DEFAULT, each.text())
    for declarator in root.find_all(kind="variable_declarator", regex=r"(require|import)\("):
        required, target = (
            _REQUIRE.fullmatch(_text(declarator.field("value"))),
            declarator.field("name"),
        )
        if required and target and is_name(target):
            yield Import(required[1], required[2] or DEFAULT, target.text())
        for each in target.named_children() if required and target else ():
            original = _text(each.field("key") or each)
            yield Import(
                required[1] if required else "", original, _text(each.field("value") or each)
            )


def _script_exports(root: "SgNode") -> Iterator[tuple[str, str]]:
    for each in root.find_all(kind="export_specifier"):
        if alias := _text(each.field("alias")):
            is_passed_on = any(above.field("source") for above in each.ancestors()[:2])
            yield alias, alias if is_passed_on else _text(each.field("name"))
    defaults = root.find_all(kind="export_statement", regex=r"(?m)^(@.*\s*)*export\s+default\b")
    defaults += root.find_all(kind="assignment_expression", regex=r"^module\.exports\s*=")
    for statement in defaults:
        value = (
            statement.field("declaration") or statement.field("value") or statement.field("right")
        )
        while value and (given := value.field("arguments")):  # as in `memo(Button)`
            value = next(iter(given.named_children()), None)
        if value and is_name(name := value.field("name") or value):
            yield DEFAULT, name.text()
