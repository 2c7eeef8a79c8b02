"""Results as an SVG chart: time beside memory, with bars that start at glibc's figure."""

import math
from collections.abc import Iterator, Sequence
from html import escape

from model import Metric, Ratio, Results, peak_memory
from report import machine

# Told apart with any common colour blindness. The first, picket's, is the darkest.
COLOURS = ("#0b4f9c", "#e69f00", "#56b4e9", "#009e73", "#cc79a7", "#d55e00", "#999999", "#7a5c00")
MARGIN = 16
CHARACTER_WIDTH = 7.5
PANEL_WIDTH = 340
VALUE_WIDTH = 44
BAR_HEIGHT = 11
ROW_GAP = 10
LINE_HEIGHT = 20

Rows = Sequence[tuple[str, Sequence[Ratio]]]


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{escape(words)}</text>'


def box(x: float, y: float, width: float, height: float, colour: str) -> str:
    size = f'width="{width:.1f}" height="{height:.1f}"'
    return f'<rect x="{x:.1f}" y="{y:.1f}" {size} fill="{colour}"/>'


def colour_of(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def panel(title: str, rows: Rows, left: float, top: float, row_height: float) -> Iterator[str]:
    """The scale is logarithmic, so that twice as fast is as long a bar as twice as slow."""
    ratios = [ratio for _, row in rows for ratio in row]
    least = min(-1, math.floor(math.log2(min(ratio.low for ratio in ratios))))
    most = max(1, math.ceil(math.log2(max(ratio.high for ratio in ratios))))

    def x_of(value: float) -> float:
        return left + (math.log2(value) - least) / (most - least) * (PANEL_WIDTH - VALUE_WIDTH)

    yield text(left, top - 26, title, 'font-weight="bold"')
    for power in range(least, most + 1):
        x = x_of(2.0**power)
        label = "glibc" if power == 0 else f"{2**power}x" if power > 0 else f"1/{2**-power}"
        yield box(x - 0.5, top, 1, row_height * len(rows), "#333" if power == 0 else "#ddd")
        yield text(x, top - 6, label, 'text-anchor="middle" font-size="11"')
    for number, (_, row) in enumerate(rows):
        for index, ratio in enumerate(row):
            y = top + number * row_height + ROW_GAP / 2 + index * BAR_HEIGHT
            start, end = sorted((x_of(1), x_of(ratio.median)))
            yield box(start, y, max(end - start, 1), BAR_HEIGHT - 1, colour_of(index))
            spread = x_of(ratio.high) - x_of(ratio.low)
            yield box(x_of(ratio.low), y + BAR_HEIGHT / 2 - 1, spread, 1, "#111")
            value_x = x_of(max(ratio.high, 1)) + 4
            yield text(value_x, y + BAR_HEIGHT - 2, f"{ratio.median:.2f}", 'font-size="10"')


def as_svg(results: Results, time: Metric, time_title: str) -> str:
    rows = results.rows(time)
    left = 2 * MARGIN + CHARACTER_WIDTH * max(len(name) for name, _ in rows)
    width = left + 2 * PANEL_WIDTH + 2 * MARGIN
    shapes: list[str] = []

    x, y = float(MARGIN), float(MARGIN)
    for index, allocator in enumerate(results.allocators):
        entry_width = 32 + CHARACTER_WIDTH * len(allocator.name)
        if x + entry_width > width:
            x, y = MARGIN, y + LINE_HEIGHT
        shapes += [box(x, y, 12, 12, colour_of(index)), text(x + 17, y + 11, allocator.name)]
        x += entry_width

    top = y + 64
    row_height = BAR_HEIGHT * len(results.allocators) + ROW_GAP
    for number, (name, _) in enumerate(rows):
        y = top + number * row_height
        is_mean = number == len(rows) - 1
        if is_mean or number % 2 == 0:
            shapes.append(box(0, y, width, row_height, "#e6eef8" if is_mean else "#f6f6f6"))
        weight = 'font-weight="bold"' if is_mean else ""
        shapes.append(text(MARGIN, y + row_height / 2 + 4, name, weight))
    shapes += panel(time_title, rows, left, top, row_height)
    memory_left = left + PANEL_WIDTH + 2 * MARGIN
    shapes += panel("Peak memory", results.rows(peak_memory), memory_left, top, row_height)

    height = top + row_height * len(rows) + 2 * LINE_HEIGHT
    caption = f"Ratios to glibc: left is better. Thin lines span the rounds. {machine()}."
    shapes.append(text(MARGIN, height - MARGIN, caption, 'font-size="11" fill="#555"'))
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height:.0f}"'
            f' viewBox="0 0 {width:.0f} {height:.0f}" font-family="sans-serif" font-size="12">',
            "<title>Time and peak memory as ratios to glibc</title>",
            box(0, 0, width, height, "#fff"),
            *shapes,
            "</svg>\n",
        ]
    )
