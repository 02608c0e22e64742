"""Where to draw a small line chart. The template turns it into SVG."""

from collections.abc import Sequence
from typing import NamedTuple

WIDTH, HEIGHT = 240, 100


class Chart(NamedTuple):
    points: list[tuple[float, float]]
    low: float
    high: float


def line_chart(values: Sequence[float]) -> Chart:
    """Values at equal steps. A level line runs through the middle."""
    low, high, step = min(values), max(values), WIDTH / max(len(values) - 1, 1)
    heights = [(high - value) / (high - low) if high > low else 0.5 for value in values]
    return Chart(
        [(round(place * step, 1), round(height * HEIGHT, 1)) for place, height in enumerate(heights)], low, high
    )
