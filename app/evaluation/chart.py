"""Summaries as bars in an SVG: a panel for each figure, a bar for each variant."""

from collections.abc import Iterator, Sequence
from xml.sax.saxutils import escape

from dagrep.evaluation.results import FIGURES, Summary, written
from dagrep.text import one_line

# Okabe and Ito's colours, which people with colour blindness can tell apart.
_COLOURS = ("#0072b2", "#56b4e9", "#009e73", "#e69f00", "#cc79a7", "#d55e00")
_PANEL, _BAR, _ROW, _MARGIN, _LETTER = 136, 76, 20, 16, 7


def chart(summaries: Sequence[Summary], title: str) -> str:
    """Bars of one panel share a scale that starts at zero."""
    variants = list(dict.fromkeys(summary.variant for summary in summaries))
    names = [*variants, *(summary.kind or "all questions" for summary in summaries)]
    left = 2 * _MARGIN + _LETTER * max(map(len, names), default=0)
    shapes = [_text(_MARGIN, 26, title, bold=True)]
    for column, (heading, _) in enumerate(FIGURES.values()):
        shapes.append(_text(left + column * _PANEL, 56, heading, bold=True))
    y = 56
    for index, summary in enumerate(summaries):
        if index == 0 or summary.kind != summaries[index - 1].kind:
            y += _ROW + 8 if index else 0
            shapes.append(_text(_MARGIN, y, summary.kind or "all questions", bold=True))
        y += _ROW
        colour = _COLOURS[variants.index(summary.variant) % len(_COLOURS)]
        shapes += [_text(_MARGIN, y, summary.variant), *_bars(summary, summaries, left, y, colour)]
    width = max(left + len(FIGURES) * _PANEL, 2 * _MARGIN + _LETTER * len(title))
    height = y + _MARGIN
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" role="img" font-family="sans-serif" font-size="12">\n'
        f"<title>{escape(one_line(title))}</title>\n"
        '<rect width="100%" height="100%" fill="#fff"/>\n' + "\n".join(shapes) + "\n</svg>\n"
    )


def _bars(
    summary: Summary, everyone: Sequence[Summary], left: int, y: int, colour: str
) -> Iterator[str]:
    for column, (figure, (_, form)) in enumerate(FIGURES.items()):
        most = 1 if "%" in form else max(getattr(other, figure) or 0 for other in everyone)
        x, length = left + column * _PANEL, _BAR * (getattr(summary, figure) or 0) / (most or 1)
        yield f'<rect x="{x}" y="{y - 11}" width="{length:.1f}" height="14" fill="{colour}"/>'
        yield _text(x + length + 4, y, written(summary, figure))


def _text(x: float, y: float, words: str, bold: bool = False) -> str:
    weight = ' font-weight="bold"' if bold else ""
    return f'<text x="{x:.0f}" y="{y:.0f}" fill="#1f2328"{weight}>{escape(one_line(words))}</text>'
