"""Which files are code or prose, and how a definition begins in each language."""

from dataclasses import dataclass

from dagrep.tools.formats.registry import suffix_of


@dataclass(frozen=True)
class Language:
    """The patterns are for `indentation`, and are matched where a line's indentation ends."""

    grammar: str  # as ast-grep names it
    # The start of a definition, which may run over lines. Its groups, joined, are the name.
    headers: tuple[str, ...]
    # A line whose indentation says nothing, such as a comment.
    aside: str = r"//|/\*|\*(?:[\s/*]|$)"
    # A line that goes on with the statement above it, though it is indented no further.
    sequel: str = r"[)\]{}]|where\b|>"
    # A line that belongs to the definition below it.
    decorator: str = r"@"
    # What starts and ends a string of many lines.
    quotes: tuple[str, ...] = ()

    @property
    def has_macros(self) -> bool:
        return self.grammar in ("c", "cpp")


_MODIFIERS = r"(?:(?:@[\w.]+(?:\([^()\n]*\))?|[a-z]+(?:\([a-z: ]+\))?) +)*?"
_NO_KEYWORD = (
    r"(?!(?:if|else|for|foreach|while|do|switch|case|try|catch|return|throw|new|await|using|lock"
    r"|synchronized|function|super|this)\b)"
)
_PARAMETERS = r"\((?:[^();]|\((?:[^();]|\([^();]*+\))*+\))*+\)"
_TYPED_FUNCTION = (
    rf"{_NO_KEYWORD}(?:[\w<>\[\],.?:]++[\s*&]++)*?{_NO_KEYWORD}"
    rf"((?:\w+(?:<[^<>]*>)?::)*+(?:operator\b[^(]*+|~?\w++))(?:<[^<>()]*>)?\s*{_PARAMETERS}"
)
# As in `static __printf(1, 2) void log(...)`.
_ATTRIBUTE = rf"(?:\w++ )*+\w++{_PARAMETERS}\s++(?=\w+[\s*]+\w)"
_BODY = r"[^;{}=]*+\{"
_C = Language(
    "c",
    (
        r"#\s*define\s+(\w+)",
        r"(?:template\s*<[^{};]*>\s*)?(?:\w+ +)*?(?:struct|union|enum|class)\s+"
        r"(?:\w+ +)*?(?!class\b|final\b)(\w+)\s*(?:final\s*)?(?::[^;{}()]*+)?\{",
        r"typedef\s[^;{}()]*?(\w+)\s*(?:\[[^\]]*\])*;",
        r"typedef\s[^;{}()]*+\([\s*]*(\w+)",
        rf"(?:template\s*<[^{{}};]*>\s*)?(?:{_ATTRIBUTE})?{_TYPED_FUNCTION}{_BODY}",
        r"(?:\w++[\s*]++)*?(\w++)\s*(?:\[[^\]]*+\]\s*)*+(?:__\w+\s*)*+=\s*\{",
    ),
    aside=r"//|/\*|\*(?:[\s/*]|$)|[#\"]|\w+(?: slots)?:\s*(?:/[/*]|$)",
    decorator=r"template\b",
)
_NAME = r"(#?[\w$]++)"
_SCRIPT = (
    rf"{_MODIFIERS}(?:function\b[\s*]*|(?:class|interface|enum)\s+(?!extends\b)){_NAME}",
    rf"{_MODIFIERS}type\s+{_NAME}\s*[=<]",
    rf"{_MODIFIERS}(?:[\w$.]++ = )*(#?[\w$.]++)\s*(?::[^=\n]*)?[=:]\s*(?:async\s*)?"
    rf"(?:function\b|class\b|(?:[\w$]+|(?:<[^>]*>)?{_PARAMETERS}(?::[^=;{{]*)?)\s*=>)",
    # A component that calls wrap, as in `const Row = memo((props) => {`.
    rf"{_MODIFIERS}(?=[A-Z]\w*[a-z])(\w++)\s*(?::[^=\n]*)?=\s*"
    r"(?:[\w$.]++(?:<[^()]*>)?\(\s*)+(?:async\s*)?"
    rf"(?:function\b|(?:[\w$]+|{_PARAMETERS}(?::[^=;{{]*)?)\s*=>)",
    r"export default (?:[\w$.]++(?:<[^()]*>)?\(\s*)+function\s+(\w+)",
    rf"{_NO_KEYWORD}{_MODIFIERS}\*?{_NO_KEYWORD}{_NAME}(?:<[^()]*>)?\s*{_PARAMETERS}"
    r"\s*(?::[^;{}=\n]*+)?\{",
)
_MANAGED = (
    rf"{_MODIFIERS}(?:class|@?interface|enum|struct|record(?: struct| class)?)\s+(\w+)",
    r"(?:@\w+ +)*" + _TYPED_FUNCTION + rf"(?:{_BODY}|\s*=>)",
    rf"(?=[\w<>\[\],.? ]+ \w+\(){_TYPED_FUNCTION}[\w\s,.]*;",
)
_KEYWORDED = (
    rf"{_MODIFIERS}(?:class|interface|object|trait|struct|enum|protocol|extension|actor)\s+"
    r"(?!class\b|func\b|var\b)(\w+)",
    rf"{_MODIFIERS}(?:fun|func|function|def)\s+&?(?:<[^>]*>\s*)?(?:[\w<>?]+\.)*(\w+)",
    rf"{_MODIFIERS}(init|deinit)\b[?!]?\s*[(<]",
)
_RUST = (
    r'(?:pub(?:\([^)]*\))?\s+)?(?:(?:const|async|unsafe|default|extern(?: "\w+")?)\s+)*'
    r"(?:fn|struct|enum|union|trait|mod|type|macro_rules!)\s+(\w+)",
    r"(?:unsafe\s+)?impl\b(?:<(?:[^<>]|<(?:[^<>]|<[^<>]*+>)*+>)*+>)?\s*(?:[^{;]*?\sfor\s+)?"
    r"(?:&(?:'\w+ )?(?:mut )?|dyn |\[)*(?:\w+::)*(\w+)",
)
_GO = (
    r"func\s*\((?:\w+\s+)?\*?(\w+)[^)]*\)\s*(\w+)\s*\(",
    r"(?:func|type)\s+(\w+)",
    r"(\w+)\s+(?:struct|interface)\s*\{",
)

_LANGUAGES = {
    "py pyi pyw": Language(
        "python",
        (r"(?:async\s+)?(?:def|class)\s+(\w+)",),
        aside="#",
        sequel=r"[)\]}]",
        quotes=('"""', "'''"),
    ),
    "js jsx mjs cjs": Language("javascript", _SCRIPT, quotes=("`",)),
    "ts mts cts": Language("typescript", _SCRIPT, quotes=("`",)),
    "tsx": Language("tsx", _SCRIPT, quotes=("`",)),
    "go": Language("go", _GO, aside=r"//|/\*|\*\s|\w+:$", quotes=("`",)),
    "rs": Language("rust", _RUST, decorator=r"#\["),
    "java": Language("java", _MANAGED, quotes=('"""',)),
    "cs": Language("csharp", _MANAGED, aside=r"//|/\*|\*[\s/]|#", decorator=r"\["),
    "c": _C,
    # A header may be either language, and the grammar of C++ covers nearly all of C.
    "h cc cpp cxx hh hpp hxx cu ino": Language("cpp", _C.headers, _C.aside, decorator=_C.decorator),
    "rb rake gemspec": Language(
        "ruby",
        (r"(?:\w+ )?(?:def\s+(?:self\.)?|class\s+|module\s+)([\w:]+[?!=]?|[-+*/<=>\[\]]+(?=\())",),
        aside="#",
        sequel=r"[)\]}]|(?:end|rescue|ensure|else)\b",
    ),
    "php": Language("php", _KEYWORDED, decorator=r"#\["),
    "kt kts": Language("kotlin", _KEYWORDED, quotes=('"""',)),
    "swift": Language("swift", _KEYWORDED, quotes=('"""',)),
    "scala sc": Language("scala", _KEYWORDED, quotes=('"""',)),
    "sh bash zsh ksh bats": Language(
        "bash", (r"function\s+([\w:.-]+)", r"([\w:.-]+)\s*\(\)"), aside="#", sequel="[{})]"
    ),
    "lua": Language(
        "lua", (r"(?:local\s+)?function\s+([\w.:]+)",), aside="--", sequel=r"[)}]|end\b"
    ),
}
_BY_SUFFIX = {suffix: found for key, found in _LANGUAGES.items() for suffix in key.split()}
_INTERPRETERS = {"python": "py", "node": "js", "ruby": "rb", "php": "php", "lua": "lua", "sh": "sh"}

MARKDOWN = frozenset(["md", "markdown", "mdx", "qmd", "rmd"])
_PROSE = MARKDOWN | {"rst", "rest", "txt", "text"}
_BARE_PROSE = ("readme", "change", "news", "notes", "history", "todo", "install", "contributing")


def language_of(path: str, start: str = "") -> Language | None:
    """By the name, or for a script without a suffix by the `start` of its text."""
    suffix = suffix_of(path)
    if not suffix and start.startswith("#!"):
        line = start[:200].partition("\n")[0]
        suffix = next((known for name, known in _INTERPRETERS.items() if name in line), "")
    return _BY_SUFFIX.get(suffix)


def is_prose(path: str) -> bool:
    """Whether `#` starts a heading here, and not a comment."""
    name = path.rpartition("/")[2].lower()
    if name == "cmakelists.txt" or (name.startswith("requirements") and name.endswith(".txt")):
        return False
    suffix = suffix_of(path)
    return suffix in _PROSE if suffix else name.startswith(_BARE_PROSE)
