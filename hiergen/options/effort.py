"""How much work a run spends on each of its steps."""

from typing import NamedTuple


class Effort(NamedTuple):
    tuning_rows: int
    tuning_classes: int
    search_rows: int  # on which trees are cross-validated
    generations: int
    changes: int  # tried in a generation
    tries_alternatives: bool = True  # other views, kernels and starting trees than the likeliest
    keeps_alternatives: bool = False  # whatever adds a little joins the model, and each machine has a C of its own


EFFORTS = {
    "quick": Effort(600, 100, 2_000, 2, 20, tries_alternatives=False),
    "normal": Effort(2_500, 300, 4_000, 10, 100),
    "thorough": Effort(5_000, 500, 10_000, 20, 200, keeps_alternatives=True),
}
