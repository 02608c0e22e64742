"""A model's answers for a user's rows, as the columns of a table."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hiergen.arrays import Array, Matrix
from hiergen.data import Dataset
from hiergen.errors import InputError
from hiergen.learn.multilabel.classifier import MultilabelClassifier
from hiergen.model import Model
from hiergen.report.explanation import Explainer

Columns = dict[str, list[str]]


@dataclass(frozen=True)
class Predictor:
    model: Model
    threads: int = 1
    top: int | None = None
    explain: bool = False
    min_confidence: float | None = None

    def __call__(self, rows: Dataset) -> Columns:
        x, classifier = self.model.features.transform(rows), self.model.classifier
        if isinstance(classifier, MultilabelClassifier):
            return self._multilabel(classifier, x)
        if not (self.top or self.explain or self.min_confidence):
            return {"label": [classifier.classes[leaf] for leaf in classifier.predict(x, self.threads)]}
        probabilities = classifier.probabilities(x, self.threads)
        columns = {"label": [classifier.classes[leaf] for leaf in probabilities.argmax(axis=1)]}
        return columns | self._ranking(probabilities, classifier.classes) | self._explanation(probabilities)

    def _multilabel(self, classifier: MultilabelClassifier, x: Matrix) -> Columns:
        if self.explain or self.min_confidence:
            raise InputError("a multilabel model has no single path; --top shows each node's probability")
        columns = {"label": ["@".join(names) for names in classifier.predict(x, self.threads)]}
        if self.top:
            columns |= self._ranking(classifier.probabilities(x, self.threads), classifier.taxonomy.names)
        return columns

    def _ranking(self, probabilities: Array, names: Sequence[str]) -> Columns:
        columns, rows, left = {}, np.arange(len(probabilities)), probabilities.copy()
        for rank in range(1, min(self.top or 0, len(names)) + 1):
            best = left.argmax(axis=1)
            columns[f"label_{rank}"] = [names[place] for place in best]
            columns[f"probability_{rank}"] = [f"{value:.6g}" for value in left[rows, best].tolist()]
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
