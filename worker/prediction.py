"""Rows to predict, packed for a job, and the job's answers for them."""

import os
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from hiergen.data import Dataset
from hiergen.models.model import FILE_NAME, Model
from hiergen.report.predictions import Columns, Predictor


def packed(rows: Dataset) -> dict[str, Any]:
    inputs = rows.inputs
    if rows.is_table:
        with pa.ipc.new_stream(sink := pa.BufferOutputStream(), inputs.schema) as stream:
            stream.write_table(inputs)
        inputs = np.frombuffer(sink.getvalue(), np.uint8)
    places = None if rows.places is None else np.asarray(rows.places).tolist()
    same = {name: getattr(rows, name) for name in ("options", "source", "decimal", "is_table")}
    return {"inputs": inputs, "places": places} | same


def predict(inputs: Path, shards: list[dict[str, Any]], options: dict[str, Any], threads: int) -> list[Columns]:
    model = Model.load(inputs / FILE_NAME)
    for folder in inputs.glob("encoder-*"):
        model = model.with_encoder(str(folder))
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_CACHE_HOME"] = scratch  # many machines cannot safely share one cache of embeddings
        predictor = Predictor(model, threads, **options)
        return [predictor(_unpacked(**shard)) for shard in shards]


def _unpacked(inputs: Any, is_table: bool, **fields: Any) -> Dataset:
    return Dataset(pa.ipc.open_stream(pa.py_buffer(inputs)).read_all() if is_table else inputs, **fields)
