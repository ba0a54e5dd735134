"""The pages of a PDF."""

import ctypes
import re
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial

import pypdfium2 as pdfium  # type: ignore[import-untyped]
from pypdfium2 import raw

from dagrep.tools.formats.document_tables import grids_in
from dagrep.tools.formats.layout import Layout
from dagrep.tools.formats.parts import Lines, Part, UnreadableError
from dagrep.tools.formats.pdf_words import text_of, turned, words_by_angle
from dagrep.tools.formats.runs import SPLIT, runs_of

# A scanner may stamp a page with a number or a date.
_STAMP_CHARS, _STAMP_WORDS = 60, 40
_SCANNED = "scanned or drawn, with no text to read"

_SPLIT = re.compile(rf"(?<![\w-])([\w-]+){SPLIT}(\w+)")
_WORD = re.compile(rf"[\w{SPLIT}-]+")
_OPENS_A_COMPOUND = re.compile(r"all|cross|full|half|high|long|low|non|self|short|third|well")


def read(data: bytes, max_bytes: int) -> Iterator[Part]:
    with closing(opened(data)) as document:
        if document.get_formtype() != raw.FORMTYPE_NONE:
            document.init_forms()
        hyphens = _Hyphens()
        layout = Layout(hyphens.mended)
        for index in range(len(document)):
            lines = Lines(f"page {index + 1}")
            try:
                with closing(document[index]) as page:
                    problem = _lay_out(page, layout, hyphens, lines)
                    for text in [hyphens.others(), *dict.fromkeys(_annotations(document, page))]:
                        lines.add(text, aside=True)
                    yield lines.part(problem)._replace(scan=index if problem else None)
            except pdfium.PdfiumError:
                yield Part(lines.label, "", "damaged")


grids = partial(grids_in, read)


def opened(data: bytes) -> pdfium.PdfDocument:
    try:
        return pdfium.PdfDocument(data)
    except pdfium.PdfiumError as error:
        locked = error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY)
        raise UnreadableError("encrypted" if locked else "damaged") from error


def _lay_out(page: pdfium.PdfPage, layout: Layout, hyphens: "_Hyphens", lines: Lines) -> str | None:
    """Add the page's text, and return its problem."""
    with closing(page.get_textpage()) as characters:
        text = text_of(characters)
        words = words_by_angle(characters, text)
    hyphens.learn(text)
    left, bottom, right, top = page.get_bbox()
    for place, angle in enumerate(sorted(words, key=lambda angle: -len(words[angle]))):
        if place == 0 or len(words[angle]) > _STAMP_WORDS:
            edges = sorted(-turned(x, y, angle)[1] for x, y in ((left, bottom), (right, top)))
            layout.add(lines, words[angle], *edges)
        else:  # a watermark, or the label of an axis
            for run in runs_of(words[angle]):
                lines.add(hyphens.mended(run.text), aside=True)
    return _SCANNED if _is_picture(page, text.strip()) else None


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
        self._unread: list[str] = []
        self._others: list[str] = []

    def learn(self, page: str) -> None:
        self._unread.append(page)

    def mended(self, text: str) -> str:
        if SPLIT not in text:
            return text
        while self._unread:
            self._words.update(_WORD.findall(self._unread.pop().lower()))
        return _SPLIT.sub(self._likelier, text).replace(SPLIT, "-")

    def others(self) -> str:
        """A line with the other spelling of each guess since the last, for a search to find."""
        listed, self._others = ", ".join(dict.fromkeys(self._others)), []
        return listed and f"[Split at a line end, so perhaps: {listed}]"

    def _likelier(self, split: re.Match[str]) -> str:
        first, second = split.groups()
        forms = [first + second, f"{first}-{second}"]
        if self._is_compound(first, second):
            forms.reverse()
        if seen := [form for form in forms if form.lower() in self._words]:
            return seen[0]
        self._others.append(forms[1])
        return forms[0]

    def _is_compound(self, first: str, second: str) -> bool:
        if "-" in first or second[0].isdigit() or first[-1].isupper() != second[0].isupper():
            return True
        are_words = all(len(half) > 3 and half.lower() in self._words for half in (first, second))
        return are_words or bool(_OPENS_A_COMPOUND.fullmatch(first.lower()))
