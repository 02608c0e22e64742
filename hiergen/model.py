"""The model file: a classifier, with all that it takes to get from a user's file to its features."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from hiergen import archive
from hiergen.checks import require
from hiergen.data import Features, ReadOptions
from hiergen.errors import InputError
from hiergen.learn.ensemble import Ensemble
from hiergen.learn.multilabel.classifier import MultilabelClassifier
from hiergen.learn.voting import VotingTree
from hiergen.tree.hierarchy import Hierarchy
from hiergen.tree.taxonomy import Taxonomy

FILE_NAME = "model.npz"  # inside a run folder


@archive.stored
@dataclass(frozen=True)
class Model:
    reading: ReadOptions
    features: Features
    classifier: Ensemble | VotingTree | MultilabelClassifier
    taxonomy: Taxonomy | None = None  # the user's
    tree: Hierarchy | None = None  # the best single tree, for single-label data
    names: tuple[str, ...] = ()  # of its nodes

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """`path` is a model file, or the folder of a finished run."""
        if (path := Path(path)).is_dir():
            if not (path / FILE_NAME).exists():
                raise InputError(f"{path}: holds no model; if its run is unfinished, use `hiergen resume`")
            path /= FILE_NAME
        return archive.load(path, cls)

    def check_stored(self) -> None:
        self.classifier.check(self.features.columns)
        if not isinstance(self.classifier, MultilabelClassifier):
            assert self.tree
            require(self.tree.classes == self.classifier.classes and len(self.names) == len(self.tree.parents))
            require(not self.taxonomy or self.taxonomy.index.keys() >= set(self.tree.classes))
        require(self.tree is None or len(self.names) == len(self.tree.parents))

    def save(self, path: str | Path) -> None:
        archive.save(Path(path), self)
