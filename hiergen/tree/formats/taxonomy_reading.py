"""Choosing how to read a taxonomy. A reading must hold the labels, and one that is a guess must have real structure."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from hiergen.errors import InputError
from hiergen.options.taxonomy import TaxonomyOptions
from hiergen.tree.formats import codes, nested, ontologies, tabular
from hiergen.tree.formats.grid import Grid, Rows, split, split_id
from hiergen.tree.taxonomy import Taxonomy

Check = Callable[[Taxonomy], object]  # raises an InputError, unless the taxonomy holds the labels

# The notations that cannot be mistaken for another, each with its sign.
_TEXTS: dict[str, tuple[str, Callable[[str], Taxonomy | Rows]]] = {
    "skos": (r"(?i:@prefix|@base|prefix \w*:|<\?xml|<\w+:RDF|<\S+>\s+<\S+>\s+\S.*\.\s*\n)", ontologies.skos),
    "obo": (r"format-version:|(?s:.*\n)?\[Term\]\s*\nid:", ontologies.obo),
    "json": (r'[\[{]\s*["\[{]', nested.from_json),
    "newick": (r"(\[[^\]]*\]\s*)*\((?s:.*);\s*(\[[^\]]*\])?\Z", nested.newick),
    "notation": (r"\((?s:.*)\)\Z|[^\n]* [^\n]*\Z", nested.notation),
    "outline": (r"(?!(?s:.*)\S *\t+ *\S)(?=(?s:.*)\n[ \t]+\S.*\n(?s:.*?)(?<=\n)[ \t]+\S)", nested.outline),
}


class _Rule(NamedTuple):
    notation: str
    read: Callable[[Grid], Iterator[Taxonomy]]
    is_named: bool = False  # by the header, so that it is no guess
    widening: float = 1  # a guess needs more than this many leaves for each root


# Each tier is tried only if no reading before it made sense. Two readings of one tier are rivals.
_TIERS = (
    [_Rule("table", tabular.named_table, is_named=True)],
    [_Rule("levels", tabular.numbered_levels, is_named=True)],
    [_Rule("table", tabular.table), _Rule("codes", codes.read), _Rule("paths", tabular.paths)],
    [_Rule("levels", tabular.levels, widening=1.2), _Rule("children", tabular.children, widening=1.2)],
    [_Rule("children", partial(tabular.children, any_pairs=True), widening=1.2)],
    [
        _Rule("levels", partial(tabular.levels, upwards=True), widening=1.9),
        _Rule("children", partial(tabular.children, upwards=True), widening=1.9),
    ],
    [_Rule("list", tabular.listing)],
)


def parse(content: str | Rows, options: TaxonomyOptions | None = None, check: Check = lambda _: None) -> Taxonomy:
    """From the text of a file, or the cells of a sheet."""
    options = options or TaxonomyOptions()
    refusals = []
    for readings in _readings(content, options):
        accepted: dict[tuple[int, ...], Taxonomy] = {}
        for taxonomy in map(_with_leading_ids, readings):
            try:
                check(taxonomy)
                accepted.setdefault(tuple(taxonomy.shape.values()), taxonomy)
            except InputError as error:
                refusals.append(
                    f"{error}. That file was read as {summary(taxonomy)}; if wrongly, see --taxonomy-format"
                )
        if len(accepted) > 1:
            raise InputError(
                f"may be read as {', or as '.join(map(summary, accepted.values()))}; say which with --taxonomy-format,"
                " and name its columns with --taxonomy-id, --taxonomy-parent or --taxonomy-title"
            )
        if accepted:
            return accepted.popitem()[1]
    raise InputError(
        refusals[0]
        if refusals
        else "shows no hierarchy: no column of parents, no paths, and no codes that begin with other codes. Name its"
        " notation with --taxonomy-format (list, for just ids and titles), or its columns with --taxonomy-id and"
        " --taxonomy-parent"
    )


def summary(taxonomy: Taxonomy) -> str:
    shape = taxonomy.shape
    depth = "flat" if shape["depth"] == 1 else f"{shape['roots']:,} at the top, {shape['depth']} levels"
    size = f"{shape['nodes']:,} categories, {depth}"
    return f"{taxonomy.notation} ({size})" if taxonomy.notation else size


def _readings(content: str | Rows, options: TaxonomyOptions) -> Iterator[list[Taxonomy]]:
    if isinstance(content, str):
        text = re.sub(r"\A\s*((#\s|#$|// |```).*\n\s*)*|```\s*\Z", "", content + "\n", flags=re.MULTILINE).rstrip()
        if not text:
            raise InputError("the taxonomy is empty")
        signed = next((name for name, (sign, _) in _TEXTS.items() if re.match(sign, text)), "")
        name: str = options.taxonomy_format or signed
        found = _TEXTS[name][1](text) if name in _TEXTS else split(text, options)
        if isinstance(found, Taxonomy):
            yield [replace(found, notation=name)]
            return
        content, options = found, replace(options, taxonomy_format=None) if name == "json" else options
    for grid in Grid.of(content, options):
        for tier in _TIERS:
            yield [replace(own, notation=rule.notation) for rule in tier for own in _apply(rule, grid)]
        if any(grid.header) and options != TaxonomyOptions():  # its columns are known by their headings
            return


def _apply(rule: _Rule, grid: Grid) -> list[Taxonomy]:
    told = grid.options.taxonomy_format or ("table" if grid.options.taxonomy_parent else None)
    for role in ("id", "parent", "title"):
        grid.told(role)
    if told not in (None, rule.notation) or (rule.notation == "list" and not told):
        return []
    if told or rule.is_named:
        return list(rule.read(grid))
    with suppress(InputError):
        return [own for own in rule.read(grid) if own.shape["leaves"] > rule.widening * own.shape["roots"]]
    return []


def _with_leading_ids(taxonomy: Taxonomy) -> Taxonomy:
    """Where most leaves are written as "111 - Apples", the first word of such a title is an id."""
    pairs = {node: pair for node, title in enumerate(taxonomy.titles) if (pair := split_id(title))}
    leaves = pairs.keys() - set(taxonomy.parents)
    if taxonomy.ids or 2 * len(leaves) <= taxonomy.shape["leaves"] or len(dict(pairs.values())) < len(leaves):
        return taxonomy
    titles = tuple(pairs[node][1] if node in pairs else title for node, title in enumerate(taxonomy.titles))
    ids = {node: id for node, (id, _) in pairs.items()}
    aliases: dict[int, tuple[str, ...]] = {node: (taxonomy.titles[node],) for node in pairs}
    return replace(taxonomy, titles=titles, ids=ids, aliases=aliases)
