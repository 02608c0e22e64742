"""Evolve the class hierarchy that classifies best, and predict with it."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hiergen.estimators.multilabel import BSVM, HRLS, HSVM
    from hiergen.estimators.top_down import HierarchySearch, TopDownClassifier
    from hiergen.models.model import Model
    from hiergen.tree.hierarchy import Hierarchy
    from hiergen.tree.taxonomy import Taxonomy

__all__ = [
    "BSVM",
    "HRLS",
    "HSVM",
    "Hierarchy",
    "HierarchySearch",
    "Model",
    "TopDownClassifier",
    "load",
    "read_taxonomy",
]

_HOMES = {
    "Hierarchy": "tree.hierarchy",
    "Model": "models.model",
    **dict.fromkeys(["HierarchySearch", "TopDownClassifier"], "estimators.top_down"),
    **dict.fromkeys(["BSVM", "HRLS", "HSVM"], "estimators.multilabel"),
}


def load(path: str | Path) -> "Model":
    """The model in a model file, or in the folder of a finished run. Loading runs no code."""
    return __getattr__("Model").load(path)


def read_taxonomy(path: str | Path, encoding: str = "utf-8", **options: str) -> "Taxonomy":
    """For a file whose notation must be named: `format`, `id`, `parent` and `title` are the `--taxonomy-` options."""
    from hiergen.data import TaxonomyFile
    from hiergen.errors import in_python
    from hiergen.options.taxonomy import TaxonomyOptions

    named: dict[str, Any] = {f"taxonomy_{name}": value for name, value in options.items()}
    with in_python():
        return TaxonomyFile(Path(path), encoding, TaxonomyOptions(**named)).read()


def __getattr__(name: str) -> Any:
    """Names load on first use, so that the command line and pool jobs do not wait for scikit-learn."""
    if name not in _HOMES:
        raise AttributeError(f"module 'hiergen' has no attribute {name!r}")
    return getattr(import_module(f"hiergen.{_HOMES[name]}"), name)
