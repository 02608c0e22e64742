"""Everything that decides the result of a search. How and where it runs is not here, and changes nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf
from numbers import Integral
from typing import Literal, get_args

from hiergen.archive import stored
from hiergen.errors import InputError
from hiergen.learn.svm_options import read_flags
from hiergen.tree.operators import OPERATORS

Preset = Literal["default", "paper"]
Search = Literal["guided", "genetic", "haa"]

STARTS = ("flat", "given", "flattened", "centroids", "confusion", "projection", "kmeans", "random")
GUIDED_OPERATORS = ("join", "pair", "merge", "lift", "dissolve", "exchange", "regroup")

_RANGES = {
    "population": (2, 100_000),
    "generations": (0, 1_000_000),
    "max_children": (2, 10**9),
    "max_depth": (1, 10**9),
    "beam": (1, 10**9),
    "seed": (0, 2**63),
}


@stored
@dataclass(frozen=True)
class Settings:
    """None, or an empty tuple, leaves a choice to the preset and the data."""

    preset: Preset = "default"
    svm: str | None = None
    kernel: Literal["linear", "rbf"] | None = None  # these three are the default learner's
    cost: float | None = None
    gamma: float | None = None
    search: Search | None = None
    start: tuple[str, ...] = ()
    operators: tuple[str, ...] = ()
    population: int | None = None
    generations: int | None = None
    exhaustive: bool = False
    max_children: int | None = None
    max_depth: int | None = None
    single_tree: bool = False
    beam: int | None = None
    time_limit: float | None = None  # seconds; the coordinator starts no generation after it
    seed: int = 0
    prune: bool = True  # stop evaluating a tree once it cannot survive; changes only the operators' statistics
    adaptive: bool = False  # draw guided operators by their success so far

    def __post_init__(self) -> None:
        _check_choices("preset", [self.preset], get_args(Preset))
        _check_choices("search", [self.method], get_args(Search))
        _check_choices("start", self.start, STARTS)
        _check_choices("operators", self.operators, OPERATORS if self.method == "genetic" else GUIDED_OPERATORS)
        for name, (low, high) in _RANGES.items():
            value = getattr(self, name)
            if value is not None and not (isinstance(value, Integral) and low <= int(value) <= high):
                raise InputError(f"{_flag(name)} must be a whole number from {low} to {high:,}, not {value!r}")
        if self.time_limit is not None and not self.time_limit >= 0:
            raise InputError(f"--time-limit must be at least 0, not {self.time_limit}")
        if self.beam and self.is_paper:
            raise InputError("--beam needs probabilities, which --preset paper does not have")
        self._check_learner()

    def _check_learner(self) -> None:
        read_flags(self.svm or "")
        _check_choices("kernel", [self.kernel or "rbf"], ("linear", "rbf"))
        for name in ("cost", "gamma"):
            if (value := getattr(self, name)) is not None and not 0 < value < inf:
                raise InputError(f"{_flag(name)} must be above 0, not {value}")
        if (self.kernel or self.cost or self.gamma) and (self.is_paper or self.svm is not None):
            raise InputError('LibSVM takes its kernel, cost and gamma from --svm, such as "-t 2 -c 10 -g 0.5"')

    @property
    def is_paper(self) -> bool:
        return self.preset == "paper"

    @property
    def method(self) -> Search:
        """Naming one of the paper's operators asks for the paper's search."""
        is_genetic = self.is_paper or self.exhaustive or set(self.operators) & set(OPERATORS)
        return self.search or ("genetic" if is_genetic else "guided")


def _check_choices(name: str, values: Sequence[str], choices: tuple[str, ...]) -> None:
    for value in values:
        if value not in choices:
            raise InputError(f"{_flag(name)}: {value!r} is not one of {', '.join(choices)}")


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
