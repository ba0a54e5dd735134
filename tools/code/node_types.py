"""For each grammar, the types of node that define something, and the `kind` that rows give them.

A function inside a type becomes a method. A binding counts if its value is a function or a class.
"""


def _table(**types: str) -> dict[str, str]:
    return {node: kind.rstrip("_") for kind, nodes in types.items() for node in nodes.split()}


_SCRIPT = _table(
    function="function_declaration generator_function_declaration",
    method="method_definition",
    class_="class_declaration",
    binding="variable_declarator assignment_expression pair",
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
