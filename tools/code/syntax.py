"""What the grammars have in common: names with qualifiers, and the bases of a type."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ast_grep_py import SgNode


def _kinds(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Such as `a.b` and `a::b`, which are about their last name.
_QUALIFIED = _kinds(
    "attribute member_expression selector_expression field_expression field_access"
    " scoped_identifier scoped_type_identifier qualified_identifier qualified_name qualified_type"
    " member_access_expression member_binding_expression conditional_access_expression"
    " navigation_expression navigation_suffix dot_index_expression method_index_expression"
    " scope_resolution nested_identifier nested_type_identifier stable_type_identifier user_type"
    " pointer_type command_name"
)
# Such as `A<T>`, which are about their first.
_APPLIED = _kinds(
    "generic_type generic_function generic_name template_function template_type template_method"
    " non_null_expression instantiation_expression"
)
_APPLIED_BASES = _kinds(
    "subscript constructor_invocation explicit_delegation primary_constructor_base_type"
)
# What holds the bases in the head of a type, one inside another.
_HERITAGE = _kinds(
    "argument_list class_heritage extends_clause implements_clause extends_type_clause superclass"
    " super_interfaces extends_interfaces type_list base_list base_class_clause base_clause"
    " class_interface_clause delegation_specifier delegation_specifiers inheritance_specifier"
    " trait_bounds compound_type"
)
_NO_BASES = _kinds(
    "keyword_argument dictionary_splat comment access_specifier type_arguments arguments lifetime"
)
_NAMES = _kinds("constant name word variable_name shorthand_property_identifier_pattern")


def is_name(node: "SgNode") -> bool:
    return node.is_leaf() and (node.kind().endswith("identifier") or node.kind() in _NAMES)


def heart(node: "SgNode", *, of_base: bool = False) -> "SgNode":
    """The name that an expression is about: `b` for `a.b<T>`."""
    while parts := [each for each in node.named_children() if each.kind() != "type_arguments"]:
        if node.kind() in _QUALIFIED:
            node = parts[-1]
        elif node.kind() in _APPLIED or (of_base and node.kind() in _APPLIED_BASES):
            node = parts[0]
        else:
            break
    return node


def whole_name(name: "SgNode") -> "SgNode":
    """The reverse of `heart`."""
    node = name
    while (parent := node.parent()) and is_same(heart(parent), name):
        node = parent
    return node


def is_same(one: "SgNode | None", other: "SgNode") -> bool:
    return one is not None and one.range() == other.range()


def bases(definition: "SgNode") -> Iterator["SgNode"]:
    """What a type extends, implements or, in Go, embeds."""
    if trait := definition.field("trait"):
        yield trait
    elif definition.kind() == "type_spec" and (shape := definition.field("type")):
        for member in shape.find_all(any=[{"kind": "field_declaration"}, {"kind": "type_elem"}]):
            holder = member.parent()
            is_own = holder and (is_same(shape, holder) or is_same(holder.parent(), shape))
            if is_own and not member.field("name") and len(member.named_children()) == 1:
                yield member.named_children()[0]
    else:
        for child in definition.named_children():
            yield from _listed(child) if child.kind() in _HERITAGE else ()


def _listed(heritage: "SgNode") -> Iterator["SgNode"]:
    for child in heritage.named_children():
        if child.kind() in _HERITAGE:
            yield from () if child.kind() == "argument_list" else _listed(child)
        elif child.kind() not in _NO_BASES:
            yield child
