"""Everything that decides the result of a search. How and where it runs is not here, and changes nothing."""

from dataclasses import dataclass
from math import inf
from typing import Annotated, Literal, get_args

from annotated_types import Ge, Interval

from hiergen.errors import InputError
from hiergen.options.declaration import Help, validate
from hiergen.options.effort import EFFORTS, Effort
from hiergen.storage.schema import stored

Search = Literal["revise", "guided", "genetic", "haa"]
Start = Literal[
    "flat", "given", "flattened", "regrouped", "meaning", "centroids", "confusion", "projection", "kmeans", "random"
]
GuidedOperator = Literal["join", "pair", "merge", "lift", "dissolve", "exchange", "regroup"]
GeneticOperator = Literal["promotion", "grouping", "switching", "swap", "structural"]

GUIDED_OPERATORS = get_args(GuidedOperator)
LEARNING, SEARCH = "Learning", "Search"

_POSITIVE = Interval(gt=0, lt=inf)


@stored("settings")
@dataclass(frozen=True)
class Settings:
    """None, or an empty tuple, leaves a choice to the preset and the data."""

    preset: Annotated[Literal["default", "paper"], Help("paper: Qi and Davison's method, unchanged.", LEARNING)] = (
        "default"
    )
    effort: Annotated[
        Literal["quick", "normal", "thorough"], Help("How much time to spend on accuracy; by default normal.", LEARNING)
    ] = "normal"
    svm: Annotated[str | None, Help("Use LibSVM at each node, with these options.", LEARNING, '"-t 0 -c 10"')] = None
    features: Annotated[
        str | None,
        Help("raw, words, phrases, mixed, standard, normal or plain; chosen by default.", LEARNING, "RECIPE"),
    ] = None
    encoder: Annotated[
        str | None, Help("The sentence encoder; by default one that suits the language.", LEARNING, "NAME|FOLDER|none")
    ] = None
    names: Annotated[bool, Help("Learn from the classes' names and descriptions too.", LEARNING)] = True
    kernel: Annotated[Literal["linear", "rbf"] | None, Help("The SVM's kernel; chosen by default.", LEARNING)] = None
    cost: Annotated[float | None, _POSITIVE, Help("The SVM's C; chosen by default.", LEARNING, "C")] = None
    gamma: Annotated[float | None, _POSITIVE, Help("Of the RBF kernel; chosen by default.", LEARNING, "G")] = None
    beam: Annotated[
        int | None, Interval(ge=1, le=10**9), Help("Use one tree, keeping N nodes a level; 1 is greedy.", LEARNING, "N")
    ] = None
    seed: Annotated[int, Interval(ge=0, lt=2**63), Help("For every random choice; by default 0.", LEARNING, "N")] = 0

    single_tree: Annotated[bool, Help("Make the best tree the model, not a blend.", SEARCH)] = False
    costs: Annotated[
        Literal["unit", "normalised"] | None, Help("With several labels a row: aim at H-loss, not at F1.", SEARCH)
    ] = None
    search: Annotated[Search | None, Help("How to search; by default revise.", SEARCH)] = None
    start: Annotated[tuple[Start, ...], Help("Start only from these kinds of tree.", SEARCH, "NAME,...")] = ()
    operators: Annotated[
        tuple[Literal[GuidedOperator, GeneticOperator], ...], Help("Use only these operators.", SEARCH, "NAME,...")
    ] = ()
    population: Annotated[
        int | None, Interval(ge=2, le=100_000), Help("New trees a generation; if genetic, survivors.", SEARCH, "N")
    ] = None
    generations: Annotated[int | None, Ge(0), Help("The most generations after the seeds.", SEARCH, "N")] = None
    exhaustive: Annotated[bool, Help("Try every tree, up to 8 classes.", SEARCH)] = False
    max_changes: Annotated[int | None, Ge(0), Help("The most changes to your taxonomy.", SEARCH, "N")] = None
    max_children: Annotated[int | None, Ge(2), Help("The most children of a node.", SEARCH, "K")] = None
    max_depth: Annotated[int | None, Ge(1), Help("The most levels under the root.", SEARCH, "D")] = None
    pin: Annotated[tuple[str, ...], Help("Keep this category's subtree as it is.", SEARCH, "NAME")] = ()
    prune: Annotated[bool, Help("Drop a tree once it cannot survive.", SEARCH)] = True
    adaptive: Annotated[bool, Help("Favour the guided operators that succeed.", SEARCH)] = False
    time_limit: Annotated[float | None, Ge(0), Help("Begin no generation after this.", SEARCH, "SECONDS")] = None

    def __post_init__(self) -> None:
        validate(self)
        allowed = get_args(GeneticOperator) if self.method == "genetic" else GUIDED_OPERATORS
        if strays := [name for name in self.operators if name not in allowed]:
            raise InputError(f"--operators: {strays[0]!r} is not one of {', '.join(allowed)}")
        if self.search == "revise" and (self.operators or self.start or self.exhaustive or self.preset == "paper"):
            raise InputError("--search revise takes none of --operators, --start, --exhaustive and --preset paper")
        if self.encoder not in (None, "none") and self.uses_libsvm:
            raise InputError("--encoder is for the default learner, not for --svm or --preset paper")
        if self.effort != "normal" and self.preset == "paper":
            raise InputError("--preset paper is the paper unchanged, and takes no --effort")
        if self.beam and self.preset == "paper":
            raise InputError("--beam needs probabilities, which --preset paper does not have")
        if (self.kernel or self.cost or self.gamma) and self.uses_libsvm:
            raise InputError('LibSVM takes its kernel, cost and gamma from --svm, such as "-t 2 -c 10 -g 0.5"')

    @property
    def budget(self) -> Effort:
        return EFFORTS[self.effort]

    @property
    def uses_libsvm(self) -> bool:
        return self.preset == "paper" or self.svm is not None

    @property
    def method(self) -> Search:
        """Naming a search's own options asks for that search."""
        is_genetic = self.preset == "paper" or self.exhaustive or set(self.operators) & set(get_args(GeneticOperator))
        is_guided = self.operators or self.adaptive or self.start
        return self.search or ("genetic" if is_genetic else "guided" if is_guided else "revise")
