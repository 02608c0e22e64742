"""The model file: a classifier, with all that it takes to get from a user's file to its features."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from hiergen.arrays import Array, Features
from hiergen.data import Dataset, ReadOptions
from hiergen.data.memory import as_dataset
from hiergen.encoders import hub
from hiergen.errors import InputError, in_python
from hiergen.features import View
from hiergen.features.embeddings import Embedding
from hiergen.models.assurance import Assurance
from hiergen.models.blend import Blend
from hiergen.models.learners import boosting, libsvm, squared_hinge  # noqa: F401 (so that their tags are known)
from hiergen.models.multilabel.classifier import MultilabelClassifier
from hiergen.models.voting import VotingTree
from hiergen.parallel import thread_count
from hiergen.storage import archive
from hiergen.storage.checks import require
from hiergen.storage.schema import stored
from hiergen.tree.hierarchy import Hierarchy
from hiergen.tree.taxonomy import Taxonomy

FILE_NAME = "model.npz"  # inside a run folder


@dataclass(frozen=True)
class _Deferred:
    view: View
    dataset: Dataset

    def __getitem__(self, rows: Array | slice) -> Any:
        """A block of rows stays deferred, and chosen rows are computed."""
        some = self.dataset.take(rows)
        return replace(self, dataset=some) if isinstance(rows, slice) else self.view.transform(some)


@stored("model")
@dataclass(frozen=True)
class Model:
    """Predicts from a DataFrame, records, a list of texts or a matrix, whichever is like its training rows."""

    reading: ReadOptions
    views: dict[str, View]
    classifier: Blend | VotingTree | MultilabelClassifier
    taxonomy: Taxonomy | None = None  # the user's
    tree: Hierarchy | None = None  # the best single tree; a multilabel model has one only from a search
    names: tuple[str, ...] = ()  # of its nodes

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """`path` is a model file, or the folder of a finished run."""
        if (path := Path(path)).is_dir():
            if not (path / FILE_NAME).exists():
                raise InputError(f"{path}: holds no model; if its run is unfinished, use `hiergen resume`")
            path /= FILE_NAME
        return archive.load(path, cls)

    @property
    def classes_(self) -> Array:
        """The columns of `predict_proba`: the classes, or all the nodes of a multilabel model."""
        return np.array(self.classifier.classes, object)

    def predict(self, rows: Any, n_jobs: int | None = None) -> Any:
        """An array with each row's class or, from a multilabel model, a list with each row's labels."""
        x, threads = self.transform(rows, n_jobs), thread_count(n_jobs)
        if isinstance(self.classifier, MultilabelClassifier):
            return list(map(list, self.classifier.predict(x, threads)))
        return self.classes_[self.classifier.predict(x, threads)]

    def predict_proba(self, rows: Any, n_jobs: int | None = None) -> Array:
        """(rows, classes)."""
        with in_python():
            return self.classifier.probabilities(self.transform(rows, n_jobs), thread_count(n_jobs))

    def transform(self, rows: Any, n_jobs: int | None = None) -> Features:
        """The features of these rows."""
        with in_python():
            return self.features(replace(as_dataset(rows, self.reading, self.roles), jobs=n_jobs))

    def features(self, rows: Dataset) -> Features:
        """Where a blend asks its later members about only some rows, their views are computed for those alone."""
        first = next(iter(self.views.values()))
        is_deferred = getattr(self.classifier, "sure", None) is not None
        return self._by_view(
            lambda view: _Deferred(view, rows) if is_deferred and view is not first else view.transform(rows)
        )

    def with_encoder(self, folder: str | None) -> Self:
        """The same model, finding its encoder elsewhere. It must still be the very same encoder."""
        if not folder:
            return self
        digest = hub.digest(hub.locate(folder)) if len(self.embeddings) > 1 else None
        return replace(self, views={name: view.with_encoder(folder, digest) for name, view in self.views.items()})

    @property
    def embeddings(self) -> list[Embedding]:
        return [own for view in self.views.values() for own in view.embeddings]

    @property
    def assurance(self) -> Assurance | None:
        """Its record on rows that it did not learn from."""
        return None if isinstance(self.classifier, VotingTree) else self.classifier.assurance

    @property
    def roles(self) -> dict[str, str]:
        """Of the columns of a table."""
        return next(iter(self.views.values())).roles

    def is_foreign(self, rows: Dataset) -> Array:
        return next(iter(self.views.values())).is_foreign(rows)

    def describe(self) -> list[str]:
        """A line for each view, and then the roles of the columns."""
        described = [view.describe() for view in self.views.values()]
        return [*(lines[0] for lines in described), *described[0][1:]]

    def title_of(self, name: str) -> str:
        """The title of a class or category whose name is a code; else empty."""
        return self.taxonomy.title_of(name) if self.taxonomy else ""

    def caption(self, name: str) -> str:
        return self.taxonomy.caption(name) if self.taxonomy else name

    def _by_view(self, value_of: Callable[[View], Any]) -> Any:
        values = {name: value_of(view) for name, view in self.views.items()}
        return values if len(values) > 1 else values.popitem()[1]

    def check_stored(self) -> None:
        self.classifier.check(self._by_view(lambda view: view.columns))
        if isinstance(self.classifier, Blend) and len(self.views) > 1:
            require([member.view for member in self.classifier.members] == list(self.views))
        if not isinstance(self.classifier, MultilabelClassifier):
            assert self.tree
            require(self.tree.classes == self.classifier.classes and len(self.names) == len(self.tree.parents))
            require(not self.taxonomy or self.taxonomy.index.keys() >= set(self.tree.classes))
        require(self.tree is None or len(self.names) == len(self.tree.parents))

    def save(self, path: str | Path) -> None:
        archive.save(Path(path), self)
