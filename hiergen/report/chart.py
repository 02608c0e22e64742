"""Where to draw a small line chart. The template turns it into SVG."""

from collections.abc import Sequence
from typing import NamedTuple

WIDTH, HEIGHT = 240, 100


class Chart(NamedTuple):
    points: list[tuple[float, float]]
    low: float
    high: float
    end: str  # what the horizontal axis reaches
    marked: int


def line_chart(
    values: Sequence[float], steps: Sequence[int] = (), unit: str = "generations", marked: int = -1
) -> Chart:
    """By default the steps are equal. A level line runs through the middle."""
    low, high, steps = min(values), max(values), steps or range(len(values))
    heights = [(high - value) / (high - low) if high > low else 0.5 for value in values]
    points = [
        (round(step * WIDTH / max(steps[-1], 1), 1), round(height * HEIGHT, 1))
        for step, height in zip(steps, heights, strict=True)
    ]
    return Chart(points, low, high, f"{steps[-1]} {unit}", marked)
