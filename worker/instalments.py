"""Cutting work of unknown cost into pieces of a known length."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")

_GROWTH = 4


@dataclass
class Instalments:
    """Slices whose size follows how long the caller took over the one before, aiming at `seconds` each."""

    seconds: float
    size: int

    def __post_init__(self) -> None:
        self._smallest = self.size

    def of(self, items: list[T]) -> Iterator[list[T]]:
        start = 0
        while piece := items[start : start + self.size]:
            began = time.monotonic()
            yield piece
            affordable = len(piece) * self.seconds / max(time.monotonic() - began, 1e-6)
            if len(piece) == self.size:
                self.size = max(self._smallest, int(min(affordable, _GROWTH * self.size)))
            start += len(piece)
