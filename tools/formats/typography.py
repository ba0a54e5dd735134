"""Plain text for what a page shows by position, font or counting: 10⁵, H₂O, µ and (iv)."""

import re

UNKNOWN = "\ufffd"

_RAISED = str.maketrans("0123456789+-−–=()n", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻⁼⁽⁾ⁿ")
_LOWERED = str.maketrans("0123456789+-−–=()", "₀₁₂₃₄₅₆₇₈₉₊₋₋₋₌₍₎")
# These read the same on the line: 1st, 2ème, Acme®, and a footnote's [1].
_SAME_ON_THE_LINE = re.compile(r"st|nd|rd|th|ère|è?me|er|re|\W*|\[.*|.*\]", re.IGNORECASE)

# Fonts that draw other characters than the ones that are stored. By the stored code.
_SYMBOL = (
    " !∀#∃%&∋()∗+,−./0123456789:;<=>?≅"
    "ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_‾αβχδεφγηιϕκλµνοπθρστυϖωξψζ{|}∼",
    "€ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⏐⎯↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓◊⟨®©™∑",
)
_FONTS = {
    "symbol": dict(enumerate(_SYMBOL[0], 0x20)) | dict(enumerate(_SYMBOL[1], 0xA0)),
    "wingdings": {
        **dict(zip(b" (*JKLlnoqu", " ☎✉☺😐☹●■□❑◆", strict=True)),
        **dict(zip(b"\x9f\xa7\xa8\xd8\xdf\xe0\xe1\xe2\xe8", "•▪☐➢←→↑↓➔", strict=True)),
        **dict(zip(b"x\xfb\xfc\xfd\xfe", "☒✗✓☒☑", strict=True)),
    },
    "wingdings 2": dict(zip(b" OPQRST\xa3", " ✗✓☒☑☒☒☐", strict=True)),
    "wingdings 3": {0x20: " "},
    "webdings": dict(zip(b" ar", " ✓✗", strict=True)),
}
_ROMAN = "1000 m 900 cm 500 d 400 cd 100 c 90 xc 50 l 40 xl 10 x 9 ix 5 v 4 iv 1 i"


def raised(text: str) -> str:
    return _shifted(text, _RAISED, "^")


def lowered(text: str) -> str:
    return _shifted(text, _LOWERED, "_")


def grouped(text: str) -> str:
    """In brackets, unless it is one name or number."""
    return text if re.fullmatch(r"[^\W\d]+|[\d.]+|.?|\([^()]*\)", text) else f"({text})"


def _shifted(text: str, forms: dict[int, int], sign: str) -> str:
    core = text.strip()
    if all(ord(character) in forms for character in core):
        return text.translate(forms)
    return text if _SAME_ON_THE_LINE.fullmatch(core) else text.replace(core, sign + grouped(core))


def is_symbol_font(font: str) -> bool:
    return font.lower() in _FONTS


def drawn(text: str, font: str) -> str:
    """What a font shows for this text. A symbol font's codes may be stored with 0xF000 added."""
    shapes = _FONTS.get(font.lower(), {})
    codes = "[ -\xff\uf020-\uf0ff]" if shapes else "[\uf020-\uf0ff]"
    return re.sub(codes, lambda found: shapes.get(ord(found[0]) & 0xFF, UNKNOWN), text)


def roman(number: int) -> str:
    written, steps = "", _ROMAN.split()
    for value, letters in zip(steps[::2], steps[1::2], strict=True):
        times, number = divmod(number, int(value))
        written += letters * min(times, 40)
    return written


def lettered(number: int) -> str:
    """As Office counts: z is followed by aa, bb and cc."""
    times, letter = divmod(number - 1, 26)
    return chr(ord("a") + letter) * min(times + 1, 40)
