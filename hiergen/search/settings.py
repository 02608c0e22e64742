"""Everything that decides the result of a search. How and where it runs is not here, and changes nothing."""

from dataclasses import dataclass
from typing import Literal

from hiergen.archive import stored


@stored
@dataclass(frozen=True)
class Settings:
    preset: Literal["default", "paper"] = "default"
    svm: str | None = None
    population: int | None = None
    generations: int | None = None
    exhaustive: bool = False
    max_children: int | None = None
    max_depth: int | None = None
    time_limit: float | None = None  # seconds; the coordinator starts no generation after it
    seed: int = 0
