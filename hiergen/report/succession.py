"""How a refitted model differs from the one that it came from."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from hiergen.data import Dataset
from hiergen.models.metrics import wilson_interval
from hiergen.models.model import Model
from hiergen.report.evaluation import evaluate

_NAMED = 10


class Duel(NamedTuple):
    words: str
    has_failed: bool  # the new model is worse by more than chance


def class_lines(old: Model, new: Model, beside: Mapping[str, str]) -> Iterator[str]:
    before = set(old.classes_)
    for node, name in enumerate(new.classes_):
        if name in beside and new.tree:
            group = new.caption(new.names[new.tree.parents[node]])
            yield f"New class {new.caption(name)}: in {group}, beside {new.caption(beside[name])}"
        elif name not in before and new.taxonomy:
            yield f"New label {new.caption(name)}: under {', '.join(new.taxonomy.category(node).parents) or 'no other'}"
    if gone := sorted(before.difference(new.classes_)):
        yield f"Classes that have no rows now, and are dropped: {len(gone):,}, such as {', '.join(gone[:_NAMED])}"


def duel(old: Model, new: Model, test: Dataset | None, threads: int) -> Duel:
    """On the test rows, or else by each model's record on its own left-out rows."""
    (before, old_rows), (after, new_rows) = (_record(model, test, threads) for model in (old, new))
    if not (old_rows and new_rows):
        return Duel("The models have no record on left-out rows to compare; give --test.", has_failed=False)
    rows = f"{new_rows:,} test rows" if test else "left-out training rows"
    has_failed = wilson_interval(after * new_rows, new_rows)[1] < wilson_interval(before * old_rows, old_rows)[0]
    words = f"On {rows}, the new model is right {after:.1%} of the time, and the old one {before:.1%}."
    return Duel(words + " That is clearly worse." * bool(has_failed), has_failed)


def _record(model: Model, test: Dataset | None, threads: int) -> tuple[float, int]:
    if test:
        figures = evaluate(model, test, None, threads)
        return figures["accuracy" if "accuracy" in figures else "exact_match"], len(test)
    return (float(model.assurance.is_right.mean()), len(model.assurance.is_right)) if model.assurance else (0.0, 0)
