"""H-SVM and B-SVM against a scikit-learn loop over the nodes, with the same settings and the same cores."""

from typing import Any

import numpy as np
from joblib import Parallel, delayed
from scipy import sparse
from sklearn.calibration import CalibratedClassifierCV
from sklearn.svm import SVC, LinearSVC

from benchmarks.common import THREADS, fastest, table
from benchmarks.multilabel import Split, best_of, splits
from hiergen.arrays import Array, Matrix
from hiergen.models.multilabel import losses
from hiergen.models.multilabel.decoders import bottom_up, top_down
from hiergen.models.multilabel.forest import Family
from hiergen.models.multilabel.options import Options
from hiergen.models.multilabel.svm import FOLDS
from hiergen.models.multilabel.synthetic import complete_forest
from hiergen.models.multilabel.tuning import svm_at
from hiergen.models.tuning import Point
from hiergen.solvers.linear import TOLERANCE


def main() -> None:
    rcv1, diatoms = next(splits("rcv1")), next(splits("diatoms"))
    gamma = svm_at(Point(0, "rbf"), diatoms.train[0], {}).kernel.gamma
    cases = [
        ("rcv1, LinearSVC", rcv1, LinearSVC(tol=TOLERANCE), {"kernel": "linear", "cost": 1}),
        ("diatoms, SVC", diatoms, SVC(C=10, gamma=gamma), {"kernel": "rbf", "cost": 10, "gamma": gamma}),
    ]
    header = ["Work", "Fit, s", "Loop, s", "Ratio", "Predict, s", "Loop, s", "Ratio", "H-loss", "Loop's H-loss"]
    rows = (
        [f"{method}, {name}", *_race(split, peer, Options(method, **settings))]
        for name, split, peer, settings in cases
        for method in ("hsvm", "bsvm")
    )
    table(header, rows)
    forest = complete_forest(trees=5, children=4, height=2)
    conditionals = np.random.default_rng(0).random((100_000, len(forest)))
    _, seconds = fastest(lambda: bottom_up(forest, conditionals, np.ones(len(forest))))
    print(f"Bottom-up decoding of 100,000 rows over {len(forest)} nodes: {seconds:.2f} s\n")


def _race(split: Split, peer: Any, options: Options) -> list[str]:
    forest, x, test = split.forest, _for_sklearn(split.train[0]), _for_sklearn(split.test[0])
    calibrate = options.method == "bsvm"
    (_, ours), fit = fastest(lambda: best_of([x], split, options))
    models, loop_fit = fastest(lambda: _fit_loop(split, x, peer, calibrate))
    predicted, predict = fastest(lambda: ours.multilabels(test, THREADS))
    loop_predicted, loop_predict = fastest(lambda: _predict_loop(split, test, models, calibrate))
    cells = []
    for own, loop in ((fit, loop_fit), (predict, loop_predict)):
        cells += [f"{own:.3f}", f"{loop:.3f}", f"{loop / own:.1f}x"]
    unit = np.ones(len(forest))
    return cells + [f"{losses.h_loss(forest, split.truth, on, unit):.3f}" for on in (predicted, loop_predicted)]


def _fit_loop(split: Split, x: Matrix, peer: Any, calibrate: bool) -> list[Any]:
    """For each node a model, or its share of positive rows where there are too few to fit one."""

    def fit(node: int, parent: int) -> Any:
        rows = Family(parent, np.array([node])).rows(split.labels)
        y, model = split.labels[rows, node], type(peer)(**peer.get_params())
        if min(y.sum(), (~y).sum()) < (FOLDS if calibrate else 1):
            return y.sum() / max(len(y), 1)
        return (CalibratedClassifierCV(model, cv=FOLDS, ensemble=False) if calibrate else model).fit(x[rows], y)

    nodes = enumerate(split.forest.taxonomy.parents)
    return Parallel(THREADS, prefer="threads")(delayed(fit)(*node) for node in nodes)


def _predict_loop(split: Split, x: Matrix, models: list[Any], calibrate: bool) -> Array:
    def apply(model: Any) -> Array:
        if isinstance(model, float):
            return np.full(x.shape[0], model if calibrate else model - 0.5)
        return model.predict_proba(x)[:, 1] if calibrate else model.decision_function(x)

    threads = 1 if sparse.issparse(x) else THREADS  # a linear model is done before a thread has started
    values = np.column_stack(Parallel(threads, prefer="threads")(map(delayed(apply), models)))
    return bottom_up(split.forest, values, np.ones(len(models))) if calibrate else top_down(split.forest, values)


def _for_sklearn(x: Matrix) -> Matrix:
    if sparse.issparse(x):
        x.indices, x.indptr = sparse.safely_cast_index_arrays(x)
    return x
