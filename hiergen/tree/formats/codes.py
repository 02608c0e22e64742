"""Code tables, such as NAICS, ISCO and COICOP, in which a code begins with the code of its parent."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from hiergen.tree.formats.grid import Grid, is_code
from hiergen.tree.taxonomy import Taxonomy

Parents = dict[str, str]

_MARKS = ".-_/: "
_RANGE = re.compile(r"(\w+)[-\N{EN DASH}](\w+)")
_NUMBER = re.compile(r"\d+")


def read(grid: Grid) -> Iterator[Taxonomy]:
    """A reading for each column of codes. Where a code has no parent by its prefix, the order of the rows may tell."""
    for place in grid.told("id") or filter(grid.is_key, grid.codes):
        rows = [row for row, cells in enumerate(grid.rows) if _is_code(cells[place])]
        codes = [grid.rows[row][place] for row in rows]
        parents = _by_prefix(codes, is_told=grid.options.taxonomy_format == "codes")
        if grid.depths:
            parents = by_order(codes, depths([grid.rows[row][grid.depths[0]] for row in rows])) | parents
        elif parents and not any(code.isalpha() for code in parents):  # lettered sections over numbered divisions
            parents = by_order(codes, [int(not code.isalpha()) for code in codes]) | parents
        categories = grid.categories(place)
        if parents:
            yield Taxonomy.from_categories(
                categories[row]._replace(parents=(parents[code],) if code in parents else ())
                for row, code in zip(rows, codes, strict=True)
            )


def depths(cells: Sequence[str]) -> list[int]:
    """Levels are numbers, or names that first appear from the top down."""
    levels = list(dict.fromkeys(cells))
    if all(map(str.isdigit, levels)):
        levels.sort(key=int)
    return list(map({level: depth for depth, level in enumerate(levels)}.__getitem__, cells))


def by_order(names: Sequence[str], depths: list[int]) -> Parents:
    """Each row is under the last one that is less deep. Rows that are sorted by depth do not tell."""
    parents: Parents = {}
    path: list[tuple[int, str]] = []
    for name, depth in zip(names, depths, strict=True) if depths != sorted(depths) else ():
        path = [*(step for step in path if step[0] < depth), (depth, name)]
        parents |= {name: path[-2][1]} if len(path) > 1 else {}
    return parents


def _is_code(cell: str) -> bool:
    """Not a heading or a footnote."""
    return is_code(cell) and (cell.isupper() or bool(_NUMBER.search(cell)) or len(cell) < 3)


def _by_prefix(codes: list[str], is_told: bool) -> Parents:
    """Any ids begin with other ids by chance. In real codes, nearly every one has its parent just one level up."""
    ranges = {code: ends.groups() for code in codes if (ends := _RANGE.fullmatch(code))}
    ranges = {code: (low, high) for code, (low, high) in ranges.items() if len(low) == len(high) and low < high}
    ranges = ranges if 2 * len(ranges) < len(codes) else {}
    plain = [code for code in codes if code not in ranges]
    for stems, enough in _stems(plain):
        counted = set() if is_told and not re.search(r"\W", "".join(stems)) else _counted(list(stems))
        lengths = sorted({len(stem) for stem in stems if _NUMBER.search(stem)} or set(map(len, stems)))
        before = dict(zip(lengths[1:], lengths, strict=False))
        parents, expected, found = {code: up for code in ranges if (up := _range_of(code, ranges))}, 0, 0
        for stem, code in stems.items():
            prefix = next((own for own in _prefixes(stem, counted) if own in stems), "")
            if parent := stems.get(prefix) or _range_of(code, ranges):
                parents[code] = parent
            if len(stem) in before and not (stem.isdigit() and "" in counted):
                expected += 1
                found += stem[len(prefix)] in _MARKS or len(prefix) == before[len(stem)] or parent in ranges
        if expected and (is_told or found >= enough * expected):
            return parents
    return {}


def _stems(codes: list[str]) -> Iterator[tuple[dict[str, str], float]]:
    """Codes by their stems, and the share that must have a parent. Equally long codes are padded with zeros."""
    if len(set(map(len, codes))) > 1:
        yield {code.rstrip(_MARKS): code for code in codes}, 0.8
    else:
        for zeros, enough in (("00", 0.98), ("0", 0.8)):
            yield {code[:2] + re.sub(f"({zeros})+$", "", code[2:]).rstrip(_MARKS): code for code in codes}, enough


def _counted(stems: list[str]) -> set[str]:
    """The beginnings after which numbers just count up, so that 1.10 is beside 1.1 and not under it."""
    numbers = defaultdict(set)
    for stem in stems:
        for found in _NUMBER.finditer(stem):
            numbers[stem[: found.start()]].add(found[0])
    return {
        head
        for head, own in numbers.items()
        if len(own) > 0.7 * max(map(int, own)) and not any(number[0] == "0" != number for number in own)
    }


def _prefixes(stem: str, counted: set[str]) -> Iterator[str]:
    """The longest first."""
    whole = [range(own.start() + 1, own.end()) for own in _NUMBER.finditer(stem) if stem[: own.start()] in counted]
    return (stem[:end] for end in range(len(stem) - 1, 0, -1) if not any(end in own for own in whole))


def _range_of(code: str, ranges: dict[str, tuple[str, ...]]) -> str | None:
    """The narrowest other range that holds a code, or a range of codes."""
    first, last = ranges.get(code, (code, code))
    holding = [
        (len(low), low, [-ord(letter) for letter in high], name)
        for name, (low, high) in ranges.items()
        if name != code and len(first) >= len(low) and low <= first[: len(low)] and last[: len(low)] <= high
    ]
    return max(holding)[-1] if holding else None
