"""Raw text against the peers that use a sentence encoder. Nothing is in the cache of embeddings."""

import tempfile
import time
from collections.abc import Sequence
from functools import partial

import numpy as np
from sentence_transformers import SentenceTransformer
from sklearn.base import clone
from sklearn.preprocessing import normalize

from benchmarks.common import THREADS, fastest, load, nothing_encoded, table, timed
from benchmarks.runs import default_run
from benchmarks.usual import embeddings, untuned_logistic
from hiergen import HierarchySearch
from hiergen.encoders.hub import ENGLISH, locate
from hiergen.encoders.runtime import open_encoder
from hiergen.features import fit_view
from hiergen.models.model import Model


def main() -> None:
    rate()
    rounding()
    prediction()
    setfit()


def rate(sets: Sequence[str] = ("clinc150", "banking77-10", "wikivitals")) -> None:
    """Encoding alone, on the same cores. The cosine is the mean between the two embeddings of a text."""
    encoders = (
        partial(open_encoder(locate(ENGLISH)), threads=THREADS),
        SentenceTransformer(ENGLISH, device="cpu").encode,
    )

    def row(name: str) -> list[str]:
        texts = load(name)[2].texts("text")[:1_000]
        (ours, seconds), (theirs, their_seconds) = (fastest(partial(encode, texts)) for encode in encoders)
        rates = (f"{len(texts) / own:,.0f}" for own in (seconds, their_seconds))
        cosine = np.mean(np.sum(normalize(ours) * theirs, axis=1))
        return [name, *rates, f"{their_seconds / seconds:.1f}", f"{cosine:.3f}"]

    table(["Texts a second", "hiergen", "sentence-transformers", "Ratio", "Cosine"], map(row, sets))


def rounding(sets: Sequence[str] = ("clinc150", "banking77-10", "naics", "wikivitals", "csldcp")) -> None:
    """What multiplying in 8 bits does to the test accuracy of logistic regression."""

    def row(name: str) -> list[str]:
        train, _, test = load(name)
        both = embeddings(train, ["text"]), fit_view(train, "encoder").transform
        accuracies = (untuned_logistic(own(train), train).score(own(test), test.single_labels()) for own in both)
        return [name, *(f"{100 * own:.1f}" for own in accuracies)]

    table(["Set", "Full precision", "8 bits"], map(row, sets))


def prediction(sets: Sequence[str] = ("clinc150", "banking77-10")) -> None:
    """Both have loaded their encoder, and answered a few other texts."""

    def row(name: str) -> list[str]:
        train, _, test = load(name)
        encoder, model = SentenceTransformer(ENGLISH, device="cpu"), Model.load(default_run(name).folder)
        peer = untuned_logistic(embeddings(train, ["text"])(train), train)
        results = []
        with nothing_encoded():
            for predict in (model.predict, lambda texts: peer.predict(encoder.encode(texts))):
                predict([text[::-1] for text in train.texts("text")[:300]])
                results.append(timed(lambda predict=predict: predict(test.texts("text"))))
        cells = (
            f"{np.mean(labels == test.single_labels()):.1%}, {len(test) / seconds:,.0f}" for labels, seconds in results
        )
        return [name, *cells, f"{results[1][1] / results[0][1]:.1f}"]

    table(
        ["Set", "hiergen: accuracy, texts a second", "sentence-transformers and logistic regression", "Ratio"],
        map(row, sets),
    )


def setfit(name: str = "banking77-10") -> None:
    """On the same encoder, with the 20 pairs a row of SetFit's paper. Both get one thread."""
    import torch
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    train, _, test = load(name)
    torch.set_num_threads(1)
    model, rows = SetFitModel.from_pretrained(ENGLISH), {"text": train.texts("text"), "label": train.single_labels()}
    with tempfile.TemporaryDirectory() as folder:
        arguments = TrainingArguments(folder, num_iterations=20, save_strategy="no", report_to="none")
        _, seconds = timed(Trainer(model, arguments, train_dataset=Dataset.from_dict(rows)).train, time.process_time)
        accuracy = np.mean(np.array(model.predict(test.texts("text"))) == test.single_labels())
        search, x, y = HierarchySearch(n_jobs=1), *rows.values()
        clone(search).set_params(encoder="none").fit(x, y).predict(x)  # compiles
        with nothing_encoded():
            _, own = timed(lambda: search.fit(x, y), time.process_time)
    lines = [("SetFit", accuracy, seconds), ("hiergen", search.score(test.texts("text"), test.single_labels()), own)]
    table(
        ["Method", "Accuracy", "CPU seconds to train"], ([who, f"{own:.1%}", f"{cpu:.0f}"] for who, own, cpu in lines)
    )
