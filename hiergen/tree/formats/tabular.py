"""The ways to write a taxonomy in rows and columns. Each yields the readings of its kind that a grid allows."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise, permutations, product

from hiergen.errors import InputError
from hiergen.tree.formats import codes
from hiergen.tree.formats.grid import DESCRIPTION, ID, PARENT, TITLE, Grid, Rows, clean, describe, words
from hiergen.tree.taxonomy import Category, Taxonomy, path_separator

_NO_PARENT = {"", "0", "-1", "-", "null", "none", "nan", "na", "n/a", "\\n"}
_NUMBERED = re.compile(r"(level|tier|category|label|cat|lvl|l)[ _]?(\d+)|((?:sub[ _-]?)*)(category)", re.IGNORECASE)


def named_table(grid: Grid) -> Iterator[Taxonomy]:
    """A row for each category, with a column that is named as its parent. Ids are in the column that holds those."""
    parents = grid.told("parent") or grid.named(PARENT)
    others = [place for place in range(len(grid.header)) if place not in parents and place not in grid.depths]
    ids = grid.told("id") or [place for place in grid.named({"child"}) if place not in grid.named(TITLE)]
    preferred = [*grid.named(ID), *grid.named({"category"}), *grid.named(TITLE), *others]

    def merit(pair: tuple[int, int]) -> tuple[int, int]:
        listed, wanted = (set(grid.columns.get(place, ())) - {""} for place in pair)
        return len(listed & wanted), -[*preferred, pair[0]].index(pair[0])

    if pairs := list(product(ids or others, parents)):
        yield _table(grid, *max(pairs, key=merit))


def table(grid: Grid) -> Iterator[Taxonomy]:
    """The same, whatever its headings: one column repeats some of the values of another, which has no repeats."""
    for id, parent in permutations(grid.columns, 2) if len(grid.columns) > 2 else ():
        if id in (grid.told("id") or [id]) and grid.is_key(id) and parent not in grid.depths:
            ids, parents = grid.columns[id], grid.columns[parent]
            named = [cell for cell in parents if cell.casefold() not in _NO_PARENT]
            strays, is_own = set(named) - set(ids), any(map(str.__eq__, ids, parents))  # as a level column may be
            if len(strays) <= 1 + len(set(named)) // 20 < len(set(named)) and 2 * len(named) > len(ids) and not is_own:
                has_header = not any(grid.header) and parents[0] in strays and parents.count(parents[0]) == 1
                yield _table(replace(grid, rows=grid.rows[has_header:]), id, parent)


def listing(grid: Grid) -> Iterator[Taxonomy]:
    """Ids and titles, with no hierarchy."""
    id = next(iter(grid.told("id") + grid.named(ID) + grid.codes), 0)
    yield Taxonomy.from_categories(own for own in grid.categories(id) if own.name)


def paths(grid: Grid) -> Iterator[Taxonomy]:
    """A column of whole paths, perhaps beside their ids."""
    notes = grid.named(DESCRIPTION)
    for place in grid.told("title") or [place for place in grid.columns if place not in notes]:
        cells = [row[place] for row in grid.rows]
        mark = " > " if any(" > " in cell for cell in cells) else path_separator(cells)
        is_told = grid.options.taxonomy_format == "paths"
        if mark and (is_told or mark == " > " or 2 * sum(mark in cell for cell in cells) >= len(cells)):
            steps = [tuple(filter(None, map(clean, cell.split(mark)))) for cell in cells]
            yield _with_ids(grid, steps, [own for own in grid.codes if own != place], notes)


def numbered_levels(grid: Grid) -> Iterator[Taxonomy]:
    """Columns such as "level 1" and "level 2", or "category" and "subcategory"."""
    matches = {place: found for place, cell in enumerate(grid.header) if (found := _NUMBERED.fullmatch(cell))}
    order = {place: int(found[2] or len(found[3])) for place, found in matches.items()}
    if len(set(order.values())) == len(order) > 1:
        yield _levels(grid, sorted(order, key=order.__getitem__))


def levels(grid: Grid, upwards: bool = False) -> Iterator[Taxonomy]:
    """A column for each level, which may be a code with its title beside it."""
    notes = [place for place in grid.named(DESCRIPTION) if words(grid.header[place]) <= DESCRIPTION]
    places = [place for place in grid.columns if place not in grid.depths + notes]
    coded = [place for place in places if place in grid.codes]
    is_titled = len(coded) > 1 and not grid.is_key(coded[0]) and _have_titles(grid, places, coded)
    ends = places[:1] + places[-1:] * (len(coded) == 1)
    ids = [place for place in ends if place in coded and grid.is_key(place) and len(places) > 2 and not upwards]
    places = coded if is_titled else [place for place in places if place not in ids]
    places = places[::-1] if upwards else places
    if grid.depths and len(places) == 1:
        yield _outline(grid, places[0])
    elif grid.options.taxonomy_format or not _are_families(_filled(grid.rows, places)):
        own, reverse = (
            len(Taxonomy.from_paths(_filled_down(grid.rows, order)).names) for order in (places, places[::-1])
        )
        if grid.options.taxonomy_format or is_titled or reverse > 0.75 * own:  # the wrong way round, names repeat
            yield _titled_codes(grid, places) if is_titled else _levels(grid, places)


def children(grid: Grid, upwards: bool = False, any_pairs: bool = False) -> Iterator[Taxonomy]:
    """Each row is a parent, and then one or all of its children."""
    rows = _filled(grid.rows, list(grid.columns)[:: -1 if upwards else 1])
    are_pairs = max(map(len, rows), default=0) == 2
    is_plausible = _are_families(rows) or (any_pairs if are_pairs else len({row[0] for row in rows}) == len(rows))
    is_plausible &= are_pairs or len(grid.codes) in (0, len(grid.columns)) or not rows[0][0].isdigit()  # not id, name
    if grid.options.taxonomy_format or (is_plausible and (are_pairs or not upwards)):
        edges = [(row[0], child) for row in rows for child in row[1:] if child != row[0]]
        taxonomy = Taxonomy.from_edges([*((None, row[0]) for row in rows), *edges])
        if grid.options.taxonomy_format or are_pairs or len(taxonomy.names) > 0.8 * len(edges):
            yield taxonomy


def _table(grid: Grid, id: int, parent: int) -> Taxonomy:
    listed = set(grid.columns.get(id, ()))

    def parents(row: Sequence[str]) -> tuple[str, ...]:
        is_none = row[parent] in ("", row[id]) or (row[parent].casefold() in _NO_PARENT and row[parent] not in listed)
        return () if is_none else (row[parent],)

    pairs = zip(grid.categories(id), grid.rows, strict=True)
    categories = [own._replace(parents=parents(row)) for own, row in pairs if own.name]
    strays = [own for own in categories if own.id and not listed.issuperset(own.parents)]
    if strays and not all(own.parents for own in categories):  # it lists its roots, so this is no root
        raise InputError(f"{strays[0].name!r} has the parent {strays[0].parents[0]!r}, which has no row of its own")
    return Taxonomy.from_categories(categories)


def _filled(rows: Rows, places: Sequence[int]) -> list[list[str]]:
    return [own for row in rows if (own := [row[place] for place in places if row[place]])]


def _are_families(rows: Rows) -> bool:
    """Whether a row's first name is listed under another's. In paths, it would be a root."""
    firsts = Counter(row[0] for row in rows)
    later = {name for row in rows for name in row[1:] if name != row[0] and name.casefold() != "other"}
    return bool(firsts.keys() & later) and all(len(row) <= 2 or firsts[row[0]] == 1 for row in rows)


def _filled_down(rows: Rows, places: Sequence[int]) -> Iterator[tuple[str, ...]]:
    """In a spreadsheet, blank cells at the start of a row repeat those above. A group keeps its first spelling."""
    path: list[str] = []
    spellings: dict[tuple[str, ...], str] = {}
    for row in rows:
        cells = [row[place] for place in places]
        indent = next((depth for depth, cell in enumerate(cells) if cell), None)
        path = path if indent is None else path[:indent] + cells[indent:]
        *groups, last = list(filter(None, path)) or [""]
        keys = [unicodedata.normalize("NFKC", group).casefold().rstrip(".") for group in groups]
        groups = [spellings.setdefault(tuple(keys[: depth + 1]), group) for depth, group in enumerate(groups)]
        yield () if indent is None else (*groups, last)


def _levels(grid: Grid, places: list[int]) -> Taxonomy:
    ids = [place for place in grid.codes if place not in places]
    notes = [place for place in grid.named(DESCRIPTION) if place not in places]
    return _with_ids(grid, list(_filled_down(grid.rows, places)), ids, notes)


def _outline(grid: Grid, place: int) -> Taxonomy:
    numbers = list(map(str, range(len(grid.rows))))
    parents = codes.by_order(numbers, codes.depths(grid.columns[grid.depths[0]]))
    found = dict[str, tuple[str, ...]]({"": ()})
    for number, row in zip(numbers, grid.rows, strict=True):
        found[number] = (*found[parents.get(number, "")], row[place])
    return Taxonomy.from_paths(found.values())


def _with_ids(grid: Grid, steps: list[tuple[str, ...]], candidates: list[int], notes: list[int]) -> Taxonomy:
    """Each row's id and description belong to the end of its path."""
    candidates = sorted(filter(grid.is_key, candidates), key=lambda place: place not in grid.named(ID))
    ids = (grid.told("id") + candidates)[:1]
    pairs = zip(steps, grid.rows, strict=True)
    return detailed(
        steps, ((path, Category("", (), "", describe(row, ids), describe(row, notes))) for path, row in pairs)
    )


def _titles(grid: Grid, places: list[int], coded: list[int]) -> Iterator[dict[int, str]]:
    """For each row, the title of each of its codes: the next cell, or the one before if a title comes first."""
    order = places[:: 1 if places[0] in coded else -1]
    for row in grid.rows:
        filled = pairwise(place for place in order if row[place])
        yield {place: row[beside] for place, beside in filled if place in coded and beside not in coded}


def _have_titles(grid: Grid, places: list[int], coded: list[int]) -> bool:
    """Whether the text beside a code is always the same, and so is its title and not the level below."""
    rows = zip(grid.rows, _titles(grid, places, coded), strict=True)
    pairs = {
        (tuple(row[own] for own in coded if own <= place), title)
        for row, titles in rows
        for place, title in titles.items()
    }
    return len(dict(pairs)) > 0.95 * len(pairs)


def _titled_codes(grid: Grid, coded: list[int]) -> Taxonomy:
    steps, details = list(_filled_down(grid.rows, coded)), []
    titles = _titles(grid, [place for place in grid.columns if place not in grid.depths], coded)
    for path, row, own in zip(steps, grid.rows, titles, strict=True):
        filled = [place for place in coded if row[place]]
        for depth, place in enumerate(filled, len(path) - len(filled) + 1):
            details.append((path[:depth], Category("", (), own.get(place, ""), row[place])))
    return detailed(steps, details)


def detailed(steps: Iterable[Sequence[str]], details: Iterable[tuple[tuple[str, ...], Category]]) -> Taxonomy:
    """From paths, and the titles, ids and descriptions of some of their ends. A second id is an alias."""
    taxonomy = Taxonomy.from_paths(steps)
    titles = list(taxonomy.titles)
    ids = dict[int, str]()
    descriptions = dict[int, str]()
    aliases = dict[int, tuple[str, ...]]()
    for path, own in details:
        if path:
            node = taxonomy.index["/".join(path)]
            titles[node] = own.title or titles[node]
            descriptions |= {node: own.description} if own.description else {}
            if own.id and ids.setdefault(node, own.id) != own.id:
                aliases[node] = (*aliases.get(node, ()), own.id)
    return replace(taxonomy, titles=tuple(titles), ids=ids, descriptions=descriptions, aliases=aliases)
