"""Reading a file of any format, whole or in chunks."""

import importlib
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from hiergen.data import labels, numbers
from hiergen.data.dataset import Dataset
from hiergen.data.readers import Batch, arrays, excel, fasttext
from hiergen.data.streams import open_text, suffix
from hiergen.data.taxonomies import TaxonomyFile
from hiergen.data.weights import weighted
from hiergen.errors import InputError, NoRows
from hiergen.options.reading import ReadOptions, column_key
from hiergen.tree.taxonomy import Taxonomy

_FORMATS = {
    "delimited": (".csv", ".tsv", ".tab"),
    "libsvm": (".svm", ".libsvm", ".svmlight"),
    "jsonl": (".jsonl", ".ndjson", ".json"),
    "arff": (".arff",),
    "parquet": (".parquet", ".pq"),
    "excel": excel.SUFFIXES,
    "arrays": (".npy", ".npz"),
}
_SIGNS = {  # for a file whose name does not say
    "fasttext": re.compile(r".*(?<!\S)__label__\S"),
    "arff": re.compile(r"\s*@relation", re.IGNORECASE),
    "jsonl": re.compile(r'\s*\[?\s*\{\s*"'),
    "libsvm": re.compile(
        r"""(\d+\ \d+\ \d+\n)? ([^\s:]*\n)*          # counts, and rows with no features
            ([^\s:]+(,\ \S+)*)? \s* (qid:\S+\s+)?     # labels
            \d+:[-+.\dn]\S* (\s+\d+: | \s*\# | \s*$)  # a feature, and then another or the end""",
        re.MULTILINE | re.VERBOSE,
    ),
}


def read_dataset(
    path: Path, options: ReadOptions | None = None, taxonomy: Taxonomy | TaxonomyFile | None = None
) -> Dataset:
    """A whole file of training rows. `taxonomy` replaces any that the file or its labels spell out."""
    labelled = _read(path, options or ReadOptions())

    def under(taxonomy: Taxonomy | None) -> Dataset:
        dataset = labelled(taxonomy)
        return dataset.under(dataset.taxonomy) if dataset.taxonomy else dataset

    dataset = _checked(under(taxonomy.read(check=under) if isinstance(taxonomy, TaxonomyFile) else taxonomy))
    return weighted(replace(dataset, options=learnt_options(dataset, _format(path, dataset.options))))


def read_like(path: Path, options: ReadOptions, taxonomy: Taxonomy | None) -> Dataset:
    """Validation or test rows, given the `options` and `taxonomy` of the training rows. Labels may be new."""
    dataset = _read(path, options)(taxonomy)
    return _checked(dataset.spelled_as(taxonomy) if taxonomy else dataset)


def read_chunks(path: Path, options: ReadOptions | None = None) -> Iterator[Dataset]:
    """Every record of a file, a few thousand at a time. It need have no labels."""
    options = replace(options or ReadOptions(), every_record=True)
    for part in _batches(path, options):
        chunk = _unlabelled(path, part.inputs, [part], options)
        options = replace(options, usual_decimal=chunk.decimal)
        yield replace(chunk, label_columns=part.label_columns or ({"label": part.labels} if part.labels else {}))


def _read(path: Path, options: ReadOptions) -> Callable[[Taxonomy | None], Dataset]:
    """The rows, which still need a taxonomy, or None, to tell what their labels mean."""
    parts = list(_batches(path, options))
    options = parts[0].options or options
    dataset = _unlabelled(path, _joined([part.inputs for part in parts]), parts, options)
    if all(part.labels is None for part in parts):
        raise _no_label_column(dataset)
    if len(names := parts[0].label_columns or {}) > 1 and all(
        (own.label_columns or {}).keys() == names.keys() for own in parts
    ):
        columns = {name: [cell for part in parts for cell in (part.label_columns or {})[name]] for name in names}
        cells, options = labels.from_columns(columns, options)
    else:
        cells = [labels.as_cell(cell) for part in parts for cell in part.labels or [""] * part.inputs.shape[0]]
    is_libsvm = _format(path, options) == "libsvm"

    def labelled(given: Taxonomy | None) -> Dataset:
        names, taxonomy, settled = labels.parse(cells, options, given or parts[0].taxonomy, numeric=is_libsvm)
        return replace(dataset, labels=names, taxonomy=taxonomy, options=settled)

    return labelled


def _batches(path: Path, options: ReadOptions) -> Iterator[Batch]:
    done = 0
    for part in importlib.import_module(f"hiergen.data.readers.{_format(path, options)}").read(path, options):
        rows = done + np.arange(part.inputs.shape[0])
        done += len(rows)
        if not len(rows):
            raise InputError(f"{path}: has labels, but nothing to learn from")
        yield part if part.places is not None else part._replace(places=np.char.mod("row %d", rows + 1))
    if not done:
        raise NoRows(f"{path}: has no rows")


def _format(path: Path, options: ReadOptions) -> str:
    if path.is_dir():
        return "folder"
    for name, suffixes in _FORMATS.items():
        if suffix(path) in suffixes:
            return name
    if path.is_fifo() or path.is_char_device():  # looking at its first lines would use them up
        raise InputError(f"{path}: is a stream; save it as a file, whose name can tell its format")
    with open_text(path, options.encoding) as file:
        head = "".join(line for line in islice(file, 200) if line.strip() and line[0] not in "#%")
    is_plain = options.usual_separator == fasttext.WHOLE_LINES and not re.match(
        r"(?i)(label\W)?text(\Wlabel)?$", head.partition("\n")[0]
    )
    return next((name for name, sign in _SIGNS.items() if sign.match(head)), "fasttext" if is_plain else "delimited")


def _joined(parts: list[Any]) -> Any:
    if isinstance(parts[0], pa.Table):
        return pa.concat_tables(parts, promote_options="permissive")
    return sparse.vstack(parts, format="csr") if sparse.issparse(parts[0]) else np.concatenate(parts)


def _unlabelled(path: Path, inputs: Any, parts: list[Batch], options: ReadOptions) -> Dataset:
    places = np.concatenate([np.asarray(part.places) for part in parts])
    dataset = Dataset(inputs, options=options, source=str(path), places=places)
    return replace(dataset, decimal=options.decimal or numbers.decimal_mark(dataset))


def _checked(dataset: Dataset) -> Dataset:
    """Only multilabel data may have rows without a label."""
    if not (dataset.options.multilabel or dataset.is_multilabel) and dataset.labels and () in dataset.labels:
        raise InputError(
            f"{dataset.where(dataset.labels.index(()))}: the row has no label; if that is meant, see fit --method bsvm"
        )
    return dataset


def learnt_options(train: Dataset, format: str | None = None) -> ReadOptions:
    """What later files must be read with."""
    spellings = tuple(dict.fromkeys(name for names in train.labels or [] for name in names))
    options = replace(
        train.options,
        multilabel=train.options.multilabel or train.is_multilabel,
        spellings=spellings,
        usual_decimal=train.decimal,
    )
    if train.is_table:
        return replace(options, columns=tuple(train.inputs.column_names), numbers=numbers.numeric_columns(train))
    if format == "libsvm":
        return replace(options, first_column=int(train.inputs.indices.all()))
    return (
        replace(options, matrix_width=train.inputs.shape[1] - options.first_column)
        if sparse.issparse(train.inputs)
        else options
    )


def _no_label_column(dataset: Dataset) -> InputError:
    if not dataset.is_table:
        beside = arrays.labels_path(Path(dataset.source)).name
        return InputError(f"{dataset.source}: has no labels; put one a line in {beside}, or an array y in an .npz")
    names = dataset.inputs.column_names
    present = set(map(column_key, names))
    wanted = next((name for name in dataset.options.label if column_key(name) not in present), "label")
    listed = ", ".join(repr(name[:30]) for name in names[:8]) + (", ..." if len(names) > 8 else "")
    return InputError(
        f"{dataset.source}: has no column {wanted!r}; name one of {listed} with --label. If it has no header,"
        " add --no-header, and give --label the column's number"
    )
