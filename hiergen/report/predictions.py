"""A model's answers for a user's rows, as the columns of a table."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from hiergen.arrays import Array, Features, Matrix
from hiergen.data import Dataset
from hiergen.errors import InputError
from hiergen.models.blend import Blend
from hiergen.models.model import Model
from hiergen.models.multilabel.classifier import MultilabelClassifier
from hiergen.options.reading import column_key
from hiergen.report.explanation import Explainer
from hiergen.solvers.kernels import FEW_ROWS

Columns = dict[str, list[Any]]

_ANSWER = re.compile(r"label|title|path|review|confidence|safe_category|safe_labels|(label|title|probability)_\d+")


@dataclass(frozen=True)
class Predictor:
    model: Model
    threads: int = 1
    top: int | None = None
    explain: bool = False
    min_confidence: float | None = None
    kept: Sequence[str] = ()  # columns to copy
    precision: float | None = None

    def __post_init__(self) -> None:
        if self.precision is None:
            return
        if not 0 < self.precision < 1:
            raise InputError(f"--precision must lie between 0 and 1, such as 0.95, not {self.precision:g}")
        if self.min_confidence:
            raise InputError("--precision chooses the confidence itself; leave out --min-confidence")
        if not self.model.assurance:
            raise InputError(
                "--precision needs the model's record on held-out rows, and this one has none; train it again on"
                " labelled rows, without --preset paper, class weights, or --method hsvm or hrls"
            )

    def __call__(self, rows: Dataset) -> Columns:
        return self.joined(self.copies(rows), self._with_titles(self._answers(rows)))

    def copies(self, rows: Dataset) -> Columns:
        return {name: rows.cells(name) for name in self.kept}

    def joined(self, copies: Columns, answers: Columns) -> Columns:
        """A kept column whose name is taken by an answer gets "input_" before it."""
        renamed: Columns = {}
        for name, cells in copies.items():
            heading = name
            while column_key(heading) in map(column_key, [*answers, *renamed, *(copies if heading != name else ())]):
                heading = f"input_{heading}"
            renamed[heading] = cells
        return renamed | answers

    def _with_titles(self, answers: Columns) -> Columns:
        """Where labels are codes, each column of them is followed by their titles."""
        columns: Columns = {}
        for name, cells in answers.items():
            columns[name] = cells
            if name.startswith("label") and self._titles:
                titles = {
                    cell: self._titles.get(cell) or "@".join(self._titles.get(own, own) for own in cell.split("@"))
                    for cell in set(cells)
                }
                columns[name.replace("label", "title")] = [titles[cell] for cell in cells]
        return columns

    @cached_property
    def _titles(self) -> dict[str, str]:
        if not (self.model.taxonomy and any(map(self.model.title_of, self.model.classifier.classes))):
            return {}
        return {name: self.model.title_of(name) or name for name in self.model.taxonomy.names}

    def _answers(self, rows: Dataset) -> Columns:
        x, classifier = self.model.features(replace(rows, jobs=self.threads)), self.model.classifier
        if isinstance(classifier, MultilabelClassifier):
            return self._multilabel(classifier, rows, x)
        if not (self.top or self.explain or self.min_confidence or self.precision):
            predict = classifier.predict_once if len(rows) <= FEW_ROWS else classifier.predict
            return {"label": [classifier.classes[leaf] for leaf in predict(x, self.threads)]}
        probabilities = classifier.probabilities(x, self.threads)
        columns = {"label": [classifier.classes[leaf] for leaf in probabilities.argmax(axis=1)]}
        if self.precision and isinstance(classifier, Blend):
            columns |= self._review(probabilities.max(axis=1) * ~self._is_unfamiliar(classifier, rows, x))
            columns["safe_category"] = self._safe_categories(probabilities, columns)
        return columns | self._ranking(probabilities, classifier.classes) | self._explanation(probabilities)

    def _is_unfamiliar(self, blend: Blend, rows: Dataset, x: Features) -> Array:
        """Such a row has no confidence, however the classes compare."""
        assert blend.assurance
        is_unclaimed = blend.familiarity(x, self.threads) < blend.assurance.least_familiarity
        return is_unclaimed | self.model.is_foreign(rows)

    def _review(self, confidences: Array) -> Columns:
        assurance = self.model.assurance
        assert assurance and self.precision
        is_safe = confidences.astype(np.float32) >= max(assurance.threshold(self.precision), 1e-30)
        return {"review": (~is_safe).tolist(), "confidence": [float(f"{own:.6g}") for own in confidences.tolist()]}

    def _safe_categories(self, probabilities: Array, answers: Columns) -> list[str]:
        """For a row to review, the deepest category above its class that is as probable as the precision asks."""
        rows = zip(self._explainer.steps(probabilities), *answers.values(), strict=True)
        return [
            (self._explainer.deepest(steps, self.precision or 1, but=label) if confidence else "") if review else label
            for steps, label, review, confidence in rows
        ]

    def _multilabel(self, classifier: MultilabelClassifier, rows: Dataset, x: Matrix) -> Columns:
        if self.explain:
            raise InputError("a multilabel model has no single path; --top shows each node's probability")
        columns = {"label": ["@".join(names) for names in classifier.predict(x, self.threads, self.min_confidence)]}
        if self.precision:
            columns |= self._review(classifier.confidences(x, self.threads) * ~self.model.is_foreign(rows))
            columns["safe_labels"] = list(map("@".join, classifier.predict(x, self.threads, self.precision)))
        if self.top:
            columns |= self._ranking(classifier.probabilities(x, self.threads), classifier.taxonomy.names)
        return columns

    def _ranking(self, probabilities: Array, names: Sequence[str]) -> Columns:
        columns, rows, left = {}, np.arange(len(probabilities)), probabilities.copy()
        for rank in range(1, min(self.top or 0, len(names)) + 1):
            best = left.argmax(axis=1)
            columns[f"label_{rank}"] = [names[place] for place in best]
            columns[f"probability_{rank}"] = [float(f"{value:.6g}") for value in left[rows, best].tolist()]
            left[rows, best] = -1
        return columns

    def _explanation(self, probabilities: Array) -> Columns:
        columns = {}
        steps = self._explainer.steps(probabilities) if self.explain or self.min_confidence else []
        if self.min_confidence:
            columns["label"] = [self._explainer.deepest(own, self.min_confidence) for own in steps]
        if self.explain:
            columns["path"] = [self._explainer.path(own) for own in steps]
        return columns

    @cached_property
    def _explainer(self) -> Explainer:
        return Explainer(self.model)


def is_header(names: Sequence[str], kept: Sequence[str]) -> bool:
    """Whether a table with these columns holds only answers and kept columns. The answers come last."""
    if "label" not in names:
        return False
    copies, answers = names[: (start := names.index("label"))], names[start:]
    return all(map(_ANSWER.fullmatch, answers)) and all(name.removeprefix("input_") in kept for name in copies)
