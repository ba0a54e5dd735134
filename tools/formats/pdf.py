"""The pages of a PDF."""

import ctypes
import re
from collections.abc import Callable, Iterator
from contextlib import closing

import pypdfium2 as pdfium  # type: ignore[import-untyped]
from pypdfium2 import raw

from dagrep.tools.formats.parts import Part, UnreadableError

# A scanner may stamp a page with a number or a date.
_STAMP_CHARS = 60
_SCANNED = "scanned or drawn, with no text to read"

# PDFium joins the two lines, and leaves one of these for the hyphen.
_SPLIT = re.compile(r"(?<![\w-])([\w-]+)[\x02\ufffe](\w+)")
_WORD = re.compile(r"[\w\x02\ufffe-]+")
_OPENS_A_COMPOUND = re.compile(r"all|cross|full|half|high|long|low|non|self|short|third|well")


def read(data: bytes, max_bytes: int) -> Iterator[Part]:
    try:
        document = pdfium.PdfDocument(data)
    except pdfium.PdfiumError as error:
        locked = error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY)
        raise UnreadableError("encrypted" if locked else "damaged") from error
    hyphens = _Hyphens()
    with closing(document):
        if document.get_formtype() != raw.FORMTYPE_NONE:
            document.init_forms()
        for index in range(len(document)):
            label = f"page {index + 1}"
            try:
                with closing(document[index]) as page:
                    text = page.get_textpage().get_text_range()
                    problem = _SCANNED if _is_picture(page, text.strip()) else None
                    lines = [
                        hyphens.mended(text).rstrip(),
                        *dict.fromkeys(_annotations(document, page)),
                    ]
                    yield Part(label, "\n".join(filter(None, lines)), problem)
            except pdfium.PdfiumError:
                yield Part(label, "", "damaged")


def _annotations(document: pdfium.PdfDocument, page: pdfium.PdfPage) -> Iterator[str]:
    """Filled form fields as `name: value`, and comments."""
    form = document.formenv
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        kind = raw.FPDFAnnot_GetSubtype(annotation)
        text = ""
        if kind == raw.FPDF_ANNOT_WIDGET:
            if form:
                name = _string(raw.FPDFAnnot_GetFormFieldName, form, annotation)
                value = _string(raw.FPDFAnnot_GetFormFieldValue, form, annotation)
            else:  # pages that were copied out of a form keep their fields
                name = _string(raw.FPDFAnnot_GetStringValue, annotation, b"T")
                value = _string(raw.FPDFAnnot_GetStringValue, annotation, b"V")
            text = f"{name}: {value}" if value not in ("", "Off") else ""
        elif kind not in (raw.FPDF_ANNOT_LINK, raw.FPDF_ANNOT_POPUP):
            text = _string(raw.FPDFAnnot_GetStringValue, annotation, b"Contents")
        raw.FPDFPage_CloseAnnot(annotation)
        yield text


def _string(getter: Callable[..., int], *arguments: object) -> str:
    size = getter(*arguments, None, 0)
    buffer = ctypes.create_string_buffer(size)
    getter(*arguments, ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR)), size)
    return buffer.raw[:-2].decode("utf-16-le", "replace")


def _is_picture(page: pdfium.PdfPage, text: str) -> bool:
    if len(text) > _STAMP_CHARS:
        return False
    if not text:
        return any(item.type != raw.FPDF_PAGEOBJ_TEXT for item in page.get_objects())
    width, height = page.get_size()
    boxes = (image.get_bounds() for image in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]))
    covered = sum((right - left) * (top - bottom) for left, bottom, right, top in boxes)
    return bool(covered > width * height / 2)


class _Hyphens:
    """Words split at a line end, where `termi-nation` looks just like `well-known`.

    It goes by how the document has spelled its words so far.
    """

    def __init__(self) -> None:
        self._words: set[str] = set()

    def mended(self, page: str) -> str:
        """Where nothing settles it, a last line gives the other spelling, for a search to find."""
        self._words.update(_WORD.findall(page.lower()))
        others: list[str] = []

        def likelier(split: re.Match[str]) -> str:
            first, second = split.groups()
            forms = [first + second, f"{first}-{second}"]
            if self._is_compound(first, second):
                forms.reverse()
            if seen := [form for form in forms if form.lower() in self._words]:
                return seen[0]
            others.append(forms[1])
            return forms[0]

        text = _SPLIT.sub(likelier, page) if "\ufffe" in page or "\x02" in page else page
        listed = ", ".join(dict.fromkeys(others))
        return f"{text.rstrip()}\n[Split at a line end, so perhaps: {listed}]" if others else text

    def _is_compound(self, first: str, second: str) -> bool:
        if "-" in first or second[0].isdigit() or first[-1].isupper() != second[0].isupper():
            return True
        are_words = all(len(half) > 3 and half.lower() in self._words for half in (first, second))
        return are_words or bool(_OPENS_A_COMPOUND.fullmatch(first.lower()))
