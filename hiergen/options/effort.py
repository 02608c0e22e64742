"""How much work a run spends on each of its steps."""

from typing import NamedTuple


class Effort(NamedTuple):
    tuning_rows: int
    tuning_cells: int  # rows times classes
    search_rows: int  # on which trees are cross-validated
    generations: int
    changes: int  # of each kind, tried in a generation
    tries_alternatives: bool = True  # other views, kernels and starting trees than the likeliest
    keeps_alternatives: bool = False  # whatever adds a little joins the model, and each machine has a C of its own


EFFORTS = {
    "quick": Effort(600, 30_000, 2_000, 2, 5, tries_alternatives=False),
    "normal": Effort(2_500, 160_000, 4_000, 10, 25),
    "thorough": Effort(5_000, 2_500_000, 10_000, 20, 50, keeps_alternatives=True),
}
