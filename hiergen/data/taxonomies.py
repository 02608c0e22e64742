"""Reading a taxonomy file."""

import csv
from pathlib import Path

from hiergen.data.readers import excel
from hiergen.data.streams import open_text, suffix
from hiergen.errors import InputError
from hiergen.tree.formats import taxonomy_reading
from hiergen.tree.taxonomy import Taxonomy


def read_taxonomy(path: Path, encoding: str = "utf-8") -> Taxonomy:
    """From any notation in `taxonomy_reading`, or from the first sheet of a workbook."""
    if suffix(path) in excel.SUFFIXES:
        content: str | list[list[str]] = excel.first_sheet(path)
    else:
        with open_text(path, encoding) as file:
            content = file.read()
    try:
        if isinstance(content, str):
            return taxonomy_reading.parse(content)
        return taxonomy_reading.from_grid(content)
    except (InputError, csv.Error) as error:
        raise InputError(f"{path}: {error}") from None
