"""fastText's lines: a text, in which the words that begin with `__label__` are its labels."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from hiergen.data.labels import Several
from hiergen.data.readers import BATCH_ROWS, Batch
from hiergen.data.streams import batches, open_text
from hiergen.options.reading import ReadOptions

LABEL = re.compile(r"(?<!\S)__label__(\S+)")
WHOLE_LINES = "\n"  # as the usual separator, so that later files may be plain lines of text


def read(path: Path, options: ReadOptions) -> Iterator[Batch]:
    with open_text(path, options.encoding) as file:
        for batch in batches(((number, line) for number, line in enumerate(file, 1) if line.strip()), BATCH_ROWS):
            numbers, lines = zip(*batch, strict=True)
            texts = pa.array([LABEL.sub("", line).strip() for line in lines], pa.string())
            labels = [names[0] if len(names) == 1 else Several(names) for names in map(LABEL.findall, lines)]
            settled = replace(options, usual_separator=WHOLE_LINES, joiner=options.joiner or "")
            yield Batch(pa.table({"text": texts}), labels, np.array(numbers), options=settled)
