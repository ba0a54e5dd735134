"""A definition, its one dotted spelling in every language, and how a syntax tree gives it.

`parse` runs in a child process, as a parser cannot be stopped.
"""

import json
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from dagrep.tools.code.syntax import bases, heart, is_same

if TYPE_CHECKING:
    from ast_grep_py import SgNode

_TEMPLATE_ARGUMENTS = re.compile(r"<[^<>]*>(?=::)")
# `Cart.prototype.add` is `Cart.add`, and `module.exports.add` is `add`.
_PLUMBING = re.compile(r"(?<![\w$])(?:prototype|this|(?:module\.)?exports)\.")
_FUNCTIONS = ("function", "method")
_BODIES = (*_FUNCTIONS, "variable")
_BOUND = {"class": "class"} | dict.fromkeys(
    ["arrow_function", "function_expression", "generator_function"], "function"
)
_COMPONENT = re.compile(r"[A-Z]\w*[a-z]\w*")
# These make a component of one that has a name already.
_REWRAPPERS = ("memo", "forwardRef", "observer")
_STATEMENTS = ("if", "for", "while", "switch")
_IDENTIFIERS = ("type_identifier", "simple_identifier")
# Nodes around a definition, and nodes before it, whose text belongs to it.
_WRAPPERS = ("decorated_definition", "export_statement", "template_declaration")
_DECORATORS = ("decorator", "attribute_item")
_KEYWORD_KINDS = ("interface", "struct", "enum", "extension", "actor")


class Definition(NamedTuple):
    name: str
    kind: str
    line: int
    end_line: int
    parent: str  # the dotted name of what holds it, or ""
    bases: str = ""  # as they are written, with commas between

    @property
    def full_name(self) -> str:
        return f"{self.parent}.{self.name}" if self.parent else self.name


def dotted(name: str) -> str:
    """`Stack<T>::push` as `Stack.push`."""
    if name.isidentifier():
        return name
    name = _TEMPLATE_ARGUMENTS.sub("", name).replace("::", ".").replace(":", ".")
    return _PLUMBING.sub("", name).strip()


def holds(outer: str, inner: str) -> bool:
    return inner == outer or inner.startswith(f"{outer}.")


def _table(**types: str) -> dict[str, str]:
    return {node: kind.rstrip("_") for kind, nodes in types.items() for node in nodes.split()}


_SCRIPT = _table(
    function="function_declaration generator_function_declaration",
    method="method_definition",
    class_="class_declaration",
    binding="variable_declarator assignment_expression pair",
    wrapped="function_expression",
)
_TYPESCRIPT = _SCRIPT | _table(
    function="function_signature",
    method="abstract_method_signature",
    class_="abstract_class_declaration",
    interface="interface_declaration",
    enum="enum_declaration",
    type="type_alias_declaration",
    binding="public_field_definition",
)
_C = _table(
    function="function_definition",
    struct="struct_specifier",
    union="union_specifier",
    enum="enum_specifier",
    type="type_definition",
    macro="preproc_def preproc_function_def",
    variable="declaration",
)
_OBJECTS = _table(
    method="method_declaration",
    class_="class_declaration",
    interface="interface_declaration",
    enum="enum_declaration",
)

# For each grammar, the types of node that define something, and the `kind` that rows give them.
# A function inside a type becomes a method. A binding counts if its value is a function or a class,
# or a component that a call wraps.
KINDS = {
    "python": _table(function="function_definition", class_="class_definition"),
    "javascript": _SCRIPT | _table(binding="field_definition"),
    "typescript": _TYPESCRIPT,
    "tsx": _TYPESCRIPT,
    "go": _table(function="function_declaration method_declaration", type="type_spec type_alias"),
    "rust": _table(
        function="function_item function_signature_item",
        struct="struct_item",
        union="union_item",
        enum="enum_item",
        trait="trait_item",
        impl="impl_item",
        module="mod_item",
        type="type_item",
        macro="macro_definition",
    ),
    "java": _OBJECTS
    | _table(
        method="constructor_declaration",
        record="record_declaration",
        interface="annotation_type_declaration",
    ),
    "c": _C,
    "cpp": _C | _table(class_="class_specifier", type="alias_declaration"),
    "csharp": _OBJECTS
    | _table(
        method="constructor_declaration destructor_declaration",
        function="local_function_statement",
        property="property_declaration",
        struct="struct_declaration",
        record="record_declaration",
        type="delegate_declaration",
    ),
    "ruby": _table(method="method singleton_method", class_="class", module="module"),
    "php": _OBJECTS | _table(function="function_definition", trait="trait_declaration"),
    "kotlin": _table(
        function="function_declaration secondary_constructor",
        class_="class_declaration",
        object="object_declaration",
        type="type_alias",
    ),
    "swift": _table(
        function="function_declaration protocol_function_declaration",
        method="init_declaration deinit_declaration",
        class_="class_declaration",
        protocol="protocol_declaration",
        type="typealias_declaration",
    ),
    "scala": _table(
        function="function_definition function_declaration",
        class_="class_definition",
        object="object_definition",
        trait="trait_definition",
        enum="enum_definition",
    ),
    "bash": _table(function="function_definition"),
    "lua": _table(function="function_declaration"),
}


def parse(data: bytes, grammar: str) -> Iterator[bytes]:
    """One piece of JSON: the definitions, and whether the parser met text that it did not know."""
    from ast_grep_py import SgRoot

    root = SgRoot(data.decode(), grammar).root()
    damaged = root.find(kind="ERROR") is not None
    yield json.dumps(
        [[found for _, found in definitions_in(root, KINDS[grammar])], damaged]
    ).encode()


def definitions_in(root: "SgNode", kinds: dict[str, str]) -> Iterator[tuple["SgNode", Definition]]:
    around: list[tuple[int, Definition]] = []  # each with the offset of its end
    for node in root.find_all(any=[{"kind": kind} for kind in kinds]):
        kind = _kind(node, kinds[node.kind()])
        if not kind or not (name := _name(node)):
            continue
        span = node.range()
        while around and around[-1][0] <= span.start.index:
            around.pop()
        outer = around[-1][1] if around else None
        # C has no inner functions: that is a loop, such as `for_each_cpu(cpu) {`.
        if outer and node.field("declarator") and kind != "type" and outer.kind in _BODIES:
            continue
        if outer and (kind == "macro" or outer.kind in ("type", "variable")):
            outer = None  # `typedef struct a {...} b;` defines two names, side by side
        *owners, name = dotted(name).split(".")
        if kind == "function" and (owners or (outer and outer.kind not in (*_FUNCTIONS, "module"))):
            kind = "method"
        parent = ".".join(filter(None, [outer.parent, outer.name, *owners] if outer else owners))
        last = span.end.line + bool(span.end.column)
        written = () if kind in _FUNCTIONS else (" ".join(b.text().split()) for b in bases(node))
        found = Definition(name, kind, _first_line(node), last, parent, ", ".join(written))
        around.append((span.end.index, found))
        yield node, found


def is_defined_by(name: "SgNode", kinds: dict[str, str]) -> bool:
    """Whether this is the name in the head of a definition."""
    node, parent = name, name.parent()
    while parent and parent.kind().endswith("_declarator") and parent.kind() not in kinds:
        if not is_same(parent.field("declarator") or parent.named_children()[-1], node):
            return False
        node, parent = parent, parent.parent()
    kind = parent and kinds.get(parent.kind())
    if not parent or not kind or kind == "impl" or not _kind(parent, kind):
        return False
    places = (parent.field(each) for each in ("name", "declarator", "left", "key", "property"))
    plain = (child for child in parent.children() if child.kind() in _IDENTIFIERS)
    return is_same(next(filter(None, places), None) or next(plain, None), node)


def _kind(node: "SgNode", kind: str) -> str | None:
    """Settles what the type of node leaves open. None if it defines nothing after all."""
    match node.kind():
        case "struct_specifier" | "union_specifier" | "enum_specifier" | "class_specifier":
            return kind if node.field("body") else None
        case "declaration":
            declarator = node.field("declarator")
            value = declarator and declarator.field("value")
            is_table = declarator and value and value.kind() == "initializer_list"
            return kind if is_table and not _has_stray_word(node) else None
        case "function_definition" if declarator := node.field("declarator"):
            # An unknown macro can make a struct or a loop look like a function.
            return kind if "(" in declarator.text() and _declared(node) not in _STATEMENTS else None
        case "type_spec":
            shape = node.field("type")
            word = shape.kind().removesuffix("_type") if shape else ""
            return word if word in _KEYWORD_KINDS else kind
        case "class_declaration":  # in Kotlin and Swift, of many kinds
            words = (child.kind() for child in node.children())
            return next((word for word in words if word in _KEYWORD_KINDS), kind)
    if kind == "binding":
        value = node.field("value") or node.field("right")
        is_component = (
            value and _wraps(value) and _COMPONENT.fullmatch((_name(node) or "").rpartition(".")[2])
        )
        return "function" if is_component else _BOUND.get(value.kind()) if value else None
    if kind == "wrapped":  # as in `export default memo(function Button() {})`
        around = (each.kind() for each in node.ancestors())
        holder = next((each for each in around if each not in ("arguments", "call_expression")), "")
        return "function" if holder == "export_statement" else None
    return kind


def _wraps(value: "SgNode") -> bool:
    """Whether it is a call such as `memo(forwardRef((props) => ...))`."""
    if value.kind() in ("as_expression", "satisfies_expression"):
        value = value.named_children()[0]
    callee, given = value.field("function"), value.field("arguments")
    if not (callee and given and (inner := next(iter(given.named_children()), None))):
        return False
    return inner.kind() in _BOUND or heart(callee).text() in _REWRAPPERS or _wraps(inner)


def _has_stray_word(declaration: "SgNode") -> bool:
    """In `int sizes[] __initdata = {` the parser would take the attribute for the name."""
    return any(child.kind() == "ERROR" for child in declaration.children())


def _name(node: "SgNode") -> str | None:
    match node.kind():
        case "assignment_expression":
            return _assigned(node.field("left"))
        case "pair" | "field_definition":
            key = node.field("key") or node.field("property")
            return key.text().strip("'\"") if key else None
        case "impl_item":
            return _type_name(node.field("type"))
        case "init_declaration" | "deinit_declaration":
            return node.kind().removesuffix("_declaration")
        case "secondary_constructor":
            return "constructor"
        case "destructor_declaration":
            return f"~{name.text()}" if (name := node.field("name")) else None
    if name := node.field("name"):
        if owner := _type_name(node.field("receiver")):
            return f"{owner}.{name.text()}"
        return name.text()
    if node.field("declarator"):
        return _declared(node)
    return next((child.text() for child in node.children() if child.kind() in _IDENTIFIERS), None)


def _assigned(target: "SgNode | None") -> str | None:
    parts = target.text().split(".") if target else []
    if not all(part.replace("$", "_").isidentifier() for part in parts):
        return None
    return dotted(".".join(parts))


def _type_name(node: "SgNode | None") -> str | None:
    if node is None:
        return None
    named = node.find(kind="type_identifier")
    return (named or node).text()


def _declared(node: "SgNode") -> str | None:
    """The name at the heart of a C declarator, such as `*(*name)(int)`."""
    while True:
        inner = node.field("declarator")
        if inner is None and node.kind().endswith("_declarator"):
            inner = next(reversed(node.named_children()), None)
        if inner is None:
            return node.text()
        node = inner


def _first_line(node: "SgNode") -> int:
    while (parent := node.parent()) and parent.kind() in _WRAPPERS:
        node = parent
    while (before := node.prev()) and before.kind() in _DECORATORS:
        node = before
    return node.range().start.line + 1
