"""Reading a taxonomy file."""

from pathlib import Path

from hiergen.data.streams import open_text
from hiergen.errors import InputError
from hiergen.tree.taxonomy import Taxonomy


def read_taxonomy(path: Path, encoding: str = "utf-8") -> Taxonomy:
    with open_text(path, encoding) as file:
        lines = [line.strip() for line in file if line.strip()]
    if not lines:
        raise InputError(f"{path}: the taxonomy is empty")
    if lines[0] == "parent,child":
        return Taxonomy.from_edges((line.split(",")[0], line.split(",")[1]) for line in lines[1:])
    return Taxonomy.from_paths(line.split("/" if "/" in line else None) for line in lines)
