"""How to read a taxonomy file, where the file alone does not say."""

from dataclasses import dataclass
from typing import Annotated, Literal

from hiergen.options.declaration import Help, validate

Notation = Literal[
    "table", "codes", "paths", "levels", "children", "list", "outline", "json", "newick", "notation", "skos", "obo"
]

_PANEL = "Taxonomy"


@dataclass(frozen=True)
class TaxonomyOptions:
    """A column is given by its heading, or by its number from 1."""

    taxonomy_format: Annotated[Notation | None, Help("Its notation; by default the one that makes sense.", _PANEL)] = (
        None
    )
    taxonomy_id: Annotated[str | None, Help("Its column of ids or codes.", _PANEL, "COLUMN")] = None
    taxonomy_parent: Annotated[str | None, Help("Its column of parents.", _PANEL, "COLUMN")] = None
    taxonomy_title: Annotated[str | None, Help("Its column of titles, or of paths.", _PANEL, "COLUMN")] = None

    def __post_init__(self) -> None:
        validate(self)
