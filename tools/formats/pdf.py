"""The pages of a PDF."""

from collections.abc import Iterator
from contextlib import closing

import pypdfium2 as pdfium  # type: ignore[import-untyped]
from pypdfium2 import raw

from dagrep.tools.formats.parts import Part, UnreadableError

# A scanner may stamp a page with a number or a date.
_STAMP_CHARS = 60
_SCANNED = "scanned or drawn, with no text to read"


def read(data: bytes, max_bytes: int) -> Iterator[Part]:
    try:
        document = pdfium.PdfDocument(data)
    except pdfium.PdfiumError as error:
        locked = error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY)
        raise UnreadableError("encrypted" if locked else "damaged") from error
    with closing(document):
        for index in range(len(document)):
            label = f"page {index + 1}"
            try:
                with closing(document[index]) as page:
                    text = page.get_textpage().get_text_range()
                    yield Part(label, text, _SCANNED if _is_picture(page, text.strip()) else None)
            except pdfium.PdfiumError:
                yield Part(label, "", "damaged")


def _is_picture(page: pdfium.PdfPage, text: str) -> bool:
    if len(text) > _STAMP_CHARS:
        return False
    if not text:
        return any(item.type != raw.FPDF_PAGEOBJ_TEXT for item in page.get_objects())
    width, height = page.get_size()
    boxes = (image.get_bounds() for image in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]))
    covered = sum((right - left) * (top - bottom) for left, bottom, right, top in boxes)
    return bool(covered > width * height / 2)
