"""Which rows with several labels probably have a wrong one, or lack one."""

from dataclasses import dataclass
from typing import Self

from scipy.special import expit

from hiergen.arrays import Array
from hiergen.models.multilabel.classifier import MultilabelClassifier
from hiergen.storage.checks import require, require_indices, require_numbers
from hiergen.storage.schema import stored


@stored("doubts")
@dataclass(frozen=True)
class Doubts:
    rows: Array
    labels: list[str]  # each row's, joined
    suggested: list[str]
    scores: Array  # the probability that the row's most doubtful label is wrongly there, or wrongly missing

    @classmethod
    def of(cls, classifier: MultilabelClassifier, rows: Array, truth: Array, log_odds: Array) -> Self:
        """From the log odds of machines that did not see these rows."""
        forest = classifier.forest
        probabilities = forest.through_other_parents(forest.path_products(expit(log_odds)))
        labels, suggested = (list(map("@".join, classifier.names(on))) for on in (truth, classifier.decode(log_odds)))
        return cls(rows, labels, suggested, abs(probabilities - truth).max(axis=1))

    def check_stored(self) -> None:
        require_indices(self.rows, len(self.labels), 2**62)
        require_numbers(self.scores, len(self.labels))
        require(len(self.suggested) == len(self.labels))

    def before(self, row: int) -> Self:
        kept = slice(int(self.rows.searchsorted(row)))
        return type(self)(self.rows[kept], self.labels[kept], self.suggested[kept], self.scores[kept])
