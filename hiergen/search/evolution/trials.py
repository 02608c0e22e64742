"""What passes between a search and whoever evaluates its trees."""

from dataclasses import dataclass

from hiergen.storage.schema import stored
from hiergen.tree.edits import Edit
from hiergen.tree.hierarchy import Hierarchy


@stored("trial")
@dataclass(frozen=True)
class Trial:
    """A tree to evaluate, and where it came from."""

    tree: Hierarchy
    origin: str = "given"  # an operator, or a kind of seed
    parents: tuple[int, ...] = ()  # ranks in the population it was bred from; 0 is the best
    rival: Hierarchy | None = None  # the tree that it must beat by more than noise
    edit: Edit | None = None  # what made it from the rival


@stored("score")
@dataclass(frozen=True)
class Score:
    """`fitness` is None for a tree that proved unable to reach the cutoff; higher is better."""

    fitness: float | None
    accuracy: float | None = None
    noise: float = 0.0  # the standard error of the difference in fitness from the rival


@dataclass(frozen=True)
class Round:
    """The new, distinct trees of one generation. Neighbours share most work, so batches should be slices."""

    generation: int
    trials: list[Trial]
    cutoff: float | None  # a tree below this cannot survive
