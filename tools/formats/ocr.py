"""The child process's side of recognising the text in a scanned page or a picture."""

import io
import json
from bisect import bisect
from collections.abc import Iterator
from contextlib import closing
from functools import cache
from importlib import import_module
from itertools import groupby
from pathlib import Path
from typing import Any

from dagrep.tools.formats.layout import Layout
from dagrep.tools.formats.parts import Lines, Part, UnreadableError, tidied
from dagrep.tools.formats.runs import Run, Word, is_prose

_LONGEST_SIDE = 2_000  # pixels; the recogniser shrinks anything larger
_SMALLEST_SIDE = 12
_MOST_PIXELS = 150_000_000


def frames(data: bytes, max_bytes: int) -> Iterator[Part]:
    """The pages of a picture, all still to be recognised. Only a TIFF file has several."""
    picture = _opened(data)
    for index in range(picture.n_frames if picture.format == "TIFF" else 1):
        yield Part(f"page {index + 1}", "", "a picture", scan=index)


def recognise(data: bytes, page: int, is_pdf: bool) -> Iterator[bytes]:
    """One part, as JSON."""

    def read(data: bytes, _: int) -> Iterator[Part]:
        picture = _rendered(data, page) if is_pdf else _frame(data, page)
        lines = Lines(f"page {page + 1} (recognised)")
        if min(picture.size) >= _SMALLEST_SIDE:
            Layout().add(lines, _in_columns(_words(picture)), 0, picture.height)
        yield lines.part(remark="recognised" if lines.lines else None)

    for part in tidied(read, data, 0):
        yield json.dumps(part._replace(tables=())).encode()


def _opened(data: bytes) -> Any:
    pictures = import_module("PIL.Image")
    try:
        picture = pictures.open(io.BytesIO(data))
    except (OSError, pictures.DecompressionBombError) as error:
        raise UnreadableError("damaged, or too large") from error
    if picture.width * picture.height > _MOST_PIXELS:
        raise UnreadableError("too large")
    return picture


def _frame(data: bytes, index: int) -> Any:
    (picture := _opened(data)).seek(index)
    upright = import_module("PIL.ImageOps").exif_transpose(picture).convert("RGBA")
    paper = import_module("PIL.Image").new("RGB", upright.size, "white")
    paper.paste(upright, mask=upright)
    return paper


def _rendered(data: bytes, index: int) -> Any:
    from dagrep.tools.formats.pdf import opened

    with closing(opened(data)) as document, closing(document[index]) as page:
        return (
            page.render(scale=min(_LONGEST_SIDE / max(page.get_size()), 4)).to_pil().convert("RGB")
        )


@cache
def _recogniser() -> Any:
    """Given the models that came in its wheel, it downloads nothing."""
    rapidocr = import_module("rapidocr")
    models = sorted(Path(rapidocr.__path__[0], "models").glob("*.onnx"))
    paths = {
        f"{task}.model_path": str(next(path for path in models if f"_{task.lower()}" in path.name))
        for task in ("Det", "Cls", "Rec")
    }
    return rapidocr.RapidOCR(params={"Global.log_level": "error", **paths})


def _words(picture: Any) -> list[Word]:
    """Each is a whole run, from the top. A skewed page is straightened."""
    found = _recogniser()(picture)
    if not found.txts:
        return []
    boxes = [[tuple(map(float, corner)) for corner in box] for box in found.boxes]
    widest = max(boxes, key=lambda box: box[1][0] - box[0][0])
    slope = (widest[1][1] - widest[0][1]) / max(widest[1][0] - widest[0][0], 1)
    # The boxes fit loosely, so all text of about the usual height is given that height.
    heights = [box[3][1] - box[0][1] for box in boxes]
    usual = max(sorted(heights)[len(heights) // 2], 1)
    words = []
    for text, box, height in zip(found.txts, boxes, heights, strict=True):
        left, right = (x + slope * y for x, y in box[:2])
        middle = sum(y - slope * x for x, y in box) / 4
        size = 0.85 * (height if height > 1.5 * usual else usual)
        words += [(text.strip(), left, right, middle, size)] if text.strip() else []
    return words


def _in_columns(words: list[Word]) -> list[Word]:
    """In the order in which a typesetter would draw them, which tells `Layout` of columns."""
    starts: list[float] = []  # of the columns of prose
    for _, left, _, _, size in sorted(words, key=lambda word: word[1]):
        if not starts or left > starts[-1] + 9 * size:
            column = [Run([each], *each[1:], 0) for each in words if 0 <= each[1] - left < size]
            starts += [left] if len(column) > 3 and is_prose(column) else []

    def column_of(word: Word) -> int:
        return bisect(starts[1:], word[1] + 2 * word[4])

    def is_across(word: Word) -> bool:
        return bisect(starts[1:], word[2] - 2 * word[4]) > column_of(word)

    bands = (sorted(band, key=column_of) for _, band in groupby(words, is_across))
    return [word for band in bands for word in band]
