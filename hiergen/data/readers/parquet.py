"""Parquet files."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from hiergen.data.readers import BATCH_ROWS, Batch, tables
from hiergen.data.streams import open_bytes
from hiergen.errors import InputError
from hiergen.options.reading import ReadOptions


def read(path: Path, options: ReadOptions) -> Iterator[Batch]:
    with open_bytes(path) as file:
        try:
            for batch in pq.ParquetFile(file).iter_batches(BATCH_ROWS):
                columns = dict(zip(batch.column_names, batch.columns, strict=True))
                columns.pop("__index_level_0__", None)  # pandas's row labels
                yield tables.from_columns(path, columns, options)
        except pa.ArrowException as error:
            raise InputError(f"{path}: is damaged, or not Parquet: {str(error).splitlines()[0]}") from error
