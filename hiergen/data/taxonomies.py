"""Reading a taxonomy file."""

import csv
from dataclasses import dataclass, field
from pathlib import Path

from hiergen.data.readers import excel
from hiergen.data.streams import open_text, suffix
from hiergen.errors import InputError
from hiergen.options.taxonomy import TaxonomyOptions
from hiergen.tree.formats.grid import Rows
from hiergen.tree.formats.taxonomy_reading import Check, parse
from hiergen.tree.taxonomy import Taxonomy


@dataclass(frozen=True)
class TaxonomyFile:
    """Not read yet, since the labels help to tell how."""

    path: Path
    encoding: str = "utf-8"
    options: TaxonomyOptions = field(default_factory=TaxonomyOptions)

    def read(self, check: Check = lambda _: None) -> Taxonomy:
        """Of a workbook, the first sheet that makes sense."""
        errors = []
        for content in self._contents():
            try:
                return parse(content, self.options, check)
            except (InputError, csv.Error) as error:
                errors.append(error)
        raise InputError(f"{self.path}: {errors[0]}")

    def _contents(self) -> list[str] | list[Rows]:
        if suffix(self.path) in excel.SUFFIXES:
            return excel.all_sheets(self.path)
        with open_text(self.path, self.encoding) as file:
            return [file.read()]


def read_taxonomy(path: Path, encoding: str = "utf-8") -> Taxonomy:
    return TaxonomyFile(path, encoding).read()
