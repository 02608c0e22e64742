"""H-SVM, B-SVM and H-RLS: their losses, their ranking of nodes, and regret."""

import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression

from benchmarks.common import THREADS, data_folder, table
from benchmarks.runs import default_run
from hiergen.arrays import Array, Matrix, blocks
from hiergen.data import Dataset, read_dataset, read_like, read_taxonomy
from hiergen.data.groups import group_rows
from hiergen.features import fit_view, recipes
from hiergen.models.examples import Examples
from hiergen.models.multilabel import losses
from hiergen.models.multilabel.classifier import MultilabelClassifier
from hiergen.models.multilabel.evaluation import multilabel_figures
from hiergen.models.multilabel.forest import Forest
from hiergen.models.multilabel.hrls import OnlineRls
from hiergen.models.multilabel.options import Options
from hiergen.models.multilabel.streaming import stream
from hiergen.models.multilabel.synthetic import generate
from hiergen.models.multilabel.training import fit
from hiergen.models.multilabel.tuning import svm_at
from hiergen.models.sampling import folds
from hiergen.models.tuning import Point
from hiergen.options.settings import Settings
from hiergen.run.fitting import fit_multilabel
from hiergen.solvers.kernels import Kernel
from hiergen.solvers.least_squares import Space

C_HMCNN = {"imclef07a": 0.956, "diatoms": 0.758, "enron": 0.756, "cellcycle": 0.255}


class Split(NamedTuple):
    forest: Forest
    train: list[Matrix]  # one for each recipe
    labels: Array
    test: list[Matrix]
    truth: Array


def main() -> None:
    loss_tables()
    evolved()
    curves()
    graph()
    regret()


def evolved(names: Sequence[str] = ("rcv1", "enron"), seeds: Sequence[int] = (0, 1, 2)) -> None:
    def cell(name: str, seed: int) -> str:
        summary = default_run(name, seed).summary
        f1 = summary["test"]["hierarchical_f1"]
        return f"{summary['changes']}: " + ", ".join(f"{f1[who]:.3f}" for who in ("given", "evolved", "flat", "model"))

    header = [f"Seed {seed}, changes: given, evolved, flat, model" for seed in seeds]
    table(["Set", *header], ([name, *(cell(name, seed) for seed in seeds)] for name in names))


def loss_tables(names: Sequence[str] = ("rcv1", "enron", "cellcycle", "synth1", "synth2")) -> None:
    for name in names:
        results: dict[str, list[dict[str, Any]]] = {}
        for split in splits(name):
            for method, (candidates, options) in methods(split).items():
                chosen, classifier = best_of(candidates, split, options)
                predicted = classifier.multilabels(split.test[chosen], THREADS)
                results.setdefault(method, []).append(multilabel_figures(split.forest, split.truth, predicted))
        header = [name, "H-loss", "F1", "Normalised H-loss", "H-loss (F1) by chunk", "H-loss by depth"]
        table(header, ([method, *_loss_cells(chunks)] for method, chunks in results.items()))


def best_of(candidates: list[Matrix], split: Split, options: Options) -> tuple[int, MultilabelClassifier]:
    views = {str(place): x for place, x in enumerate(candidates)}
    classifier = fit(split.forest, Examples(views, split.labels), options, THREADS)
    return int(*classifier.recipe.learners), classifier


def methods(split: Split) -> dict[str, tuple[list[Matrix], Options]]:
    """The plain ones are linear, on the first recipe, with what would be C = 1 on rows of length 1."""
    first = split.train[:1]
    plain = partial(Options, kernel="linear", cost=svm_at(Point(0, "linear"), first[0], {}).cost)
    return {
        "H-SVM, plain": (first, plain("hsvm")),
        "B-SVM as published, plain": (first, plain("bsvm", published=True)),
        "H-RLS, plain": (first, plain("hrls")),
        "H-SVM, tuned": (split.train, Options("hsvm")),
        "B-SVM, tuned, `--costs unit`": (split.train, Options(costs="unit")),
        "Default (B-SVM, tuned)": (split.train, Options()),
    }


def _loss_cells(chunks: list[dict[str, Any]]) -> list[str]:
    def mean(key: str) -> Any:
        return np.mean([chunk[key] for chunk in chunks], axis=0)

    return [
        *(f"{mean(key):.3f}" for key in ("h_loss", "f1", "h_loss_normalised")),
        ", ".join(f"{chunk['h_loss']:.3f} ({chunk['f1']:.2f})" for chunk in chunks),
        ", ".join(f"{loss:.3f}" for loss in mean("h_loss_by_depth")),
    ]


def curves() -> None:
    def row(name: str) -> list[str]:
        (split,), start = splits(name), time.process_time()
        chosen, classifier = best_of(split.train, split, Options())
        seconds = time.process_time() - start
        area = losses.pooled_au_prc(split.truth, classifier.probabilities(split.test[chosen], THREADS))
        return [name, f"{area:.3f}", f"{C_HMCNN[name]:.3f}", classifier.description, f"{seconds:.0f}"]

    table(["Set", "Pooled AU(PRC)", "C-HMCNN", "Chosen", "CPU seconds to fit"], map(row, C_HMCNN))


def regret() -> None:
    forest, x, labels, conditionals = generate("parametric")
    marks = [1000, 2000, 5000, 10_000, 20_000, 40_000]

    def row(name: str, selective: bool) -> list[str]:
        learner = OnlineRls(forest, x.shape[1], Space(Kernel(), intercept=False), selective)
        reports = stream(learner, x, labels, np.ones(len(forest)), 1000, conditionals, THREADS)
        totals = [report.regret for report in reports if report.rows in marks]
        rates = np.diff([0, *totals]) / np.diff([0, *marks])
        cells = (f"{total:.0f} ({rate:.3f})" for total, rate in zip(totals, rates, strict=True))
        return [name, *cells, f"{learner.stored.sum():,}"]

    header = ["Regret (and a row, since the last column) after", *(f"{rows:,}" for rows in marks), "Stored"]
    table(header, [row("H-RLS", False), row("Selective H-RLS", True)])


def splits(name: str) -> Iterator[Split]:
    if name.startswith("synth"):  # each chunk trains a model that is tested on the next
        forest, x, labels, _ = generate(name)
        chunks = blocks(len(x), len(x) // 4)
        for this, following in zip(chunks, chunks[1:] + chunks[:1], strict=True):
            yield Split(forest, [x[this]], labels[this], [x[following]], labels[following])
        return
    folder = data_folder() / name
    taxonomy = read_taxonomy(folder / "taxonomy.csv") if name == "rcv1" else None
    for path in sorted(folder.glob("train*")):
        train = read_dataset(path, taxonomy=taxonomy)
        read = partial(read_like, options=train.options, taxonomy=train.taxonomy)
        for valid in folder.glob("valid*"):  # C-HMCNN also trains on these
            train = _joined(train, read(valid))
        yield _split(train, read(path.with_name(path.name.replace("train", "test"))))


def _joined(first: Dataset, second: Dataset) -> Dataset:
    import pyarrow as pa

    join: Callable[..., Any] = pa.concat_tables if first.is_table else np.vstack
    return Dataset(join([first.inputs, second.inputs]), first.labels + second.labels, first.taxonomy, first.options)


def _split(train: Dataset, test: Dataset) -> Split:
    forest, features = Forest(train.taxonomy), [fit_view(train, recipe) for recipe in recipes(train)]
    seen, unseen = ([each.transform(rows).astype(float) for each in features] for rows in (train, test))
    return Split(forest, seen, forest.encode(train.labels), unseen, forest.encode(test.labels))


def graph() -> None:
    """pheno_GO, whose categories have several parents, in five folds. It lies in `files`, beside the data folder."""
    rows = read_dataset(data_folder().parent / "files/pheno_GO.arff.gz")
    truth, groups = Forest(rows.taxonomy).encode(rows.labels), group_rows([rows])[0].groups
    scores = {name: np.zeros(truth.shape) for name in ("B-SVM", "One-against-rest logistic regression", "Frequencies")}
    for held in folds(np.zeros_like(groups), 5, groups):
        train, on = rows.take(np.delete(np.arange(len(rows)), held)), np.delete(truth, held, axis=0)
        model = fit_multilabel(train, Settings(), {}, THREADS).model
        seen, unseen = model.features(train), model.features(rows.take(held))
        ours, flat, prior = scores.values()
        ours[held], prior[held] = model.classifier.probabilities(unseen, THREADS), on.mean(axis=0)
        flat[held] = _one_against_rest(seen, on, unseen)
    below_roots = np.array(rows.taxonomy.parents) >= 0  # nearly every row has all three roots
    areas = (
        [name, *(f"{losses.pooled_au_prc(truth[:, nodes], own[:, nodes]):.3f}" for nodes in (slice(None), below_roots))]
        for name, own in scores.items()
    )
    table(["Method", "Pooled AU(PRC)", "Without the roots"], areas)


def _one_against_rest(x: Matrix, on: Array, unseen: Matrix) -> Array:
    """C is chosen on a quarter of the training rows, and on the hundred most frequent nodes."""

    def fitted(cost: float, x: Matrix, on: Array, unseen: Matrix) -> Array:
        def column(y: Array) -> Array:
            model = LogisticRegression(C=cost, solver="liblinear", intercept_scaling=10)
            return (
                model.fit(x, y).predict_proba(unseen)[:, 1] if 0 < y.mean() < 1 else np.full(unseen.shape[0], y.mean())
            )

        return np.column_stack([column(y) for y in on.T])

    held, common = np.arange(len(on)) % 4 == 0, on[:, np.argsort(-on.sum(axis=0))[:100]]
    cost = max(
        (0.01, 0.1, 1),
        key=lambda cost: losses.pooled_au_prc(common[held], fitted(cost, x[~held], common[~held], x[held])),
    )
    return fitted(cost, x, on, unseen)
